package runs_test

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"testing"
	"time"

	"everyline/bot/runs"
	"everyline/bot/task"
	"everyline/ledger"
	"everyline/ledger/ledgertest"
	"everyline/ledger/redis"
)

// samples holds a ledger and an export in format 1. They stand for what users have, so a later format gets a folder
// of its own.
const samples = "../../testdata/ledger-v1"

var writeSamples = flag.String("write-samples", "", "a new folder in which to write a ledger and an export of the present format")

var everyClass = ledger.Export{
	Include: []ledger.Class{ledger.Artifact, ledger.Expendable, ledger.Transcript},
	Hide:    func(text string) string { return text },
}

// writeSample records the story with a mark, and a task whose transcript has expired.
func writeSample(t *testing.T, dir string) {
	b := openAt(t, filepath.Join(dir, "ledger.db"))
	b.work(b.begin(task.KindReview, ledger.Live), []string{"expires"}, 1)
	must(runs.Sweep(b.ctx, b.Ledger, ledger.Sweep{Ages: ledger.Ages{Transcript: time.Nanosecond}}))
	root, first, _, _ := b.story()
	must(b.Mark(b.ctx, first, ledger.Mark{As: ledger.Superseded, Label: "too narrow", By: "ada"}))
	var out bytes.Buffer
	must(b.Export(b.ctx, &out, root, everyClass))
	check(os.WriteFile(filepath.Join(dir, "run.export"), out.Bytes(), 0o600))
	check(b.Close())
}

func TestStoredFormatsOpenWhole(t *testing.T) {
	t.Parallel()
	present := t.TempDir()
	if *writeSamples != "" {
		present = *writeSamples
	}
	writeSample(t, present)
	for _, dir := range []string{present, samples} {
		copied := filepath.Join(t.TempDir(), "ledger.db")
		check(os.WriteFile(copied, must(os.ReadFile(filepath.Join(dir, "ledger.db"))), 0o600))
		stored := openAt(t, copied)
		stored.holdsTheStory(5, 1)
		var moved bytes.Buffer
		must(stored.Export(stored.ctx, &moved, must(stored.List(stored.ctx, ledger.Filter{}))[0].ID, everyClass))
		for _, archive := range [][]byte{moved.Bytes(), must(os.ReadFile(filepath.Join(dir, "run.export")))} {
			for _, b := range []*book{open(t), over(t, must(redis.Open(t.Context(), ledgertest.RedisURL(t))))} {
				must(b.Import(b.ctx, bytes.NewReader(archive), 0))
				b.holdsTheStory(4, 0)
			}
		}
	}
}

func (b *book) holdsTheStory(tasks, gaps int) {
	b.Helper()
	v := must(b.Verify(b.ctx, false))
	b.is("verified", []any{v.Tasks == tasks, v.Gaps == gaps, v.Problems, v.Orphans}, "[true true [] []]")
	all := must(b.List(b.ctx, ledger.Filter{Repo: "acme/shop"}))
	for _, t := range all {
		a := b.account(t.ID)
		b.is("account", []any{a.Review != nil, len(a.Receipts) + len(a.Gaps), a.Usage.Total()}, "[true 1 100]")
	}
	second, first, root := all[1], all[2], all[3]
	b.is("items", b.compare(first.ID, second.ID).Items, "[{denials d }]")
	a := b.account(root.ID)
	b.is("the rest", []any{first.Standing(), a.Cost, a.Effects[0].State, string(must(a.Patch(b.ctx, b.Ledger))) == patch}, "[superseded {300 100 400} unknown true]")
}
