package sandbox_test

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"everyline/executor"
	"everyline/executor/sandbox"
	"everyline/executor/sandbox/sandboxtest"
)

func TestItSeesNothingElseOfTheHost(t *testing.T) {
	bothForms(t, func(t *testing.T, copied bool) {
		outside := folder(t, map[string]string{"canary": "canary"})
		t.Setenv("SANDBOX_TEST_SECRET", "canary")
		leaked, err := syscall.Open(filepath.Join(outside, "canary"), syscall.O_RDONLY, 0) // stays open across exec
		must(t, err)
		defer syscall.Close(leaked)
		s := start(t, sandbox.Config{Workspace: workspace(t, sandbox.WorkspaceConfig{Copy: copied})})

		fails(t, s, "cat "+outside+"/canary")
		fails(t, s, "env | grep canary")
		fails(t, s, "ls -l /proc/self/fd | grep canary")
		fails(t, s, "ls /proc/1/fd/3/ || cat /proc/1/environ")
		prints(t, s, "ls -d /etc/{shadow,gitconfig,npmrc,pip.conf,resolv.conf,ssl/private} /run /var /sys 2>/dev/null || true", "")
		prints(t, s, "id -un; hostname; echo ~; ls -A ~", "sandbox\nsandbox\n"+sandbox.Home)
		prints(t, s, "grep -E '^Cap' /proc/self/status | cut -f2 | sort -u", "0000000000000000")
		prints(t, s, "grep -E '^(NoNewPrivs|Seccomp):' /proc/self/status | cut -f2", "1\n2")
		prints(t, s, "for dir in / /usr /etc /dev /sandbox /tmp /dev/shm ~ .; do test ! -w $dir || echo $dir; done",
			"/tmp\n/dev/shm\n"+sandbox.Home+"\n.")
	})
}

func TestItsNetworkIsItsOwnLoopback(t *testing.T) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	_, port, err := net.SplitHostPort(listener.Addr().String())
	must(t, err)
	s := start(t, sandbox.Config{})
	fails(t, s, "echo hello >/dev/tcp/127.0.0.1/"+port)
	prints(t, s, "tail -n +2 /proc/net/route; getent hosts localhost >/dev/null", "")
}

func TestItHasNoPowerOverRootsFiles(t *testing.T) {
	tool := folder(t, map[string]string{"open": "open", "closed": "closed", "private/.npmrc": "closed"})
	must(t, os.Chmod(filepath.Join(tool, "closed"), 0o640))
	must(t, os.Chmod(filepath.Join(tool, "private"), 0o700))
	w := workspace(t, sandbox.WorkspaceConfig{})
	s := start(t, sandbox.Config{Workspace: w, View: sandbox.View{Toolchains: []string{tool}, Hide: []string{tool + "/private/.npmrc"}}})
	prints(t, s, "touch made; cat "+tool+"/open", "open")
	fails(t, s, "chmod 777 "+tool+"/open")
	fails(t, s, "grep closed "+tool+"/private/.npmrc")
	if os.Geteuid() == 0 {
		fails(t, s, "cat "+tool+"/closed")
	}
	var made syscall.Stat_t
	must(t, syscall.Lstat(filepath.Join(w.Layers().Upper, "made"), &made))
	if made.Uid == 0 || made.Gid == 0 {
		t.Errorf("commands run as %d:%d on the host", made.Uid, made.Gid)
	}
}

