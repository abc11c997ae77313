package web

import (
	"crypto/rand"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"

	"everyline/agents/coding"
	"everyline/bot/render"
	"everyline/bot/task"
	"everyline/digest"
	"everyline/executor/gitrepo"
	"everyline/ledger"
)

// action is a button. All that it says is in its address, which unlike a form can carry any file's name.
type action struct{ Text, URL string }

// action names the exact candidate, and a key by which a second click does nothing.
func (v visit) action(rec *record, verb, text string, path digest.Path) *action {
	query := url.Values{"candidate": {string(rec.Candidate.ID)}, "key": {rand.Text()}}
	if path != "" {
		query.Set("path", string(path))
	}
	return &action{text, v.root + pageOf(rec.ID) + "/" + verb + "?" + query.Encode()}
}

// inCheckout reports whether the task ran in a checkout of this machine's. An archive's word for that does not count.
func (rec *record) inCheckout() bool {
	return rec.Tenant == "" && rec.Imported.IsZero() && filepath.IsAbs(rec.Repo)
}

// live reports whether the task is more than an experiment or a piece of history.
func (rec *record) live() bool { return rec.World == ledger.Live && rec.Imported.IsZero() }

// undelivered reports whether the task has left its candidate for a person to decide on.
func (rec *record) undelivered() bool {
	return rec.Status.Ended() && rec.live() && rec.Outcome != task.Delivered && rec.Outcome != task.Done
}

// mayRevert reports whether these pages can make a descendant of the task's candidate.
func (v visit) mayRevert(rec *record) bool {
	if !rec.undelivered() || rec.inCheckout() || !v.signedIn() {
		return rec.undelivered() && rec.inCheckout()
	}
	fate, err := v.engine.Fate(v.ctx(), *rec.Candidate)
	return err == nil && fate == task.Fate{}
}

func notDone(status int, text string) *problem {
	return &problem{Status: status, Title: "Not done", Text: text}
}

// named returns the task's candidate, if it is the one that the visitor saw.
func (v visit) named(rec *record) (*task.Candidate, error) {
	c, err := rec.shownCandidate()
	if err == nil && (string(c.ID) != v.param("candidate") || !rec.live()) {
		err = notDone(http.StatusConflict, "That is not this task's candidate. Look at its page again.")
	}
	return c, err
}

func (v visit) approve(rec *record) error {
	if _, err := v.named(rec); err != nil {
		return err
	}
	return v.submit(rec, task.KindApprove, "")
}

func (v visit) revert(rec *record) error {
	c, err := v.named(rec)
	path := digest.Path(v.param("path"))
	switch {
	case err != nil:
		return err
	case !slices.ContainsFunc(c.Changes, func(change coding.Change) bool { return change.Path == path }):
		return errNotFound
	case rec.inCheckout():
		return v.revertInCheckout(rec, path)
	}
	return v.submit(rec, task.KindRevert, path)
}

// submit queues an action as the visitor, and takes them to its task, whose page shows how it ends.
func (v visit) submit(rec *record, kind ledger.Kind, path digest.Path) error {
	client := v.client(rec)
	if client == nil || !v.signedIn() {
		return notDone(http.StatusForbidden, "This can be done only on the App's own pages, or with a comment on GitHub.")
	}
	if writer, err := client.CanWrite(v.ctx(), v.Login); err != nil {
		return err
	} else if !writer {
		return notDone(http.StatusForbidden, "This needs write access to the repository.")
	}
	request := task.Request{
		Installation: rec.request.Installation, Pull: rec.request.Pull, OnPull: rec.request.OnPull, Sender: v.Login, Text: string(rec.Candidate.ID), Path: path,
	}
	key := ledger.Key("page/" + string(v.Login) + "/" + string(rec.ID) + "/" + render.Fingerprint(v.r.URL.RequestURI()))
	submitted, _, err := v.engine.Submit(v.ctx(), key, kind, request)
	if err != nil {
		return err
	}
	return v.redirect(pageOf(submitted.ID))
}

// revertInCheckout makes the descendant here and now, under the rules that the candidate was made under.
func (v visit) revertInCheckout(rec *record, path digest.Path) error {
	checkout, err := gitrepo.OpenCheckout(v.ctx(), v.engine.Exec, rec.Repo, v.engine.Environ)
	if err != nil {
		return notDone(http.StatusConflict, "The checkout is not on this machine any more.")
	}
	defer checkout.Close()
	pinned, err := checkout.Pin(v.ctx(), "HEAD", "HEAD")
	if err != nil {
		return err
	}
	at := task.Workplace{Checkout: checkout, Name: rec.Repo, Head: pinned.Range.Head, Trusted: rec.Candidate.Assignment.Trusted}
	result, err := v.engine.Revert(v.ctx(), at, rec.Candidate.ID, path)
	switch {
	case err != nil:
		return err
	case result.Refusal != nil:
		return notDone(http.StatusConflict, capital(result.Refusal.Message)+". "+result.Refusal.Remedy)
	}
	return v.redirect(pageOf(result.Task))
}
