//go:build linux

package bot_test

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"everyline/bot/github"
	"everyline/bot/github/standin"
	"everyline/digest"
)

// story is something that a person asks for.
type story struct {
	name    string
	onPull  bool
	steps   int // about as many as it takes without faults
	prepare func(*harness) pull
	ask     func(pull) (standin.Delivery, error)
	// outcome holds what the person sees to what they asked for. It reports whether they got that, and not a refusal.
	outcome func(*world) bool
}

func comment(body string) func(pull) (standin.Delivery, error) {
	return func(p pull) (standin.Delivery, error) { return p.h.repo.Comment(p.number, standin.Maintainer, body) }
}

func label(p pull) (standin.Delivery, error) {
	return p.h.repo.Label(p.number, standin.Maintainer, "agent:coding")
}

// flawed opens a change with one defect, which is too large for one reading.
func flawed(h *harness) pull {
	change := bulk(2)
	maps.Copy(change, holding(major))
	return h.open("a", change)
}

func newIssue(h *harness) pull { return h.issue(standin.Author) }

func configured(settings string, prepare func(*harness) pull) func(*harness) pull {
	return func(h *harness) pull {
		h.configure(settings)
		return prepare(h)
	}
}

var (
	reviewStory   = &story{"review", true, 130, flawed, comment("agent:review"), (*world).reviewed}
	describeStory = &story{"describe", true, 70, func(h *harness) pull { return h.open("a", clean) }, comment("agent:describe"), (*world).described}
	codingStory   = &story{"coding", false, 130, newIssue, label, (*world).coded}
	signedStory   = &story{"signed coding", false, 140, configured("coding: {signed: true}", newIssue), label, (*world).coded}
	// In this one a task starts a review and a description, which run side by side.
	openedStory = &story{
		"opening", true, 190, configured("review: {auto: true}", func(h *harness) pull { return h.open("a", clean) }),
		func(p pull) (standin.Delivery, error) {
			return p.h.repo.PullEvent(p.number, github.ActionOpened, standin.Author)
		},
		(*world).followed,
	}
	stories = []*story{reviewStory, reviewStory, reviewStory, describeStory, describeStory, codingStory, codingStory, signedStory, openedStory, openedStory}
)

// The invariants. They are judged from GitHub's state and the model's requests, never from the ledger.
const (
	visible = "a command has a visible outcome"
	once    = "no effect happens twice"
	covered = "no verdict lacks coverage"
)

func (w *world) require(invariant string, holds bool, format string, args ...any) {
	if !holds {
		w.Fail()
		fmt.Printf("%s: BROKEN: %s: %.1500s\n", w.Name(), invariant, fmt.Sprintf(format, args...)) // at once, as a run can be long
	}
}

var effectMarker = regexp.MustCompile(`<!-- everyline:effect ([^/]+)/(\S+) -->`)

// judge holds the world to the invariants, and reports whether the person got what they asked for.
func (w *world) judge() bool {
	marks := map[string]int{}
	for _, body := range w.subject.comments() {
		marks["comment "+effectMarker.FindString(body)]++
	}
	for _, c := range w.repo.ReviewComments(w.subject.number) {
		marks["thread on "+string(c.Path)]++
	}
	for _, r := range w.repo.Reviews(w.subject.number) {
		w.require(once, !r.Pending, "a pending review was left behind")
		marks["review by "+effectMarker.FindStringSubmatch(r.Body)[1]]++
		w.requireRead(r.Commit)
	}
	for _, head := range w.heads() {
		for _, run := range w.repo.Checks(head) {
			unfinished := run.Conclusion == github.InProgress || strings.HasPrefix(run.Title, "Reading") || strings.HasPrefix(run.Title, "Waiting")
			w.require(visible, !unfinished, "a check run was left at %q", run.Title)
		}
		for _, run := range w.checks(head) {
			marks[fmt.Sprint("check run ", run.ExternalID, " on ", head)]++
			if run.Conclusion == github.Success || run.Conclusion == github.Failure {
				w.require(covered, slices.ContainsFunc(w.repo.Reviews(w.subject.number), func(r github.Review) bool { return r.Commit == head }), "%+v has no review", run)
				w.require(covered, (run.Conclusion == github.Failure) == (w.story == reviewStory), "the verdict is wrong: %+v", run)
			}
		}
	}
	for mark, n := range marks {
		w.require(once, n == 1, "%d times: %s", n, mark)
	}
	w.require(once, len(w.repo.Reactions()) <= 1, "reactions: %v", w.repo.Reactions())

	granted, strain := w.story.outcome(w), 0
	for _, f := range w.struck {
		strain += f.strain()
	}
	w.require(visible, granted || strain > 4 || w.modelTimeout() > 0, "faults that a task should ride out ended in a refusal: %q", w.subject.comments())
	return granted
}

