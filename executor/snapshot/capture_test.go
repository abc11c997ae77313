package snapshot_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"everyline/digest"
	"everyline/executor/gitrepo/gittest"
	"everyline/executor/snapshot"
)

func under(prefix string) func(digest.Path) bool {
	return func(p digest.Path) bool { return strings.HasPrefix(string(p), prefix) }
}

func TestOnlyContentTypeAndModeAreChange(t *testing.T) {
	t.Parallel()
	w := newWorld(t, files{"edited": "abc", "touched": "abc", "rewritten": "abc", "run": "abc", "private": "abc", "linked": "abc"})
	m := w.measure(`touch -r edited stamp; printf X 1<> edited; touch -r stamp edited; rm stamp
		touch -t 200101010000 touched; printf abc > rewritten; chmod +x run; chmod 600 private; rm linked; ln -s abc linked; mkdir empty`)
	changed(t, m.Candidate, "modified edited", "modified linked", "modified run")
	excluded(t, m)
	equal(t, "an untouched copy is empty", w.candidate("").Empty(), true)
	equal(t, "its target", w.candidate("").Target(), w.base.ID())
}

func TestRulesDecideWhatBecomesOfNewFiles(t *testing.T) {
	t.Parallel()
	w := newWorld(t, files{".gitignore": "*.log\n/gen/\n", "kept.log": "a", "gen/tracked": "a", "build/tool.go": "a", "sub/.gitignore": "!*.log\n"})
	w.rules.Deliver, w.rules.Evidence, w.rules.Discard = under("gen/api/schema"), under("reports"), under("scratch")
	m := w.measure(`mkdir -p gen/api reports scratch/deep hidden dist/js pkg/__pycache__
		for f in kept.log new.log sub/new.log gen/tracked gen/a gen/api/b gen/api/schema.json reports/junit.log scratch/a scratch/deep/b \
			hidden/a build/new.go dist/js/app.js pkg/__pycache__/a.pyc; do echo 1234 > $f; done
		echo hidden/ >> .gitignore; echo '*' > hidden/.gitignore`)
	changed(t, m.Candidate, "modified .gitignore", "added build/new.go", "added dist/js/app.js", "added gen/api/schema.json",
		"modified gen/tracked", "added hidden/.gitignore", "added hidden/a", "modified kept.log", "added sub/new.log")
	excluded(t, m, "gen ignored 2/10", "new.log ignored 1/5", "pkg/__pycache__ tool_output 1/5", "reports/junit.log evidence 1/5", "scratch discarded 2/10")
	equal(t, "findings", m.Findings, []snapshot.Finding{{"dist", 1, 5, true}, {"pkg/__pycache__", 1, 5, false}})
	_, report, err := w.base.Contents(m.Evidence[0])
	is(t, err, nil)
	equal(t, "the evidence", string(report), "1234\n")
	equal(t, "complete", m.Complete(), true)
}

func TestIgnoreRulesComeFromTheTrustedCommit(t *testing.T) {
	t.Parallel()
	w := newWorld(t, files{".gitignore": "a\n"})
	w.base = w.open(w.repo.Commit(files{".gitignore": "b\n"}))
	changed(t, w.candidate("touch a b"), "added b")
}

func TestALargeIgnoredFolderIsNotCountedToItsEnd(t *testing.T) {
	t.Parallel()
	w := newWorld(t, files{".gitignore": "cache/\n*.o\n"})
	w.limits.Counted = 3
	layers := w.copyOf("mkdir cache; for i in 1 2 3 4 5 6 7 8; do echo > cache/$i; done")
	excluded(t, w.capture(layers), "cache ignored 3/3+")
	w.rules.Deliver = under("cache/8")
	m := w.capture(layers)
	excluded(t, m, "cache ignored 7/3+")
	changed(t, m.Candidate, "added cache/8")

	m = w.measure("touch $(seq -f %g.o 102)")
	equal(t, "exclusions by name, and the rest", []int{len(m.Excluded), m.Excluded[0].Files}, []int{101, 2})
}

func TestLimits(t *testing.T) {
	t.Parallel()
	w := newWorld(t, files{"big": strings.Repeat("x", 50), "gone": "x"})
	w.limits, w.rules.Evidence = snapshot.Limits{File: 10, Bytes: 12, Files: 2}, under("Log")
	m := w.measure("echo 1234567 > a; echo 1234567 > b; echo > c; echo > d; rm gone; echo 1234567 > Log1; echo 1234567 > Log2; dd if=/dev/null of=sparse bs=1 seek=99999999999")
	changed(t, m.Candidate, "added a", "added c", "deleted gone")
	excluded(t, m, "Log1 evidence 1/8", "Log2 evidence_too_large 1/8", "b over_limit 1/8", "d over_limit 1/1", "sparse too_large 1/99999999999")
	equal(t, "complete", m.Complete(), false)
}

func TestAFileThatIsTooDeepMakesACaptureIncomplete(t *testing.T) {
	t.Parallel()
	w := newWorld(t, files{".gitignore": "cache\n"})
	for top, complete := range map[string]bool{"src": false, "cache": true} {
		deep := top + strings.Repeat("/d", digest.MostDepth)
		equal(t, "complete, under "+top, w.measure("mkdir -p "+deep+"; touch "+deep+"/f").Complete(), complete)
	}
}

