package runs_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"everyline/bot/runs"
	"everyline/bot/task"
	"everyline/ledger"
	"everyline/ledger/ledgertest"
	"everyline/ledger/redis"
)

// samples holds ledgers and exports in format 1. They stand for what users have, so a later format gets a folder
// of its own.
const samples = "../../testdata/ledger-v1"

var writeSamples = flag.String("write-samples", "", "a new folder in which to write a ledger and an export of the present format")

var everyClass = ledger.Export{
	Include: []ledger.Class{ledger.Artifact, ledger.Expendable, ledger.Transcript},
	Hide:    func(text string) string { return text },
}

// tell records the story with a mark, and a task whose transcript has expired.
func (b *book) tell() (root ledger.TaskID) {
	b.work(b.begin(task.KindReview, ledger.Live), []string{"expires"}, 1)
	must(runs.Sweep(b.ctx, b.Ledger, ledger.Sweep{Ages: ledger.Ages{Transcript: time.Nanosecond}}))
	root, first, _, _ := b.story()
	must(b.Mark(b.ctx, first, ledger.Mark{As: ledger.Superseded, Label: "too narrow", By: "ada"}))
	return root
}

// onRedis returns a ledger on a new server, and a plain client of that.
func onRedis(t *testing.T) (*book, *goredis.Client) {
	url := ledgertest.RedisURL(t)
	client := goredis.NewClient(must(goredis.ParseURL(url)))
	t.Cleanup(func() { check(client.Close()) })
	return over(t, must(redis.Open(t.Context(), url))), client
}

// writeSample writes the story as a SQLite file, as an export, and as what Redis's DUMP gives for each key.
func writeSample(t *testing.T, dir string) {
	b := openAt(t, filepath.Join(dir, "ledger.db"))
	var out bytes.Buffer
	must(b.Export(b.ctx, &out, b.tell(), everyClass))
	check(os.WriteFile(filepath.Join(dir, "run.export"), out.Bytes(), 0o600))
	check(b.Close())

	b, client := onRedis(t)
	b.tell()
	dump := map[string][]byte{}
	for _, key := range must(client.Keys(b.ctx, "*").Result()) {
		dump[key] = must(client.Dump(b.ctx, key).Bytes())
	}
	check(os.WriteFile(filepath.Join(dir, "redis.json"), must(json.MarshalIndent(dump, "", "")), 0o600))
}

func openSamples(t *testing.T, dir string) []*book {
	copied := filepath.Join(t.TempDir(), "ledger.db")
	check(os.WriteFile(copied, must(os.ReadFile(filepath.Join(dir, "ledger.db"))), 0o600))
	var dump map[string][]byte
	check(json.Unmarshal(must(os.ReadFile(filepath.Join(dir, "redis.json"))), &dump))
	restored, client := onRedis(t)
	for key, value := range dump {
		check(client.RestoreReplace(t.Context(), key, 0, string(value)).Err())
	}
	return []*book{openAt(t, copied), restored}
}

func emptyBooks(t *testing.T) []*book {
	b, _ := onRedis(t)
	return []*book{open(t), b}
}

func TestStoredFormatsOpenWhole(t *testing.T) {
	t.Parallel()
	present := cmp.Or(*writeSamples, t.TempDir())
	writeSample(t, present)
	for _, dir := range []string{present, samples} {
		archives := [][]byte{must(os.ReadFile(filepath.Join(dir, "run.export")))}
		for _, stored := range openSamples(t, dir) {
			stored.holdsTheStory(5, 1)
			var moved bytes.Buffer
			must(stored.Export(stored.ctx, &moved, must(stored.List(stored.ctx, ledger.Filter{}))[0].ID, everyClass))
			archives = append(archives, moved.Bytes())
		}
		for _, archive := range archives {
			for _, b := range emptyBooks(t) {
				must(b.Import(b.ctx, bytes.NewReader(archive), 0))
				b.holdsTheStory(4, 0)
			}
		}
	}
}

// The samples review.export and code.export hold every record of real tasks: a review and a branch in which another
// model finds a defect; and coding, a branch of it, and the promotion of that.
func TestRealTasksOpenWhole(t *testing.T) {
	t.Parallel()
	for _, b := range emptyBooks(t) {
		load := func(name string) []ledger.TaskID {
			archive := must(b.Import(b.ctx, bytes.NewReader(must(os.ReadFile(filepath.Join(samples, name)))), 0))
			b.is("gaps", archive.Gaps, "[]")
			must((&task.Engine{Ledger: b.Ledger}).Original(b.ctx, archive.Tasks[0]))
			return archive.Tasks
		}
		review, code := load("review.export"), load("code.export")
		c, a := b.compare(review[0], review[1]), b.account(review[0])
		b.is("the review", []any{sizes(c.Findings), c.Findings.OnlyB[0].Place, a.Digests[0].Canonical(), a.Review.Verdict, len(a.Receipts) > 0}, "[[0 0 1] a.py:2 true approve true]")
		c, a = b.compare(code[0], code[1]), b.account(code[2])
		b.is("coding", []any{sizes(c.Workspace), len(c.ToolCalls.OnlyB), a.Branch.Edge, a.Candidate.Status, a.Candidate.Checks[0].Passed}, "[[0 1 1] 1 promote ready true]")
		b.is("the patch", bytes.HasSuffix(must(a.Patch(b.ctx, b.Ledger)), []byte("+sharp\n")), "true")
		b.is("problems", must(b.Verify(b.ctx, false)).Problems, "[]")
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