func TestToolchainsInTheHomeFolderWorkWithoutTheRestOfIt(t *testing.T) {
	script := func(text string) string { return "#!/bin/sh\n" + text + "\n" }
	home := folder(t, map[string]string{
		".pyenv/shims/snake":                              script(`cat "$PYENV_ROOT/versions/3/name"`),
		".pyenv/versions/3/name":                          "snake\n",
		".nvm/versions/node/v20/bin/knot":                 "-> ../lib/node_modules/knot",
		".nvm/versions/node/v20/lib/node_modules/knot":    script("echo knot"),
		".cargo/bin/rustup":                               script(`cat "$RUSTUP_HOME/toolchains/name"`),
		".rustup/toolchains/name":                         "crab\n",
		".pyenv/versions/3/pip.conf":                      "canary",
		".nvm/versions/node/v20/etc/npmrc":                "canary",
		".nvm/.npmrc":                                     "canary",
		".cargo/credentials.toml":                         "canary",
		".ssh/id_ed25519":                                 "canary",
		"bin/deploy":                                      script("echo canary"),
		".local/bin/deploy":                               script("echo canary"),
		".local/lib/python3.12/site-packages/marker.text": "canary",
		"project/notes":                                   "canary",
	})
	path := os.Getenv("PATH")
	for dir := range strings.FieldsSeq(". project bin .local/bin .cargo/bin .nvm/versions/node/v20/bin .pyenv/shims absent/bin") {
		path = filepath.Join(home, dir) + ":" + path
	}
	t.Setenv("HOME", home)
	t.Setenv("RUSTUP_HOME", "")
	t.Setenv("PATH", path+":.:")
	s := start(t, sandbox.Config{})
	prints(t, s, "snake; knot; rustup; grep -rl canary "+home+" || true", "snake\nknot\ncrab")
	fails(t, s, "touch "+home+"/.pyenv/shims/new")
}

func TestHiddenFoldersAndFurtherMounts(t *testing.T) {
	tool := folder(t, map[string]string{"bin/tool": "#!/bin/sh\necho tool", "data/ledger": "canary", "data/objects/pack": "pack", "key": "canary"})
	alias := filepath.Join(folder(t, map[string]string{"tool": "-> " + tool}), "tool")
	s := start(t, sandbox.Config{View: sandbox.View{
		Toolchains: []string{alias},
		Hide:       []string{tool + "/data", alias + "/key", tool + "/absent", ""},
		Mounts:     []sandbox.Mount{{Source: tool + "/data/objects", Target: "/git/objects"}},
	}})
	prints(t, s, "tool; cat /git/objects/pack; grep -rl canary "+alias+"/ || true", "tool\npack")
	fails(t, s, "touch /git/objects/new")
	fails(t, s, "touch "+alias+"/data/new")
}

func TestAViewThatCannotBeHonouredIsRefused(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	w := workspace(t, sandbox.WorkspaceConfig{Copy: true})
	for _, view := range []sandbox.View{
		{Toolchains: []string{"/"}},
		{Toolchains: []string{home}},
		{Toolchains: []string{filepath.Dir(home)}},
		{Toolchains: []string{"relative"}},
		{Toolchains: []string{home + "/absent"}},
		{Mounts: []sandbox.Mount{{Source: home + "/absent"}}},
		{Mounts: []sandbox.Mount{{Target: "/empty"}}},
		{Mounts: []sandbox.Mount{{Source: home, Target: sandbox.Root + "/.git/objects"}}},
		{Mounts: []sandbox.Mount{{Source: home, Target: "/other/.." + sandbox.Home}}},
	} {
		s, err := sandbox.Start(t.Context(), sandbox.Config{Workspace: w, View: view})
		if err == nil {
			seal(t, s)
		}
		if _, blamesMachine := errors.AsType[*sandbox.UnavailableError](err); err == nil || blamesMachine {
			t.Errorf("%+v: %v", view, err)
		}
	}
}

// The Go runtime reserves far more address space than the limit on memory allows in use.
func TestTheGoOnOurPathRuns(t *testing.T) {
	want, err := exec.Command("go", "env", "GOVERSION").Output()
	if err != nil {
		sandboxtest.Skip(t, fmt.Sprint("no go: ", err))
	}
	s := start(t, sandbox.Config{Limits: sandbox.Limits{Memory: 64 << 20}})
	if r, err := s.Run(t.Context(), executor.Command{Argv: []string{"go", "env", "GOVERSION"}, Env: s.Env()}); err != nil || string(r.Stdout) != string(want) {
		t.Errorf("%q, %q, %v", r.Stdout, r.Stderr, err)
	}
}
