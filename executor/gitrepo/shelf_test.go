package gitrepo_test

import (
	"math"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"everyline/digest"
	"everyline/executor/gitrepo"
	"everyline/executor/gitrepo/gittest"
)

const day = 24 * time.Hour

// stocked is a shelf, and a remote with one change to fill it from.
type stocked struct {
	gitrepo.Shelf
	t      *testing.T
	origin *gittest.Repo
	change digest.Range
	spy    *gittest.Spy
}

func newShelf(t *testing.T) stocked {
	t.Parallel()
	origin, change := gittest.Change(t, files{"a": "1\n"}, files{"a": "2\n"})
	spy := &gittest.Spy{}
	return stocked{gitrepo.Shelf{Exec: spy, Dir: t.TempDir(), Environ: origin.Env}, t, origin, change, spy}
}

func (s stocked) pin(name string, commits ...digest.ObjectID) {
	s.t.Helper()
	is(s.t, s.Mirror(name).Pin(s.t.Context(), gitrepo.Remote{URL: "file://" + s.origin.Dir}, commits...), nil)
}

func (s stocked) age(path string, by time.Duration) {
	s.t.Helper()
	is(s.t, os.Chtimes(filepath.Join(s.Dir, path), time.Time{}, time.Now().Add(-by)), nil)
}

func (s stocked) prune(limit int64) gitrepo.Pruned {
	s.t.Helper()
	pruned, err := s.Prune(s.t.Context(), limit)
	is(s.t, err, nil)
	return pruned
}

func TestPruneRemovesTheLeastRecentlyUsedThatIsNotHeld(t *testing.T) {
	s := newShelf(t)
	names := []string{"h/o/held", "h/o/used", "h/p/z.git", "h/o/a.git.use"}
	for _, name := range names {
		s.pin(name, s.change.Head)
	}
	release, err := s.Mirror("h/o/held").Hold(t.Context())
	is(t, err, nil)
	for i, name := range names {
		s.age(name+".git.use", time.Duration(10-i)*day)
	}
	s.pin("h/o/used", s.change.Head)

	all := s.prune(math.MaxInt64)
	equal(t, "removed with room to spare", all.Removed, nil)
	equal(t, "a byte over", s.prune(all.Bytes-1), gitrepo.Pruned{Removed: names[2:3], Bytes: all.Bytes / 4 * 3})
	equal(t, "with no room", s.prune(0).Removed, []string{"h/o/a.git.use", "h/o/used"})
	is(t, s.Mirror("h/o/held").Remove(), gitrepo.ErrInUse)

	release()
	s.age("h/o/held.git.use", gitrepo.MirrorLife+day)
	equal(t, "idle", s.prune(math.MaxInt64), gitrepo.Pruned{Removed: names[:1]})
	left, err := os.ReadDir(filepath.Join(s.Dir, "h"))
	is(t, err, nil)
	equal(t, "owners left", len(left), 0)
}

func TestPruneFinishesARemovalThatWasCutOff(t *testing.T) {
	s := newShelf(t)
	s.pin("h/o/r", s.change.Head)
	dir := filepath.Join(s.Dir, "h/o/r.git")
	is(t, os.Rename(dir, dir+".gone"), nil)
	equal(t, "pruned", s.prune(0), gitrepo.Pruned{Removed: []string{"h/o/r"}})
	equal(t, "names", s.Names(), nil)
}

func TestPruneDropsOldPinsAndTheirObjects(t *testing.T) {
	s := newShelf(t)
	old, mirror := s.change.Head, s.Mirror("h/o/r")
	s.pin("h/o/r", s.change.Base, old)
	present := func(commit digest.ObjectID) bool {
		_, err := mirror.Resolve(t.Context(), string(commit))
		return err == nil
	}
	s.age("h/o/r.git/pinned/"+string(old), 10*day)
	s.prune(math.MaxInt64)
	equal(t, "kept while a repack is not worth it", present(old), true)

	s.age("h/o/r.git/pinned/"+string(old), 15*day)
	s.age("h/o/r.git/pinned/"+string(s.change.Base), 15*day)
	s.pin("h/o/r", s.change.Base)
	release, err := mirror.Hold(t.Context())
	is(t, err, nil)
	s.prune(math.MaxInt64)
	equal(t, "kept while held", present(old), true)

	release()
	is(t, os.WriteFile(filepath.Join(s.Dir, "h/o/r.git/packed-refs.lock"), nil, 0o600), nil) // as a killed git leaves it
	s.prune(math.MaxInt64)
	s.prune(math.MaxInt64)
	equal(t, "the old and the recent", []bool{present(old), present(s.change.Base)}, []bool{false, true})
	equal(t, "repacks", len(s.spy.Ran("gc")), 1)
	s.pin("h/o/r", old)
	equal(t, "fetched again", changes(t, &mirror.Repo, s.change), []string{"a modified -1 +2"})
}

func TestAHeldMirrorSurvivesRivalPruners(t *testing.T) {
	s := newShelf(t)
	done := make(chan struct{})
	var pruners sync.WaitGroup
	defer pruners.Wait()
	defer close(done)
	for range 2 {
		pruners.Go(func() {
			for {
				if _, err := s.Prune(t.Context(), 0); err != nil {
					t.Error(err)
				}
				select {
				case <-done:
					return
				case <-time.After(time.Millisecond):
				}
			}
		})
	}
	for range 10 {
		mirror := s.Mirror("h/o/r")
		release, err := mirror.Hold(t.Context())
		is(t, err, nil)
		s.pin("h/o/r", s.change.Head)
		equal(t, "changes", changes(t, &mirror.Repo, s.change), []string{"a modified -1 +2"})
		release()
		time.Sleep(2 * time.Millisecond)
	}
}
