package runs_test

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"everyline/bot/runs"
	"everyline/bot/task"
	"everyline/ledger"
)

// replaced returns a JSON value in which the value that a walk meets as its nth is another.
func replaced(value any, n *int, other any) any {
	if *n--; *n == -1 {
		return other
	}
	switch v := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			v[key] = replaced(v[key], n, other)
		}
	case []any:
		for i := range v {
			v[i] = replaced(v[i], n, other)
		}
	}
	return value
}

// resealed returns an archive of some lines, in which the checkpoints' ids and the sum are right.
func resealed(lines []string) io.Reader {
	var renames []string
	var text strings.Builder
	for _, line := range lines {
		line = strings.NewReplacer(renames...).Replace(line)
		var parsed struct{ Event ledger.Event }
		if strings.Contains(line, string(ledger.EventCheckpoint)) && json.Unmarshal([]byte(line), &parsed) == nil && len(parsed.Event.Key) == 32 {
			old, id := string(parsed.Event.Key), fmt.Sprintf("%.16x", sha256.Sum256(parsed.Event.Data))
			if old != id {
				renames, line = append(renames, old, id), strings.ReplaceAll(line, old, id)
			}
		}
		text.WriteString(line + "\n")
	}
	var out bytes.Buffer
	w := must(gzip.NewWriterLevel(&out, gzip.NoCompression))
	must(fmt.Fprintf(w, "%s{\"sha256\":\"%x\"}\n", &text, sha256.Sum256([]byte(text.String()))))
	check(w.Close())
	return &out
}

// FuzzImportedTasks changes one value of a sample archive, and reseals it. If it is imported, it must verify, and
// nothing that reads it may panic.
func FuzzImportedTasks(f *testing.F) {
	var archives [][]string
	for _, name := range []string{"review.export", "code.export", "run.export"} {
		text := must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(filepath.Join(samples, name))))))))
		lines := strings.Split(string(text), "\n")
		archives = append(archives, lines[:len(lines)-2])
	}
	for i, value := range []string{`null`, `[]`, `{}`, `[{}]`, `[null]`, `""`, `-1`, `"fixture"`, `true`} {
		f.Add(uint8(i), uint8(5*i), uint8(3*i), value)
	}
	b := open(f)
	f.Fuzz(func(t *testing.T, archive, line, place uint8, value string) {
		lines := slices.Clone(archives[int(archive)%len(archives)])
		at, n := int(line)%len(lines), int(place)
		var parsed, other any
		if json.Unmarshal([]byte(value), &other) != nil {
			other = value
		}
		check(json.Unmarshal([]byte(lines[at]), &parsed))
		lines[at] = string(must(json.Marshal(replaced(parsed, &n, other))))

		ctx := t.Context()
		imported, err := b.Import(ctx, resealed(lines), 0)
		if v := must(b.Verify(ctx, false)); len(v.Problems) > 0 || v.Tasks != len(imported.Tasks) {
			t.Fatalf("after the error %v: %+v", err, v)
		}
		if err != nil {
			return
		}
		defer func() { check(b.Remove(ctx, imported.Tasks...)) }()
		for _, id := range imported.Tasks {
			if a, err := runs.AccountOf(ctx, b.Ledger, id); err == nil {
				must(json.Marshal(a))
				_, _ = a.Patch(ctx, b.Ledger)
			}
			_, _ = runs.Compare(ctx, b.Ledger, ledger.Ref{Task: imported.Task}, ledger.Ref{Task: id})
			_, _ = (&task.Engine{Ledger: b.Ledger}).Original(ctx, id)
		}
		must(runs.TreeOf(ctx, b.Ledger, imported.Task))
		_, _ = b.Export(ctx, io.Discard, imported.Task, everyClass)
		must(runs.Sweep(ctx, b.Ledger, ledger.Sweep{Ages: ledger.Ages{Transcript: time.Nanosecond, Artifact: time.Nanosecond}}))
	})
}
