package ledger_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"everyline/ledger"
	"everyline/ledger/ledgertest"
	"everyline/ledger/redis"
	"everyline/ledger/sqlite"
)

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func openLedger(t testing.TB, kind string, o ledger.Options) *ledger.Ledger {
	var store ledger.Store
	if kind == "redis" {
		store = must(redis.Open(t.Context(), ledgertest.RedisURL(t)))
	} else {
		store = must(sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "ledger.db")))
	}
	l := ledger.New(store, o)
	t.Cleanup(func() { check(l.Close()) })
	return l
}

var (
	results     = ledger.NewTopic[string]("result")
	patches     = ledger.NewTopic[string]("patch").Class(ledger.Artifact)
	transcripts = ledger.NewTopic[string]("transcript").Class(ledger.Transcript)

	secret = `pass"word<1>` // JSON escapes it
	whole  = ledger.Export{
		Include: []ledger.Class{ledger.Artifact, ledger.Transcript},
		Hide:    func(text string) string { return strings.ReplaceAll(text, secret, "[hidden]") },
	}
)

// plant records a finished task, a replay of it and an unfinished rework, each with the given words.
func plant(t testing.TB, l *ledger.Ledger, words string) (root ledger.TaskID) {
	ctx := t.Context()
	for _, edge := range []ledger.Edge{ledger.Start, ledger.Replay, ledger.Rework} {
		spec := ledger.Spec{Key: ledger.Key(edge), Kind: "code", Repo: "o/r", Budget: 100, Request: must(json.Marshal(words))}
		if edge == ledger.Replay {
			spec.World = ledger.Fixture
		}
		r := must(l.Begin(ctx, spec))
		if root != "" {
			must(r.Fork(ctx, ledger.Fork{Edge: edge, Parents: []ledger.Ref{{Task: root}}}))
		} else {
			root = r.Task().ID
			must(r.Checkpoint(ctx, ledger.Continue, "pinned", func(in *ledger.Inputs) { in.Model, in.Items["issue"] = "m", "1" }))
			must(ledger.Perform(ctx, r, ledger.Effect[string]{Key: "pull", Shared: true, Detail: words, Send: func(context.Context) (string, error) { return "#1", nil }}))
		}
		check(must(r.Reserve(ctx, 10)).Settle(ctx, 10, nil))
		check(errors.Join(results.Record(ctx, r, words), patches.Record(ctx, r, strings.Repeat("+line\n", 1000)), transcripts.Publish(ctx, r, "k", "said")))
		if edge != ledger.Rework {
			check(r.Finish(ctx, "done"))
		}
	}
	must(l.Mark(ctx, root, ledger.Mark{As: ledger.Retained, Label: words}))
	return root
}

func export(t testing.TB, l *ledger.Ledger, id ledger.TaskID, o ledger.Export) (ledger.Archive, []byte) {
	var out bytes.Buffer
	return must(l.Export(t.Context(), &out, id, o)), out.Bytes()
}

func TestHistoryMovesBetweenStores(t *testing.T) {
	t.Parallel()
	ctx, source := t.Context(), openLedger(t, "sqlite", ledger.Options{})
	root := plant(t, source, "words")
	from := source
	for _, kind := range []string{"redis", "sqlite"} {
		sent, data := export(t, from, root, whole)
		to := openLedger(t, kind, ledger.Options{})
		if got := must(to.Import(ctx, bytes.NewReader(data), 0)); !reflect.DeepEqual(got, sent) || len(got.Tasks) != 3 {
			t.Fatalf("%s took %+v of %+v", kind, got, sent)
		}
		for _, id := range sent.Tasks {
			want, got := must(source.History(ctx, id)), must(to.History(ctx, id))
			if want.Task.Imported, want.Task.Status = got.Task.Imported, ledger.Done; got.Task.Imported.IsZero() || !reflect.DeepEqual(got, want) {
				t.Errorf("%s has\n%+v\nwant\n%+v", kind, got, want)
			}
		}
		if again := must(to.Import(ctx, bytes.NewReader(data), 0)); !slices.Equal(again.Present, sent.Tasks) {
			t.Errorf("a second import found %q", again.Present)
		}
		if v := must(to.Verify(ctx, false)); len(v.Problems)+len(v.Orphans) > 0 || v.Tasks != 3 {
			t.Errorf("%s: %+v", kind, v)
		}
		from = to
	}
}