func TestWhatIsNeverDelivered(t *testing.T) {
	t.Parallel()
	outside := t.TempDir()
	shell(t, outside, "echo private > file")
	w := newWorld(t, files{"dir/file": "a", "piped": "a"})
	w.rules.Deliver = func(digest.Path) bool { return true }
	m := w.measure(fmt.Sprintf(`mkdir -p .git/hooks inner/.git inner/.GIT. ; echo > .git/hooks/x; echo > inner/.git/config; echo > inner/.GIT./x
		echo > inner/code; echo > GIT~1; rm -r dir piped; ln -s '%s' dir; mkfifo piped; ln -s x .gitmodules
		mkdir -p %s; echo > %[2]s/x`, outside, strings.Repeat("d/", 130)))
	changed(t, m.Candidate, "added dir", "deleted dir/file", "added inner/code", "deleted piped")
	equal(t, "the link", m.Candidate.Changes()[0].New.Link, digest.Path(outside))
	excluded(t, m, ".gitmodules unsafe_name 1/1", "GIT~1 git_folder 1/1", strings.Repeat("d/", 128)+"d too_deep 0/0+",
		"inner/.GIT. git_folder 1/1", "inner/.git git_folder 1/1", "piped special_file 1/0")
}

func TestHeldPaths(t *testing.T) {
	t.Parallel()
	repo := gittest.New(t)
	first := repo.Commit(files{
		".gitattributes": "\"\"\n[attr]big filter=lfs -text\n*.psd big\nplain.psd -filter\n", "art/.gitattributes": "*.wav filter=lfs\n",
		"a.psd": "pointer", "plain.psd": "a", "art/b.wav": "pointer", "c.wav": "a", "libs/readme": "a",
		".gitmodules": "[submodule \"one\"]\n\tpath = libs/one\n",
	})
	blob := repo.Git("rev-parse", "HEAD:c.wav")
	for _, entry := range []string{"160000," + string(first) + ",libs/one", "160000," + string(first) + ",nested", "100644," + blob + ",.git./config"} {
		repo.Git("-c", "core.protectNTFS=false", "update-index", "--add", "--cacheinfo", entry)
	}
	repo.Git("commit", "--quiet", "--message", "held")
	w := worldAt(t, repo, digest.ObjectID(repo.Git("rev-parse", "HEAD")))
	equal(t, "an unsafe name on disk", disk(t, w.base.Dir())[".git."], "")
	excluded(t, w.measure(""))

	m := w.measure("for f in a.psd new.psd plain.psd c.wav libs/one/x nested/x; do echo > $f; done; rm art/b.wav")
	changed(t, m.Candidate, "modified c.wav", "modified plain.psd")
	excluded(t, m, "a.psd lfs 1/1", "art/b.wav lfs 1/0", "libs/one submodule 1/1", "nested nested_repository 1/1", "new.psd lfs 1/1")

	m = w.measure("rm -r libs a.psd; echo > libs; mkdir a.psd; echo > a.psd/x")
	changed(t, m.Candidate, "deleted libs/readme")
	excluded(t, m, "a.psd blocked 1/1", "a.psd lfs 1/0", "libs blocked 1/1", "libs/one submodule 0/0")
}

func TestWhatSetupWroteIsNoChange(t *testing.T) {
	t.Parallel()
	w := newWorld(t, files{"a": "a"})
	layers := w.copyOf("mkdir node_modules; touch node_modules/x made b")
	layers.Setup = []string{"node_modules/x", "made"}
	m := w.capture(layers)
	changed(t, m.Candidate, "added b")
	excluded(t, m)
	equal(t, "findings", len(m.Findings), 0)
}

func TestCaptureWhileFilesChange(t *testing.T) {
	t.Parallel()
	w := newWorld(t, files{"a": "a"})
	layers, outside := w.copyOf(""), t.TempDir()
	shell(t, outside, "echo private > private")
	ctx, stop := context.WithCancel(t.Context())
	var writer sync.WaitGroup
	defer writer.Wait()
	defer stop()
	writer.Go(func() {
		for i, dir := 0, filepath.Join(layers.Upper, "dir"); ctx.Err() == nil; i++ {
			_ = os.Mkdir(dir, 0o755)
			_ = os.WriteFile(filepath.Join(dir, "file"), slices.Repeat([]byte{byte(i)}, i%9999), 0o644)
			_ = os.RemoveAll(dir)
			_ = os.Symlink(outside, dir)
			_ = os.Remove(dir)
		}
	})
	for range 500 {
		for _, c := range w.capture(layers).Candidate.Changes() {
			_, after, err := w.base.Contents(c)
			is(t, err, nil)
			equal(t, "the size of "+c.Path.String(), int64(len(after)), c.New.Size)
			equal(t, "reached through the link", c.Path == "dir/private", false)
		}
	}
}

func TestCaptureFailsWithoutAWorkspaceOrACache(t *testing.T) {
	t.Parallel()
	w := newWorld(t, files{"a": "a"})
	_, err := snapshot.Capture(t.Context(), w.base, snapshot.Layers{Upper: filepath.Join(t.TempDir(), "gone")}, w.rules, w.limits)
	is(t, err, os.ErrNotExist)
	layers := w.copyOf("echo > b")
	is(t, os.Remove(filepath.Join(w.dir, "blobs")), nil)
	_, err = snapshot.Capture(t.Context(), w.base, layers, w.rules, w.limits)
	is(t, err, os.ErrNotExist)
}
