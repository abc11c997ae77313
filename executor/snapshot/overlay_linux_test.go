package snapshot_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"everyline/executor/sandbox/sandboxtest"
	"everyline/executor/snapshot"
)

// The sandbox mounts overlays without redirects or metacopy, so these upper folders are made by hand.
func TestAnOverlaysMarks(t *testing.T) {
	t.Parallel()
	namespaces := []string{"user"}
	if os.Geteuid() == 0 {
		namespaces = append(namespaces, "trusted")
	}
	for _, namespace := range namespaces {
		w := newWorld(t, files{"a/1": "1", "a/2": "2", "a/in/3": "3", "a/in/4": "4", "b/5": "5", "b/6": "6", "c/d/7": "7", "run": "run", "old": "old"})
		upper := t.TempDir()
		shell(t, upper, "mkdir -p moved/renamed b c/e escape; printf 5 > b/5; echo > moved/new; truncate -s 3 run new; chmod +x run")
		var failures []error
		for _, name := range []string{"a", "moved/2", "moved/in", "c/d", "old", "never-there"} {
			failures = append(failures, unix.Mknod(filepath.Join(upper, name), unix.S_IFCHR, 0))
		}
		for _, mark := range []string{
			"moved redirect /a", "moved/renamed redirect in", "c/e redirect d", "b opaque y", "escape redirect /../..",
			"run metacopy ", "new metacopy ", "new redirect /old",
		} {
			parts := strings.Split(mark, " ")
			failures = append(failures, unix.Setxattr(filepath.Join(upper, parts[0]), namespace+".overlay."+parts[1], []byte(parts[2]), 0))
		}
		if err := errors.Join(failures...); err != nil {
			sandboxtest.Skip(t, "no whiteouts or attributes: "+err.Error())
		}
		want := w.candidate("mv a moved; mv moved/in moved/renamed; rm moved/2 b/6; echo > moved/new; mv c/d c/e; chmod +x run; mv old new")
		got := w.capture(snapshot.Layers{Lower: w.base.Dir(), Upper: upper}).Candidate
		equal(t, namespace, got.Changes(), want.Changes())
	}
}

func TestModesThatShutOutTheOwner(t *testing.T) {
	t.Parallel()
	w := newWorld(t, files{"dir/a": "a", "dir/b": "b", "c": "c"})
	layers := w.copyOf("echo > dir/a; echo > dir/new; chmod 0 dir/a dir/b dir; chmod 100 c")
	m := w.capture(layers)
	changed(t, m.Candidate, "modified c", "modified dir/a", "added dir/new")
	excluded(t, m)
	shell(t, layers.Upper, fmt.Sprintf(`test "$(stat -c %%a dir c | xargs)" = %q; chmod 700 dir`, "0 100"))
}
