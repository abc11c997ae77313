package task

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"everyline/bot/clock"
	"everyline/bot/github"
	"everyline/bot/render"
	"everyline/bot/render/markdown"
	"everyline/ledger"
)

// sendTries is how often a write is tried before the task waits its turn again.
const sendTries = 3

// none is the receipt of an effect that has nothing to remember.
type none struct{}

// unsent marks the error of an effect that was never sent.
type unsent struct{ error }

func (unsent) Rejected() bool  { return true }
func (u unsent) Unwrap() error { return u.error }

// perform makes a write to GitHub once. After an unknown outcome it pauses, and looks before it sends again.
func perform[T any](ctx context.Context, j *job, effect ledger.Effect[T]) (T, error) {
	// Nothing cuts a request off: it could still arrive, after the writes that wind the task up or repair it.
	send := effect.Send
	effect.Send = func(ctx context.Context) (T, error) { return send(context.WithoutCancel(ctx)) }
	for try := 1; ; try++ {
		receipt, err := ledger.Perform(ctx, j.run, effect)
		select {
		case <-j.run.Lost(): // the repair may be that of an earlier write, whose error was dropped
		default:
			j.repair = nil
		}
		if !github.IsTransient(err) || try == sendTries {
			return receipt, err
		}
		if err := clock.Sleep(ctx, j.pause(try-1)); err != nil {
			return receipt, err
		}
	}
}

// write performs an effect that does no harm if it is sent twice.
func (j *job) write(ctx context.Context, key ledger.Key, kind, detail string, send func(context.Context) error) error {
	_, err := perform(ctx, j, ledger.Effect[none]{Key: key, Kind: kind, Detail: detail, Send: func(ctx context.Context) (none, error) {
		return none{}, send(ctx)
	}})
	return err
}

// hide takes secrets out of a text that is about to be posted. It goes line by line: the texts that it was made from
// have been scanned whole, and a key's first line in one of them must not swallow all up to a last line in another.
func (j *job) hide(text string) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		out.WriteString(j.Site.Secrets.Hide(line))
	}
	return out.String()
}

// mark appends the marker by which an effect is found again.
func (j *job) mark(body string, key ledger.Key) string {
	return body + "\n\n" + markdown.Marker(render.EffectMarker, j.markOf(key))
}

func (j *job) markOf(key ledger.Key) string { return fmt.Sprintf("%s/%s", j.id(), key) }

// posted is a comment of ours.
type posted struct {
	ID  github.CommentID `json:"id"`
	URL string           `json:"url"`
}

// board is a place to comment: a conversation, or a review thread.
type board struct {
	client *github.Client
	number int
	thread github.CommentID
}

func (b board) list(ctx context.Context) ([]github.Comment, error) {
	if b.thread == 0 {
		return b.client.Comments(ctx, b.number)
	}
	replies, err := b.client.ReviewComments(ctx, b.number)
	comments := make([]github.Comment, len(replies))
	for i, reply := range replies {
		comments[i] = github.Comment{ID: reply.ID, Author: reply.Author, Body: reply.Body, URL: reply.URL}
	}
	return comments, err
}

func (b board) create(ctx context.Context, body string) (posted, error) {
	if b.thread == 0 {
		comment, err := b.client.CreateComment(ctx, b.number, body)
		return posted{comment.ID, comment.URL}, err
	}
	reply, err := b.client.Reply(ctx, b.number, b.thread, body)
	return posted{reply.ID, reply.URL}, err
}

func (b board) remove(ctx context.Context, comment posted) error {
	if b.thread == 0 {
		return b.client.DeleteComment(ctx, comment.ID)
	}
	return b.client.DeleteReviewComment(ctx, comment.ID)
}

// comment posts a text once, in as many comments as it needs.
func (j *job) comment(ctx context.Context, b board, name, text string) error {
	for i, part := range markdown.Split(text, render.MostBytes) {
		if _, err := j.commentPart(ctx, b, ledger.Key(fmt.Sprintf("%s/%d", name, i+1)), part); err != nil {
			return err
		}
	}
	return nil
}

// noticeMarker holds the fingerprint of a notice.
const noticeMarker markdown.Kind = "notice"

// notice tells the pull request of a failure that nobody was waiting for, unless we have told it that before.
func (w *postingWorld) notice(ctx context.Context, text string) error {
	unlock, err := w.run.Lock(ctx, ledger.Key("notice/"+w.scope()))
	if err != nil {
		return err
	}
	defer unlock()
	said, err := w.conversation().marked(ctx, noticeMarker, render.Fingerprint(text))
	if err != nil || len(said) > 0 {
		return err
	}
	return w.comment(ctx, w.conversation(), "notice", text+"\n\n"+markdown.Marker(noticeMarker, render.Fingerprint(text)))
}

// marked returns the comments that carry a marker, if it was we who wrote them.
func (b board) marked(ctx context.Context, kind markdown.Kind, value string) ([]posted, error) {
	self, err := b.client.Self(ctx)
	if err != nil {
		return nil, err
	}
	comments, err := b.list(ctx)
	var found []posted
	for _, c := range comments {
		if c.Author.Equal(self) && slices.Contains(markdown.Markers(c.Body, kind), value) {
			found = append(found, posted{c.ID, c.URL})
		}
	}
	return found, err
}

func (j *job) commentPart(ctx context.Context, b board, key ledger.Key, text string) (posted, error) {
	return create(ctx, j, ledger.Effect[posted]{
		Key: key, Kind: "comment", Detail: github.PullRef{Repo: b.client.Repo(), Number: b.number}.String(),
		Send: func(ctx context.Context) (posted, error) { return b.create(ctx, j.mark(text, key)) },
	}, copies[posted]{
		list:   func(ctx context.Context) ([]posted, error) { return b.marked(ctx, render.EffectMarker, j.markOf(key)) },
		id:     func(c posted) int64 { return int64(c.ID) },
		remove: b.remove,
	})
}