// heads returns the commits of the story's pull request.
func (w *world) heads() (heads []digest.ObjectID) {
	if w.story.onPull {
		for id := range strings.FieldsSeq(w.git("rev-list", "main.."+w.subject.branch)) {
			heads = append(heads, digest.ObjectID(id))
		}
	}
	return heads
}

func (w *world) checks(head digest.ObjectID) []github.CheckRun {
	return slices.DeleteFunc(w.repo.Checks(head), func(run github.CheckRun) bool { return run.Name != "everyline/review" })
}

// requireRead requires that every line that a commit's change adds was in a request that the model answered properly.
func (w *world) requireRead(head digest.ObjectID) {
	read := strings.Join(w.read, "\n")
	for line := range strings.Lines(w.git("diff", "--output-indicator-new=>", "main..."+string(head))) {
		if added, ok := strings.CutPrefix(strings.TrimSpace(line), ">"); ok && !strings.Contains(read, added) {
			w.require(covered, false, "the review of %s rests on no reading of %.60q", head.Short(), added)
			return
		}
	}
}

// said counts the App's comments that hold some words.
func (w *world) said(words string) int {
	return len(slices.DeleteFunc(w.subject.comments(), func(body string) bool { return !strings.Contains(body, words) }))
}

func (w *world) reviewed() bool {
	reviews, refusals := w.repo.Reviews(w.subject.number), w.said("Review not posted")
	w.require(visible, len(reviews)+refusals > 0, "there is neither a review nor a refusal")
	w.require(once, len(reviews)+refusals <= 1, "%d reviews, and the comments %q", len(reviews), w.subject.comments())
	for _, r := range reviews {
		runs := w.checks(r.Commit)
		w.require(visible, len(runs) > 0 && runs[len(runs)-1].Conclusion == github.Failure, "the check does not show the review's verdict: %+v", runs)
	}
	return len(reviews) > 0
}

// blocks counts the descriptions in a pull request's body.
func (w *world) blocks(number int) int {
	pull, _ := w.repo.Pull(number)
	n := strings.Count(pull.Body, "<!-- everyline:begin")
	w.require(once, n <= 1, "the body is %q", pull.Body)
	return n
}

func (w *world) described() bool {
	blocks, refusals := w.blocks(w.subject.number), w.said("Description not written")
	w.require(visible, blocks+refusals > 0, "there is neither a description nor a refusal")
	w.require(once, blocks+refusals <= len(w.deliveries), "%d descriptions, and the comments %q", blocks, w.subject.comments())
	return blocks > 0
}

// followed judges what nobody commanded, and so may be given up without a word.
func (w *world) followed() bool {
	w.require(once, len(w.repo.Reviews(w.subject.number)) <= len(w.deliveries), "there are more reviews than events")
	runs := w.checks(w.subject.head())
	return w.blocks(w.subject.number) > 0 && len(runs) > 0 && runs[len(runs)-1].Conclusion == github.Success
}

func (w *world) coded() bool {
	comments, branches := w.subject.comments(), strings.Fields(w.git("branch", "--list", "--format=%(refname:short)", "everyline/*"))
	proposed, opened := w.repo.Pull(2)
	_, second := w.repo.Pull(3)
	w.require(once, len(comments) <= 1 && len(branches) <= 1 && !second, "comments %q, branches %q, a second pull request: %t", comments, branches, second)
	w.require(visible, len(comments) > 0 && w.said("`agent:stop` stops it") == 0, "the status is %q", comments)
	if opened {
		w.require(visible, w.said(proposed.URL) == 1 && w.blocks(2) == 1, "there is a pull request, but the status is %q", comments)
	} else {
		w.require(visible, w.said("[the pull request]") == 0, "there is no pull request, but the status is %q", comments)
	}
	for _, branch := range branches {
		commits, content := w.git("rev-list", "--count", "main.."+branch), w.git("show", branch+":count.py")
		w.require(once, commits == "1" && content == "once\nmore", "the branch has %s commits, and the file %q", commits, content)
	}
	return opened
}
