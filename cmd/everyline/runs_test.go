package main

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"everyline/ledger"
	"everyline/ledger/ledgertest"
	"everyline/ledger/sqlite"
)

const samples = "../../testdata/ledger-v1"

// withSample returns a shell whose ledger is a copy of the sample, and its tasks, newest first: an experiment, two
// successors, their parent, and a review whose transcript has expired.
func withSample(t *testing.T) (s *shell, path string, ids []string) {
	t.Helper()
	s, dir := newShell(t, nil, nil), t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(samples)); err != nil {
		t.Fatal(err)
	}
	s.set("EVERYLINE_DATA_DIR=" + dir)
	for _, row := range strings.Split(strings.TrimSpace(s.run(exitDone, "runs", "list").stdout), "\n")[1:] {
		ids = append(ids, strings.Fields(row)[0])
	}
	return s, filepath.Join(dir, "ledger.db"), ids
}

func TestRunsAreShownDrawnAndCompared(t *testing.T) {
	t.Parallel()
	s, _, ids := withSample(t)
	experiment, second, first, root := ids[0], ids[1], ids[2], ids[3]
	contains(t, s.run(exitDone, "runs", "tree", first).stdout,
		"║ ● "+root, "? │ ", "║ ├─● "+first, "║ ├─○ "+experiment, "[fixture]", `marked superseded by ada: "too narrow"`,
		"item:denials: d → (none)", "Unresolved effects", "400 tokens in all: 300 live, 100 in fixtures")
	if folded := s.run(exitDone, "runs", "tree", root).stdout; !strings.Contains(folded, "folded") || strings.Contains(folded, "too narrow") {
		t.Errorf("the superseded branch is not folded:\n%s", folded)
	}
	contains(t, s.run(exitDone, "runs", "tree", root, "--all").stdout, "too narrow", "║ ● "+second)
	contains(t, s.run(exitDone, "runs", "mark", first, "retained").stdout, "stays superseded")
	contains(t, s.run(exitDone, "runs", "list").stdout, "[superseded, retained]")
	contains(t, s.run(exitDone, "runs", "mark", first, "abandoned").stdout, "will now expire")
	holds(t, s.run(exitDone, "runs", "tree", first, "--json").stdout,
		"task", first, "final", second, "effects.len", "1", "checkpoints.0.edge", "start", "checkpoints.0.parents.len", "0", "branches.3.world", "fixture")
	contains(t, s.run(exitDone, "runs", "show", second).stdout, "another path: task "+first, "unknown   pull request", "by task "+root)
	contains(t, s.run(exitDone, "runs", "show", ids[4]).stdout, "receipt: 1 record expired")
	contains(t, s.run(exitDone, "runs", "compare", first, second).stdout,
		"They part after "+root, "denials: d → (none)", "only A  search narrow", "only B  major a.go:3", "both    unknown")
	holds(t, s.run(exitDone, "runs", "compare", first, experiment, "--json").stdout, "items.len", "0", "findings.both.len", "2")

	for filter, want := range map[string]string{
		"--world fixture": "1", "--effect pull": "3", "--effect-state unknown": "1", "--model m2 --world live": "2", "--artifact c1": "1",
		"--status running": "0", "--status done --repo Acme/Shop": "5", "--before " + first: "2", "--limit 2": "2", "--goal none": "0", "--policy none": "0",
	} {
		holds(t, s.run(exitDone, strings.Fields("runs list --json "+filter)...).stdout, "len", want)
	}

	s.run(exitDone, "runs", "mark", second, "invalid", "--label", "two\nlines \x1b[2J")
	contains(t, s.run(exitDone, "runs", "mark", second, "retained").stdout, "stays invalid")
	contains(t, s.run(exitDone, "runs", "show", second).stdout, "not final", `"two\nlines \x1b[2J"`, "final account is that of task "+root)
	for _, wrong := range []string{
		"show none", "tree none", "compare " + root + " none", "compare " + root + " " + root + ":zz", "mark none invalid", "mark " + root + " good",
		"export none -o out", "export " + root + " -o no/folder", "export " + root + " -o .", "import none", "import none --max-size big",
		"list --world mars", "list --before zzz", "import .", "gc --older-than=-1h",
	} {
		s.run(exitUsage, strings.Fields("runs "+wrong)...)
	}
	if left := s.Git("status", "--porcelain"); left != "" {
		t.Errorf("a failed export left %s", left)
	}
}

