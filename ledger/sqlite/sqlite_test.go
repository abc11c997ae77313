package sqlite_test

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"everyline/ledger"
	"everyline/ledger/ledgertest"
	"everyline/ledger/sqlite"
)

func open(t testing.TB) ledgertest.Connect {
	path := filepath.Join(t.TempDir(), "ledger.db")
	return func(ctx context.Context) (ledger.Store, error) { return sqlite.Open(ctx, path) }
}

func TestStore(t *testing.T) { ledgertest.Run(t, open) }

func BenchmarkStore(b *testing.B) { ledgertest.Benchmark(b, open) }

// use opens a ledger, begins a task and closes it.
func use(ctx context.Context, path string) error {
	store, err := sqlite.Open(ctx, path)
	if err != nil {
		return err
	}
	l := ledger.New(store, ledger.Options{})
	_, err = l.Begin(ctx, ledger.Spec{Kind: "review"})
	return errors.Join(err, l.Close())
}

func BenchmarkFirstUse(b *testing.B) {
	for b.Loop() {
		if err := use(b.Context(), filepath.Join(b.TempDir(), "ledger.db")); err != nil {
			b.Fatal(err)
		}
	}
}

func TestFilesArePrivateAtAnyPath(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a b?mode=ro#%41&é\xff")
	path := filepath.Join(dir, ":memory:?.db")
	store, err := sqlite.Open(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	for name, want := range map[string]os.FileMode{dir: 0o700, path: 0o600, path + "-wal": 0o600, path + "-shm": 0o600} {
		info, err := os.Stat(name)
		if err != nil {
			t.Fatal(err)
		}
		if got := info.Mode().Perm(); got != want {
			t.Errorf("%s has mode %v, want %v", name, got, want)
		}
	}
}

func TestOpenNewFileTogether(t *testing.T) {
	for range 5 {
		path := filepath.Join(t.TempDir(), "data", "ledger.db")
		var group errgroup.Group
		for range 8 {
			group.Go(func() error { return use(t.Context(), path) })
		}
		if err := group.Wait(); err != nil {
			t.Fatal(err)
		}
	}
}

func TestOpenRefusesNewerSchema(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ledger.db")
	db, err := sql.Open("sqlite", path)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	if _, err := db.Exec(`PRAGMA user_version = 2`); err != nil {
		t.Fatal(err)
	}
	if err := use(t.Context(), path); !errors.Is(err, ledger.ErrVersion) {
		t.Errorf("got %v, want ErrVersion", err)
	}
}

func TestOpenNamesAFileThatIsNoDatabase(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ledger.db")
	if err := os.WriteFile(path, []byte(strings.Repeat("text\n", 100)), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := use(t.Context(), path); err == nil || !strings.Contains(err.Error(), path) {
		t.Errorf("got %v, want an error that names %s", err, path)
	}
}

func TestWritesThatShareATransactionStandAlone(t *testing.T) {
	store, err := open(t)(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	var group errgroup.Group
	for i := range 300 {
		group.Go(func() error {
			id, refused := ledger.TaskID(fmt.Sprint("task", i)), i%2 == 1
			task := ledger.Restored{ID: id, Summary: []byte("{}"), Header: []byte("{}"), Chunks: []ledger.Chunk{{Hash: ledger.Hash(id), Data: []byte("x"), Limit: 1000}}}
			if refused {
				task.Chunks[0].Limit = 0 // noticed after the task and the chunk are inserted
			}
			if err := store.Restore(t.Context(), []ledger.Restored{task}); errors.Is(err, ledger.ErrFull) != refused || !refused && err != nil {
				return fmt.Errorf("write %d: %w", i, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
	if held, err := store.ChunkBytes(t.Context()); held != 150 {
		t.Errorf("%d bytes are held, want 150: %v", held, err)
	}
}

func TestARemovedTaskIsInNoFile(t *testing.T) {
	dir, private := t.TempDir(), []byte("words of a private repository")
	store, err := sqlite.Open(t.Context(), filepath.Join(dir, "ledger.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	held := func() bool {
		names, _ := filepath.Glob(filepath.Join(dir, "*"))
		return slices.ContainsFunc(names, func(name string) bool {
			content, _ := os.ReadFile(name)
			return bytes.Contains(content, private)
		})
	}
	if err := store.Restore(t.Context(), []ledger.Restored{{ID: "a", Summary: private, Header: private}}); err != nil || !held() {
		t.Fatalf("the task was not written: %v", err)
	}
	if err := store.Remove(t.Context(), "a", nil); err != nil || held() {
		t.Errorf("the task is still there: %v", err)
	}
}