func TestImportedHistoryIsNeverLive(t *testing.T) {
	t.Parallel()
	ctx, source, l := t.Context(), openLedger(t, "sqlite", ledger.Options{}), openLedger(t, "redis", ledger.Options{})
	root := plant(t, source, "words")
	_, data := export(t, source, root, whole)
	must(l.Import(ctx, bytes.NewReader(data), 0))
	if open := must(l.List(ctx, ledger.Filter{Unfinished: true})); len(open) > 0 || must(l.Depth(ctx, ledger.Work)) > 0 {
		t.Errorf("there is work to do: %+v", open)
	}
	live := must(l.Begin(ctx, ledger.Spec{Key: "start", Kind: "code"}))
	if _, found, err := transcripts.Latest(ctx, live, "k"); found || err != nil {
		t.Errorf("an imported value is found: %v", err)
	}
	replay := must(l.Begin(ctx, ledger.Spec{Kind: "code", World: ledger.Fixture}))
	must(replay.Fork(ctx, ledger.Fork{Edge: ledger.Replay, Parents: []ledger.Ref{{Task: root}}}))
	for edge, parent := range map[ledger.Edge]ledger.TaskID{ledger.Rework: root, ledger.Promote: replay.Task().ID} {
		if _, err := live.Fork(ctx, ledger.Fork{Edge: edge, Parents: []ledger.Ref{{Task: parent}}}); !errors.Is(err, ledger.ErrImported) {
			t.Errorf("%s: %v", edge, err)
		}
	}
}

func unpack(data []byte) string {
	return string(must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(data))))))
}

// body is an archive's lines, without the sum.
func body(data []byte) string {
	text := unpack(data)
	return text[:strings.LastIndex(text, `{"sha256"`)]
}

func compress(text string) *bytes.Buffer {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	must(io.WriteString(w, text))
	check(w.Close())
	return &out
}

func pack(lines string) *bytes.Buffer {
	return compress(fmt.Sprintf("%s{\"sha256\":\"%x\"}\n", lines, sha256.Sum256([]byte(lines))))
}

func TestAnExportDeclaresWhatItLeavesOut(t *testing.T) {
	t.Parallel()
	ctx, source, l := t.Context(), openLedger(t, "sqlite", ledger.Options{}), openLedger(t, "sqlite", ledger.Options{})
	root := plant(t, source, "the "+secret)
	archive, data := export(t, source, root, ledger.Export{Hide: whole.Hide})
	if text := unpack(data); strings.Contains(text, `word\u003c`) || strings.Contains(text, "said") || strings.Contains(text, "+line") {
		t.Errorf("the export holds too much:\n%s", text)
	}
	want := []ledger.GapCount{{Type: "result", Why: ledger.Withheld, Count: 3}, {Type: "patch", Why: ledger.Omitted, Count: 3}, {Type: "transcript", Why: ledger.Omitted, Count: 3}}
	if !slices.Equal(archive.Gaps, want) {
		t.Errorf("the gaps are %+v", archive.Gaps)
	}
	must(l.Import(ctx, bytes.NewReader(data), 0))
	_, err := results.In(must(l.History(ctx, root)).Events)
	if gap, ok := errors.AsType[*ledger.GapError](err); !ok || gap.Gap.Why != ledger.Withheld {
		t.Errorf("reading a withheld value: %v", err)
	}

	r := must(source.Begin(ctx, ledger.Spec{Kind: "code"}))
	for _, padding := range []int{1, 100_000} {
		check(ledger.NewTopic[[]byte]("file").Record(ctx, r, append(make([]byte, padding), secret...)))
	}
	if archive, _ := export(t, source, r.Task().ID, whole); !slices.Equal(archive.Gaps, []ledger.GapCount{{Type: "file", Why: ledger.Withheld, Count: 2}}) {
		t.Errorf("of a credential among bytes, the gaps are %+v", archive.Gaps)
	}
	must(r.Checkpoint(ctx, ledger.Continue, secret, nil))
	if _, err := source.Export(ctx, io.Discard, r.Task().ID, whole); !errors.Is(err, ledger.ErrCredential) {
		t.Errorf("a credential in a checkpoint: %v", err)
	}
}

var checkpointLine = regexp.MustCompile(`"type":"ledger.checkpoint","key":"(\w+)","data":(.*)}}\n`)

// forge edits an archive's lines, and gives each checkpoint the id that it then should have.
func forge(lines, old, forged string) string {
	lines = strings.ReplaceAll(lines, old, forged)
	for i := range checkpointLine.FindAllString(lines, -1) {
		match := checkpointLine.FindAllStringSubmatch(lines, -1)[i]
		lines = strings.ReplaceAll(lines, match[1], fmt.Sprintf("%x", sha256.Sum256([]byte(match[2])))[:32])
	}
	return lines
}

