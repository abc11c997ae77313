package sandbox_test

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/sys/unix"

	"everyline/executor/sandbox"
	"everyline/executor/sandbox/sandboxtest"
)

const listing = `find . -mindepth 1 -printf '%P %y %m %l\n' | sed 's/ $//' | sort`

func TestWorkspacesShareABaseAndNeverWriteIt(t *testing.T) {
	bothForms(t, func(t *testing.T, copied bool) {
		base := filepath.Join(folder(t, map[string]string{"a,b:c/dir/file": "old", "a,b:c/run": "#!/bin/sh", "a,b:c/link": "-> /absent"}), "a,b:c")
		open := func() *sandbox.Sandbox {
			return start(t, sandbox.Config{Workspace: workspace(t, sandbox.WorkspaceConfig{Base: base, Dir: t.TempDir() + "/d,e:f", Copy: copied})})
		}
		first, second := open(), open()
		prints(t, first, "echo new >>dir/file; mv dir moved; rm link; chmod -x run; cat moved/file", "oldnew")
		prints(t, second, listing+"; cat dir/file", "dir d 755\ndir/file f 644\nlink l 777 /absent\nrun f 755\nold")
		if got := names(t, base); got != "dir/file link run" {
			t.Errorf("the base holds %s", got)
		}
	})
}

func TestTheUpperFolderIsAsLayersSays(t *testing.T) {
	base := folder(t, map[string]string{"same": "", "gone": "", "mode": "content", "replaced/old": "", "from/file": "moved"})
	w := workspace(t, sandbox.WorkspaceConfig{Base: base})
	s := start(t, sandbox.Config{Workspace: w})
	sh(t, s, "cat same; rm gone; chmod +x mode; rm -r replaced; mkdir replaced; mv from to")
	seal(t, s)
	upper := w.Layers().Upper
	if got := names(t, upper); got != "from gone mode to/file" {
		t.Errorf("it holds %s", got)
	}
	if info, err := os.Lstat(upper + "/gone"); err != nil || info.Mode()&fs.ModeCharDevice == 0 {
		t.Errorf("the deletion: %v, %v", info, err)
	}
	if text, err := os.ReadFile(upper + "/mode"); string(text) != "content" {
		t.Errorf("after chmod: %q, %v", text, err)
	}
	value := make([]byte, 1)
	if _, err := unix.Getxattr(upper+"/replaced", "user.overlay.opaque", value); string(value) != "y" {
		t.Errorf("the replaced folder: %q, %v", value, err)
	}
}

func TestWhateverCommandsLeaveCanBeReadAndRemoved(t *testing.T) {
	bothForms(t, func(t *testing.T, copied bool) {
		dir, outside := t.TempDir(), folder(t, map[string]string{"file": ""})
		must(t, os.Chmod(outside+"/file", 0))
		w := workspace(t, sandbox.WorkspaceConfig{Dir: dir, Copy: copied})
		s := start(t, sandbox.Config{Workspace: w})
		sh(t, s, "for top in . ~ /tmp; do mkdir -p $top/a/b; echo text >$top/a/b/c; ln -s "+outside+"/file $top/a/link; mkfifo $top/a/pipe; "+
			"chmod 0 $top/a/b/c $top/a/b $top/a; done; (for i in {1..30}; do mkdir $(printf %0200d 0); cd 0*; done; mkdir z; chmod 0 z); chmod 0 . ~")
		seal(t, s)
		if text, err := os.ReadFile(w.Layers().Upper + "/a/b/c"); string(text) != "text\n" {
			t.Errorf("%q, %v", text, err)
		}
		must(t, w.Remove())
		if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("the private folder: %v", err)
		}
		if info, err := os.Stat(outside + "/file"); err != nil || info.Mode() != 0 {
			t.Errorf("a link was followed: %v, %v", info, err)
		}
	})
}

