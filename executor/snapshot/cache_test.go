package snapshot_test

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"everyline/digest"
	"everyline/executor/gitrepo"
	"everyline/executor/gitrepo/gittest"
	"everyline/executor/snapshot"
)

func count(t *testing.T, pattern ...string) int {
	t.Helper()
	found, err := filepath.Glob(filepath.Join(pattern...))
	is(t, err, nil)
	return len(found)
}

func TestABaseHoldsRawBytes(t *testing.T) {
	t.Parallel()
	const attributes = "*.txt eol=crlf ident export-ignore\n"
	w := newWorld(t, files{".gitattributes": attributes, "d/a.txt": "$Id$\n", "d.sh": "run"}, "chmod +x d.sh; ln -s d/a.txt link")
	equal(t, "the folder", disk(t, w.base.Dir()), map[string]string{
		".": "folder", "d": "folder", ".gitattributes": attributes, "d/a.txt": "$Id$\n", "d.sh": "x run", "link": "-> d/a.txt",
	})
	id := func(name string) digest.ObjectID { return digest.ObjectID(w.repo.Git("rev-parse", "HEAD:"+name)) }
	m := w.base.Manifest()
	equal(t, "its identity", m.ID, id(""))
	equal(t, "its entries", m.Entries[1:], []snapshot.Entry{
		{"d.sh", snapshot.File{Mode: digest.Executable, Size: 3, Blob: id("d.sh")}},
		{"d/a.txt", snapshot.File{Mode: digest.Regular, Size: 5, Blob: id("d/a.txt")}},
		{"link", snapshot.File{Mode: digest.Symlink, Size: 7, Blob: id("link"), Link: "d/a.txt"}},
	})
}

func TestABaseIsMadeOnceAndSharesWithItsNeighbour(t *testing.T) {
	t.Parallel()
	w := newWorld(t, files{"same": "1", "edited": "2", "run": "3"})
	shell(t, w.repo.Dir, "chmod +x run")
	next, spy := w.repo.Commit(files{"edited": "4"}), &gittest.Spy{}
	checkout := w.repo.OpenWith(spy)
	var group errgroup.Group
	for range 4 {
		group.Go(func() error {
			base, err := snapshot.NewCache(w.dir).Open(t.Context(), &checkout.Repo, next)
			if err != nil {
				return err
			}
			return base.Close()
		})
	}
	is(t, group.Wait(), nil)
	equal(t, "listings", len(spy.Ran("ls-tree")), 1)
	dir := w.open(next).Dir()
	equal(t, "the new base", disk(t, dir), disk(t, w.repo.Dir))
	equal(t, "the old base", disk(t, w.base.Dir()), map[string]string{".": "folder", "same": "1", "edited": "2", "run": "3"})
	shell(t, dir, "test same -ef '"+w.base.Dir()+"/same'")
}

func TestPruningSparesWhatIsInUse(t *testing.T) {
	t.Parallel()
	w := newWorld(t, files{"a": "in use"})
	old, fresh := w.candidate("echo old > a"), w.candidate("echo fresh > a")
	is(t, os.Chtimes(filepath.Join(w.dir, "blobs", string(old.Changes()[0].New.Sum)), time.Time{}, time.Now().Add(-48*time.Hour)), nil)
	is(t, os.Mkdir(filepath.Join(w.dir, "bases", "1-"+string(fresh.Target())+"-0"), 0o700), nil)
	for i := range 10 {
		is(t, w.open(w.repo.Commit(files{"a": strconv.Itoa(i)})).Close(), nil)
	}
	equal(t, "bases", count(t, w.dir, "bases", "*"), 9)
	equal(t, "bases of another boot", count(t, w.dir, "bases", "*-0"), 0)
	equal(t, "temporary folders", count(t, w.dir, "tmp", "*"), 1)
	equal(t, "the base in use", disk(t, w.base.Dir())["a"], "in use")
	_, err := w.cache.Export(old.Changes())
	is(t, err, snapshot.ErrNoContent)
	_, err = w.cache.Export(fresh.Changes())
	is(t, err, nil)
}

func TestUncommittedWorkIsTheUsers(t *testing.T) {
	t.Parallel()
	w := newWorld(t, files{"mine": "a", "theirs": "b", "gone": "c", ".gitignore": ".env\n"})
	head := w.base.Commit()
	clean, err := w.cache.OpenUncommitted(t.Context(), w.checkout, head)
	is(t, err, nil)
	equal(t, "the commit of a clean checkout", clean.Commit(), head)
	is(t, clean.Close(), nil)

	w.repo.Write(files{"mine": "edited", "notes": "new", "gone": gittest.Gone, ".env": "private"})
	w.base, err = w.cache.OpenUncommitted(t.Context(), w.checkout, head)
	is(t, err, nil)
	defer w.base.Close()
	equal(t, "an ignored file", disk(t, w.base.Dir())[".env"], "")
	c := w.candidate("echo >> mine; echo >> theirs")
	in, err := w.base.Inspect(t.Context(), c)
	is(t, err, nil)
	equal(t, "the labels", []bool{in.Items[0].Uncommitted, in.Items[1].Uncommitted}, []bool{true, false})
	// A later process has neither the frozen commit nor its objects.
	is(t, w.cache.Apply(t.Context(), w.repo.Open(), c), nil)
	equal(t, "the applied file", disk(t, w.repo.Dir)["mine"], "edited\n")
}

func TestBasesThatAreRefused(t *testing.T) {
	t.Parallel()
	w := newWorld(t, files{"a": "a"})
	_, err := w.cache.Open(t.Context(), &w.checkout.Repo, w.base.ID())
	is(t, err, gitrepo.ErrUnknownRevision)

	repo := gittest.New(t)
	is(t, os.RemoveAll(filepath.Join(repo.Dir, ".git")), nil)
	repo.Git("init", "--quiet", "--object-format=sha256")
	commit := repo.Commit(files{"a": "a"})
	_, err = w.cache.Open(t.Context(), &repo.Open().Repo, commit)
	is(t, err, gitrepo.ErrObjectFormat)
}
