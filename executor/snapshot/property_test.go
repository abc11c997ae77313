package snapshot_test

import (
	"fmt"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"everyline/digest"
	"everyline/executor/gitrepo"
	"everyline/executor/sandbox"
	"everyline/executor/sandbox/sandboxtest"
	"everyline/executor/snapshot"
)

// start starts a real sandbox on the base, with its disposable .git.
func (w *world) start(t failer, copied bool) (*sandbox.Sandbox, snapshot.Layers) {
	t.Helper()
	ctx := w.t.Context()
	workspace, err := sandbox.NewWorkspace(ctx, sandbox.WorkspaceConfig{Base: w.base.Dir(), Dir: filepath.Join(w.t.TempDir(), "w"), Copy: copied})
	is(t, err, nil)
	w.t.Cleanup(func() { is(w.t, workspace.Remove(), nil) })
	git, err := w.base.Git(ctx)
	is(t, err, nil)
	config := sandbox.Config{Workspace: workspace}
	for _, folder := range git.Objects {
		config.View.Mounts = append(config.View.Mounts, sandbox.Mount{Source: folder})
	}
	box, err := sandbox.Start(ctx, config)
	is(t, err, nil)
	w.t.Cleanup(func() { _, _ = box.Seal(ctx) })
	var edits []sandbox.Edit
	for name, content := range git.Files {
		edits = append(edits, sandbox.Edit{Op: sandbox.OpWrite, Path: name, Open: sandbox.Content(content)})
	}
	is(t, box.Lay(ctx, edits), nil)
	layers := workspace.Layers()
	if !copied && layers.Lower == "" {
		sandboxtest.Skip(w.t, "no overlays")
	}
	return box, snapshot.Layers{Lower: layers.Lower, Upper: layers.Upper}
}

func (w *world) run(t failer, box *sandbox.Sandbox, script string) string {
	t.Helper()
	result, err := box.Run(w.t.Context(), box.Shell(script))
	is(t, err, nil)
	return string(result.Stdout) + string(result.Stderr)
}

// script draws commands over few names, so that they meet. Each may fail. Links lead only to their own folder.
func script(t *rapid.T) string {
	paths := rapid.Custom(func(t *rapid.T) string {
		return strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "a.b", "x.log"}), 1, 3).Draw(t, "names"), "/")
	})
	step := rapid.Custom(func(t *rapid.T) string {
		p, q := paths.Draw(t, "p"), paths.Draw(t, "q")
		return strings.NewReplacer("P", p, "Q", q, "D", path.Dir(p), "N", path.Base(q)).Replace(rapid.SampledFrom([]string{
			"mkdir -p D; echo Q > P", "echo more >> P", "rm -rf P", "rm -rf P; mkdir -p P; echo Q > P/N", "rm -rf P; echo Q > P",
			"rm -rf P; mkdir -p D; mv -T Q P", "mv -T P aside && mv -T aside P", "chmod +x P", "chmod u-x P/a.b", "touch -c P",
			"rm -rf P; ln -s N P", "test -f P && touch -r P stamp && printf X 1<> P && touch -r stamp P; rm -f stamp", "cp -aT Q P",
		}).Draw(t, "command"))
	})
	return "set +e; exec 2> /dev/null\n" + strings.Join(rapid.SliceOfN(step, 3, 12).Draw(t, "steps"), "\n") + "\ntrue"
}

func propertyWorld(t *testing.T) *world {
	t.Helper()
	return newWorld(t, files{
		".gitignore": "*.log\n", "a/a/a": "1\n", "a/a/a.b": "2\n", "a/b": "3\n", "a/x.log": "4\n", "a.b": "5\n", "b/a.b": "6\n", "b/b/b": "7\n",
	}, "chmod +x b/a.b; ln -s a.b b/a")
}

// byGit returns the tree that git makes of a folder, reading every file.
func (w *world) byGit(dir string) digest.ObjectID {
	w.repo.Git("read-tree", string(w.base.Commit()))
	w.repo.Git("--work-tree="+dir, "add", "--all")
	return digest.ObjectID(w.repo.Git("write-tree"))
}