func TestAWorkspaceNeedsABaseAndAFolderOfItsOwn(t *testing.T) {
	sandboxtest.Require(t)
	base, taken := folder(t, map[string]string{"file": ""}), folder(t, map[string]string{"theirs": ""})
	for _, c := range []sandbox.WorkspaceConfig{
		{Dir: t.TempDir()}, {Base: base}, {Base: base + "/absent", Dir: t.TempDir()}, {Base: base + "/file", Dir: t.TempDir()},
		{Base: base, Dir: taken}, {Base: base, Dir: base + "/inside"},
	} {
		if _, err := sandbox.NewWorkspace(t.Context(), c); err == nil {
			t.Errorf("%+v was accepted", c)
		}
	}
	if names(t, taken) != "theirs" {
		t.Error("a folder in use was emptied")
	}
}

func TestLayIsExactAndFollowsNoLink(t *testing.T) {
	bothForms(t, func(t *testing.T, copied bool) {
		base := folder(t, map[string]string{
			"was-dir/x": "", "was-file": "", "via": "-> real", "also": "-> real", "real/keep": "kept", "link": "-> real/keep", "only/deep/one": "", "script": "",
		})
		w, large := workspace(t, sandbox.WorkspaceConfig{Base: base, Copy: copied}), strings.Repeat("\x00\xff", 1<<20+1)
		must(t, w.Lay(t.Context(), []sandbox.Edit{
			{Op: sandbox.OpWrite, Path: "was-dir", Open: sandbox.Content([]byte(large)), Executable: true},
			{Op: sandbox.OpWrite, Path: "was-file/-\xff *", Open: sandbox.Content(nil)},
			{Op: sandbox.OpWrite, Path: "via/keep", Open: sandbox.Content([]byte("other"))},
			{Op: sandbox.OpWrite, Path: "link", Open: sandbox.Content([]byte("other"))},
			{Op: sandbox.OpDelete, Path: "also/keep"},
			{Op: sandbox.OpDelete, Path: "only/deep/one"},
			{Op: sandbox.OpDelete, Path: "absent"},
			{Op: sandbox.OpLink, Path: "out", Target: "../../etc"},
			{Op: sandbox.OpWrite, Path: "script", Open: sandbox.Content(nil), Executable: true},
		}))
		prints(t, start(t, sandbox.Config{Workspace: w}), "export LC_ALL=C; "+listing+"; cat real/keep",
			"also l 777 real\nlink f 644\nout l 777 ../../etc\nreal d 755\nreal/keep f 644\nscript f 755\nvia d 755\nvia/keep f 644\n"+
				"was-dir f 755\nwas-file d 755\nwas-file/-\xff * f 644\nkept")
		if text, err := os.ReadFile(w.Layers().Upper + "/was-dir"); string(text) != large {
			t.Errorf("%d bytes, %v", len(text), err)
		}
	})
}

func TestLayReportsWhatItCannotDo(t *testing.T) {
	s := start(t, sandbox.Config{})
	sh(t, s, "touch file; ln -s file link")
	broken := func() (io.ReadCloser, error) { return io.NopCloser(iotest.ErrReader(errors.New("lost blob"))), nil }
	more := sandbox.Edit{Op: sandbox.OpWrite, Path: "never", Open: sandbox.Content(make([]byte, 1<<20))}
	for want, edit := range map[string]sandbox.Edit{
		`"../x" is no`:   {Op: sandbox.OpDelete, Path: "../x"},
		`"/tmp" is no`:   {Op: sandbox.OpDelete, Path: "/tmp"},
		`"." is no`:      {Op: sandbox.OpDelete, Path: "."},
		`"a/../b" is no`: {Op: sandbox.OpDelete, Path: "a/../b"},
		"no content":     {Op: sandbox.OpWrite, Path: "x"},
		"lost blob":      {Op: sandbox.OpWrite, Path: "x", Open: broken},
		"no such kind":   {Path: "file"},
	} {
		if err := s.Lay(t.Context(), []sandbox.Edit{edit, more}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %s: %v", want, err)
		}
	}
	fails(t, s, "ls never")
}
