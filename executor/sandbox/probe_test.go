package sandbox_test

import (
	"errors"
	"strings"
	"testing"
	"testing/fstest"

	"everyline/executor/sandbox"
	"everyline/executor/sandbox/sandboxtest"
)

func TestProbeWithoutBubblewrap(t *testing.T) {
	sandboxtest.Require(t)
	t.Setenv("PATH", t.TempDir())
	err := sandbox.Probe(t.Context())
	if refusal, ok := errors.AsType[*sandbox.UnavailableError](err); !ok || !strings.Contains(refusal.Remedy, "apt-get install bubblewrap") {
		t.Error(err)
	}
}

func TestProbePassesOnWhatBubblewrapSaid(t *testing.T) {
	sandboxtest.Require(t)
	t.Setenv("PATH", folder(t, map[string]string{"bwrap": "#!/bin/sh\necho 'bwrap: Unknown option --disable-userns' >&2; exit 1"}))
	err := sandbox.Probe(t.Context())
	if refusal, ok := errors.AsType[*sandbox.UnavailableError](err); !ok || !strings.Contains(refusal.Cause, "too old") {
		t.Error(err)
	}
}

func TestEachObstacleHasItsRemedy(t *testing.T) {
	const denied = "bwrap: No permissions to create new namespace"
	on, off := &fstest.MapFile{Data: []byte("1\n")}, &fstest.MapFile{Data: []byte("0\n")}
	ubuntu := fstest.MapFS{"proc/sys/kernel/apparmor_restrict_unprivileged_userns": on}
	for _, c := range []struct {
		said    string
		machine fstest.MapFS
		remedy  string
	}{
		{"bwrap: setting up uid map: Permission denied", ubuntu, "AppArmor profile"},
		{"bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted", ubuntu, "AppArmor profile"},
		{denied, fstest.MapFS{".dockerenv": on, "proc/sys/kernel/apparmor_restrict_unprivileged_userns": on}, "Start the container"},
		{"bwrap: Can't mount proc on /newroot/proc: Operation not permitted", fstest.MapFS{".dockerenv": on}, "systempaths=unconfined"},
		{"fork/exec /proc/self/exe: no space left on device", fstest.MapFS{"proc/sys/user/max_user_namespaces": off}, "max_user_namespaces"},
		{denied, fstest.MapFS{"proc/sys/kernel/unprivileged_userns_clone": off}, "unprivileged_userns_clone"},
		{denied, nil, "Allow unprivileged user namespaces"},
		{"bwrap: Can't find source path /srv/data", ubuntu, "Linux 5.14"},
	} {
		got := sandbox.Diagnose(c.said, c.machine)
		if !strings.Contains(got.Remedy, c.remedy) || got.Detail != c.said || strings.Contains(got.Cause+got.Remedy, c.said) {
			t.Errorf("%s: %+v", c.said, got)
		}
	}
}