func TestOverlayAndCopyAgreeWithGit(t *testing.T) {
	t.Parallel()
	sandboxtest.Require(t)
	w := propertyWorld(t)
	rapid.Check(t, func(t *rapid.T) {
		box, layers := w.start(t, false)
		// git reads the overlay as commands see it, with no index to go by.
		tree := w.run(t, box, script(t)+"; git read-tree --empty; git read-tree HEAD; git add --all; git write-tree; cp -a . ~/copy")
		live := w.capture(layers)
		_, err := box.Seal(w.t.Context())
		is(t, err, nil)
		equal(t, "the tree", string(live.Candidate.Target())+"\n", tree)
		equal(t, "after sealing", w.capture(layers), live)
		equal(t, "a copy", w.capture(snapshot.Layers{Upper: filepath.Join(layers.Upper, "../home/copy")}).Candidate, live.Candidate)
	})
}

func TestWrittenAndAppliedTreesAgreeWithGit(t *testing.T) {
	t.Parallel()
	w := propertyWorld(t)
	rapid.Check(t, func(t *rapid.T) {
		layers := w.copyOf(script(t))
		c := w.capture(layers).Candidate
		equal(t, "the target", c.Target(), w.byGit(layers.Upper))
		rng, err := w.base.Write(c, gitrepo.Authorship{})
		is(t, err, nil)
		written, err := w.base.Repo().Tree(rng.Head).List(w.t.Context())
		is(t, err, nil)
		equal(t, "the written tree", written.ID(), c.Target())

		w.repo.Git("reset", "--quiet", "--hard")
		w.repo.Git("clean", "-dffxq")
		is(t, w.cache.Apply(w.t.Context(), w.checkout, c), nil)
		equal(t, "the applied tree", w.byGit(w.repo.Dir), c.Target())
	})
}

func TestIgnoreRulesAgreeWithGit(t *testing.T) {
	t.Parallel()
	w := newWorld(t, files{"a/keep": ""})
	layers := w.copyOf(`for d in . a b a/a a/b b/a a/a/b a/b/a; do mkdir -p $d; (cd $d; touch c c.go 1.o '#c' 'c '); done`)
	piece := rapid.SampledFrom([]string{"a", "b", "c", "*", "**", "*.go", "[!a]", "?.o", "[[:digit:]]*", "?**", `\#c`, `c\ `, "[a-]"})
	line := rapid.Custom(func(t *rapid.T) string {
		return rapid.SampledFrom([]string{"", "", "/", "!", "!/"}).Draw(t, "start") + strings.Join(rapid.SliceOfN(piece, 1, 3).Draw(t, "pieces"), "/") +
			rapid.SampledFrom([]string{"", "", "/", " ", "\r"}).Draw(t, "end")
	})
	text := rapid.Map(rapid.SliceOfN(line, 1, 5), func(lines []string) string { return strings.Join(lines, "\n") + "\n" })
	rapid.Check(t, func(t *rapid.T) {
		ignores := files{".gitignore": text.Draw(t, "top"), "a/.gitignore": text.Draw(t, "below")}
		w.repo.Git("read-tree", "HEAD")
		w.repo.Write(ignores)
		w.repo.Git("add", "--all", "--force")
		commit := w.repo.Commit(nil)
		shell(t, w.repo.Dir, fmt.Sprintf("cp .gitignore '%s'; cp a/.gitignore '%[1]s/a'", layers.Upper))
		var err error
		w.rules, err = snapshot.LoadRules(w.t.Context(), &w.checkout.Repo, commit)
		is(t, err, nil)
		w.base = w.open(commit)
		equal(t, "the tree", w.capture(layers).Candidate.Target(), w.byGit(layers.Upper))
	})
}

func TestGitWorksInTheSandbox(t *testing.T) {
	t.Parallel()
	sandboxtest.Require(t)
	origin := newWorld(t, files{"a": "one\r\n", "dir/b": "b\n", ".gitattributes": "a -text\n*.txt text\n"}, "ln -s a link").repo
	origin.Commit(files{"c": "c\n"})
	repo := origin.Clone("--depth=1")
	repo.Write(files{"mine": "unfinished\n"})
	w := worldAt(t, repo, digest.ObjectID(repo.Git("rev-parse", "HEAD")))
	var err error
	w.base, err = w.cache.OpenUncommitted(t.Context(), w.checkout, w.base.Commit())
	is(t, err, nil)
	defer w.base.Close()
	for _, copied := range []bool{false, true} {
		box, layers := w.start(t, copied)
		equal(t, "at the start", w.run(t, box, "git status --short; git log --format=%s; git remote"), "uncommitted work\nchange\n")
		equal(t, "after an edit", w.run(t, box, "echo d > c; rm dir/b; git status --short; git diff -U0 c | tail -2; git commit -qam x"), " M c\n D dir/b\n-c\n+d\n")
		changed(t, w.capture(layers).Candidate, "modified c", "deleted dir/b")
	}
}
