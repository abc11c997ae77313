package snapshot_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"everyline/digest"
	"everyline/executor/snapshot"
)

const everyKind = `echo new > edited; chmod +x run; rm -r gone lone folder file link; echo > folder; mkdir -p file deep/er
	echo > file/inner; echo > deep/er/added; ln -s run link`

func applyWorld(t *testing.T) *world {
	t.Helper()
	return newWorld(t, files{
		".gitignore": "*.log\n", "edited": "old\n", "run": "", "gone": "", "lone/last": "", "folder/a/b": "", "file": "", "other": "",
	}, "ln -s edited link")
}

func TestApply(t *testing.T) {
	t.Parallel()
	w := applyWorld(t)
	c, want := w.candidate(everyKind), w.copyOf(everyKind+"; echo mine > other")
	shell(t, w.repo.Dir, "echo mine > other; chmod 600 edited; mkdir folder/empty")
	repository := disk(t, filepath.Join(w.repo.Dir, ".git"))
	is(t, w.cache.Apply(t.Context(), w.checkout, c), nil)
	is(t, w.cache.Apply(t.Context(), w.checkout, c), snapshot.ErrApplied)
	equal(t, "the working tree", disk(t, w.repo.Dir), disk(t, want.Upper))
	equal(t, "the repository", disk(t, filepath.Join(w.repo.Dir, ".git")), repository)
	info, err := os.Stat(filepath.Join(w.repo.Dir, "edited"))
	is(t, err, nil)
	equal(t, "a private file's mode", info.Mode(), 0o600)
}

func TestApplyStopsOnAnyOverlap(t *testing.T) {
	t.Parallel()
	for script, paths := range map[string][]digest.Path{
		"echo mine > edited; echo mine > gone":                         {"edited", "gone"},
		"echo new > edited":                                            {"edited"},
		"git update-index --assume-unchanged edited; echo my > edited": {"edited"},
		"chmod +x edited; rm run":                                      {"edited", "run"},
		"rm link; ln -s other link":                                    {"link"},
		"mv edited real; ln -s real edited":                            {"edited"},
		"mkdir -p deep/er; echo mine > deep/er/added":                  {"deep/er/added"},
		"echo mine > deep":                                             {"deep/er/added"},
		"ln -s .git deep":                                              {"deep/er/added"},
		"mv lone real; ln -s real lone":                                {"lone/last"},
		"mkdir -p deep/.git":                                           {"deep/er/added"},
		"echo mine > folder/a/ignored.log":                             {"folder/a/ignored.log"},
	} {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			w := applyWorld(t)
			c := w.candidate(everyKind)
			shell(t, w.repo.Dir, script)
			before := disk(t, w.repo.Dir)
			overlaps(t, w.cache.Apply(t.Context(), w.checkout, c), paths...)
			equal(t, "after "+script, disk(t, w.repo.Dir), before)
		})
	}
}

func TestApplyFollowsTheUsersConversion(t *testing.T) {
	t.Parallel()
	w := newWorld(t, files{"sub/a.txt": "one\n", "stored.txt": "one\r\n"})
	c := w.candidate(`echo two >> sub/a.txt; printf 'two\r\n' >> stored.txt; echo new > new.txt; printf '\0\n' > binary`)
	user := w.repo.Clone("--config=core.autocrlf=true", "--config=core.fileMode=false")
	top := user.Dir
	shell(t, top, "chmod +x stored.txt")
	user.Dir = filepath.Join(top, "sub")
	is(t, w.cache.Apply(t.Context(), user.Open(), c), nil)
	is(t, w.cache.Apply(t.Context(), user.Open(), c), snapshot.ErrApplied)
	equal(t, "the working tree", disk(t, top), map[string]string{
		".": "folder", "sub": "folder", "sub/a.txt": "one\r\ntwo\r\n", "stored.txt": "x one\r\ntwo\r\n", "new.txt": "new\r\n", "binary": "\x00\n",
	})
}

func TestApplyUndoesItselfWhenALateStepFails(t *testing.T) {
	t.Parallel()
	w := applyWorld(t)
	c := w.candidate(everyKind + "; echo > zz")
	// The user's filter runs after the working tree was read, and puts a file where the last one is to go.
	w.repo.Git("config", "filter.late.clean", "cat; echo mine > zz")
	w.repo.Write(files{".git/info/attributes": "edited filter=late\n"})
	want := disk(t, w.repo.Dir)
	want["zz"] = "mine\n"
	overlaps(t, w.cache.Apply(t.Context(), w.checkout, c), "zz")
	equal(t, "the working tree", disk(t, w.repo.Dir), want)
}

func TestApplyNeedsEveryContent(t *testing.T) {
	t.Parallel()
	w := applyWorld(t)
	c, before := w.candidate(everyKind), disk(t, w.repo.Dir)
	err := snapshot.NewCache(t.TempDir()).Apply(t.Context(), w.checkout, c)
	is(t, err, snapshot.ErrNoContent)
	equal(t, "the error names the candidate", strings.Contains(err.Error(), string(c.ID())), true)
	equal(t, "the working tree", disk(t, w.repo.Dir), before)
}