func TestRunsMoveToRedisWithoutCredentials(t *testing.T) {
	t.Parallel()
	const own, foreign = "our-own-credential", "ghp_" + "Zr8Kq2Lm9Xw4Tb7Yn3Vc6Hd1Jf5Gs0PaEu2R"
	s, path, ids := withSample(t)
	store, err := sqlite.Open(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	book := ledger.New(store, ledger.Options{})
	r, err := book.Begin(t.Context(), ledger.Spec{Kind: "code", World: ledger.Fixture})
	if err != nil {
		t.Fatal(err)
	}
	_, err = r.Fork(t.Context(), ledger.Fork{Edge: ledger.Replay, Parents: []ledger.Ref{{Task: ledger.TaskID(ids[3])}}})
	if err := errors.Join(err, ledger.NewTopic[string]("note").Record(t.Context(), r, "with\n"+own),
		ledger.NewTopic[[]byte]("file").Record(t.Context(), r, []byte("token = "+foreign+"\n")), r.Finish(t.Context(), "done"), book.Close()); err != nil {
		t.Fatal(err)
	}

	s.set("OPENAI_API_KEY=" + own)
	contains(t, s.run(exitDone, "runs", "export", ids[0], "-o", "run.export").stdout,
		"5 tasks", "receipt: 4 records omitted", "note: 1 record withheld", "file: 1 record withheld")
	packed := []byte(s.read("run.export"))
	unpacked, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		t.Fatal(err)
	}
	if text, err := io.ReadAll(unpacked); err != nil || bytes.Contains(text, []byte(own)) {
		t.Errorf("%v in\n%s", err, text)
	}
	packed[len(packed)/2] ^= 1
	s.Write(files{"damaged.export": string(packed)})

	s.set("REDIS_URL=" + ledgertest.RedisURL(t))
	s.run(exitIncomplete, "runs", "import", "damaged.export")
	contains(t, s.run(exitIncomplete, "runs", "import", "run.export", "--max-size", "1kB").stderr, "--max-size")
	holds(t, s.run(exitDone, "runs", "list", "--json").stdout, "len", "0")
	holds(t, s.run(exitDone, "runs", "import", "run.export", "--json").stdout, "tasks.len", "5")
	contains(t, s.run(exitDone, "runs", "list").stdout, "done [imported]", "[fixture, imported]")
	contains(t, s.run(exitDone, "runs", "show", ids[3], "--patch").stdout, "+a line")
	holds(t, s.run(exitDone, "runs", "verify", "--json").stdout, "tasks", "5", "problems.len", "0", "gaps", "6")

	holds(t, s.run(exitDone, "runs", "gc", "--json").stdout, "expired.len", "0")
	contains(t, s.run(exitDone, "runs", "gc", "--older-than", "0s", "--dry-run").stdout, "Would expire", ids[3]+"  1 artifact")
	holds(t, s.run(exitDone, "runs", "gc", "--older-than", "0s", "--json").stdout, "expired.len", "1", "room.used", "0")
	contains(t, s.run(exitIncomplete, "runs", "show", ids[3], "--patch").stderr, "expired")
}

func TestVerifyEndsWithAnErrorUntilTheIndexesAreRebuilt(t *testing.T) {
	t.Parallel()
	s, path, ids := withSample(t)
	store, err := sqlite.Open(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(store.Amend(t.Context(), ledger.Amendment{Task: ledger.TaskID(ids[0]), Unindex: []ledger.Name{"all"}}), store.Close()); err != nil {
		t.Fatal(err)
	}
	contains(t, s.run(exitIncomplete, "runs", "verify").stdout, "1 problem", ids[0], "--rebuild")
	contains(t, s.run(exitDone, "runs", "verify", "--rebuild").stdout, "1 correction")
	holds(t, s.run(exitDone, "runs", "list", "--json").stdout, "len", "5")
	contains(t, s.run(exitDone, "runs", "gc", "--older-than", "0s").stdout, `the effect "pull" is unresolved`)
}

func TestGCKeepsACandidateUntilItIsApplied(t *testing.T) {
	t.Parallel()
	s := newShell(t, files{"a.txt": "a\n"}, nil)
	s.codes("echo agent >> a.txt")
	coded := s.run(exitDone, "code", "Do it", "--json").stdout
	id, candidate := at(t, coded, "task"), at(t, coded, "candidate")
	holds(t, s.run(exitDone, "runs", "show", candidate, "--json").stdout, "task", id)
	holds(t, s.run(exitDone, "runs", "list", "--artifact", candidate, "--model", "scripted", "--repo", ".", "--json").stdout, "len", "1", "0.task", id)
	holds(t, s.run(exitDone, "runs", "export", id, "-o", filepath.Join(t.TempDir(), "all"), "--include", "artifacts,checkpoints,transcripts", "--json").stdout, "gaps.len", "0")
	holds(t, s.run(exitDone, "runs", "gc", "--checkpoints", "--json").stdout, "kept.len", "0")
	contains(t, s.run(exitDone, "runs", "show", id, "--patch").stdout, "+agent")
	contains(t, s.run(exitDone, "runs", "gc", "--older-than", "0s").stdout, "candidate "+candidate+" is not delivered")
	s.run(exitDone, "apply", candidate)
	holds(t, s.run(exitDone, "runs", "gc", "--older-than", "0s", "--json").stdout, "kept.len", "0")
	contains(t, s.run(exitDone, "runs", "show", id).stdout, "coding.contents: 1 record expired")
	s.run(exitDone, "runs", "verify")
}

func TestAnExportWithholdsSecretFiles(t *testing.T) {
	t.Parallel()
	const token = `printf %s%s ghp_ Zr8Kq2Lm9Xw4Tb7Yn3Vc6Hd1Jf5Gs0PaEu2R`
	s := newShell(t, files{".github/everyline.yml": "coding: {evidence: ['*.core']}"}, nil)
	for command, want := range map[string]exitStatus{
		"head -c 300 /dev/zero > id.p12":                                       exitIncomplete, // a secret by its name
		"echo a > a.txt; (head -c 9000 /dev/zero; " + token + ") > crash.core": exitDone,       // among bytes that are no text
	} {
		s.codes(command)
		id := at(t, s.run(want, "code", "Do it", "--json").stdout, "task")
		contains(t, s.run(exitDone, "runs", "export", id, "-o", filepath.Join(t.TempDir(), "out")).stdout, "coding.contents: 1 record withheld")
	}
}