func TestAnUnsoundArchiveIsRefusedWhole(t *testing.T) {
	t.Parallel()
	ctx, source := t.Context(), openLedger(t, "sqlite", ledger.Options{})
	root := plant(t, source, "words")
	archive, data := export(t, source, root, whole)
	lines := body(data)
	second := strings.Index(lines, `{"task":{"task":"`+string(archive.Tasks[1]))
	rootless := strings.ReplaceAll(lines[:strings.Index(lines, "\n")+1], string(root), string(archive.Tasks[1])) + lines[second:]
	for _, kind := range []string{"sqlite", "redis"} {
		l := openLedger(t, kind, ledger.Options{BlobCap: 1})
		for name, c := range map[string]struct {
			archive io.Reader
			limit   int64
			want    error
		}{
			"empty":            {strings.NewReader(""), 0, ledger.ErrArchive},
			"cut short":        {bytes.NewReader(data[:len(data)-4]), 0, ledger.ErrArchive},
			"without its sum":  {compress(lines), 0, ledger.ErrArchive},
			"with more":        {compress(unpack(data) + "\n"), 0, ledger.ErrArchive},
			"an altered value": {compress(strings.Replace(unpack(data), "said", "sang", 1)), 0, ledger.ErrDigest},
			"an altered point": {pack(strings.Replace(lines, "pinned", "moved", 1)), 0, ledger.ErrDigest},
			"a newer format":   {pack(strings.Replace(lines, `"v":1`, `"v":2`, 1)), 0, ledger.ErrVersion},
			"a missing parent": {pack(rootless), 0, ledger.ErrParent},
			"a live replay":    {pack(forge(lines, `"fixture"`, `"live"`)), 0, ledger.ErrWorld},
			"a fixture rework": {pack(forge(lines, `"edge":"replay"`, `"edge":"rework"`)), 0, ledger.ErrWorld},
			"a clock set back": {pack(forge(lines, `"clock":2`, `"clock":1`)), 0, ledger.ErrClock},
			"a budget reset":   {pack(forge(forge(lines, `,"inherited":10`, ""), `"spent":0,"effects":[]`, `"spent":5,"effects":[]`)), 0, ledger.ErrCorrupt},
			"from the future":  {pack(forge(lines, string(root), "z"+string(root[1:]))), 0, ledger.ErrClock},
			"a cycle":          {pack(forge(lines, `{"task":"`+string(root)+`","checkpoint"`, `{"task":"`+string(archive.Tasks[1])+`","checkpoint"`)), 0, ledger.ErrCycle},
			"too large":        {bytes.NewReader(data), int64(len(lines)), ledger.ErrTooLarge},
			"no room":          {bytes.NewReader(data), 0, ledger.ErrFull},
		} {
			if _, err := l.Import(ctx, c.archive, c.limit); !errors.Is(err, c.want) {
				t.Errorf("%s, %s: %v", kind, name, err)
			}
		}
		if v := must(l.Verify(ctx, false)); v.Tasks+len(v.Problems) > 0 || must(l.Room(ctx)).Used > 0 {
			t.Errorf("%s keeps something: %+v", kind, v)
		}
	}
}

// FuzzImportBytes mutates an archive as it is stored. Damage is refused as that, and leaves nothing.
func FuzzImportBytes(f *testing.F) {
	source := openLedger(f, "sqlite", ledger.Options{})
	_, data := export(f, source, plant(f, source, "words"), ledger.Export{Hide: whole.Hide})
	f.Add(data)
	f.Add(slices.Concat(data, data))
	f.Add(compress(strings.Repeat("[", 1<<21)).Bytes())
	l := openLedger(f, "sqlite", ledger.Options{})
	f.Fuzz(func(t *testing.T, data []byte) {
		archive, err := l.Import(t.Context(), bytes.NewReader(data), 1<<20)
		if err != nil && !errors.Is(err, ledger.ErrArchive) && !errors.Is(err, ledger.ErrTooLarge) && !errors.Is(err, ledger.ErrVersion) {
			t.Fatal(err)
		}
		check(l.Remove(t.Context(), archive.Tasks...))
		if left := must(l.List(t.Context(), ledger.Filter{})); len(left) > 0 {
			t.Fatalf("after the error %v: %+v", err, left)
		}
	})
}

// FuzzImport mutates an archive beneath its compression and its sum. Whatever is imported must verify and export.
func FuzzImport(f *testing.F) {
	source := openLedger(f, "sqlite", ledger.Options{})
	_, data := export(f, source, plant(f, source, "words"), ledger.Export{Hide: whole.Hide})
	f.Add(body(data))
	f.Add(`{"everyline":{"v":1}}` + "\n")
	l := openLedger(f, "sqlite", ledger.Options{})
	f.Fuzz(func(t *testing.T, lines string) {
		archive, err := l.Import(t.Context(), pack(forge(lines, "", "")), 1<<20)
		v := must(l.Verify(t.Context(), false))
		if len(v.Problems) > 0 || v.Tasks != len(archive.Tasks) {
			t.Fatalf("after the error %v: %+v", err, v)
		}
		if err == nil {
			export(t, l, archive.Task, whole)
			check(l.Remove(t.Context(), archive.Tasks...))
		}
	})
}
