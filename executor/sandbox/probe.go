package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// UnavailableError says that this machine cannot run a sandbox. Cause and Remedy are whole sentences, fit to post.
type UnavailableError struct {
	Cause  string
	Remedy string
	Detail string // what bubblewrap or the kernel said, for the log: it may name paths of the host
}

func (e *UnavailableError) Error() string {
	if e.Detail == "" {
		return e.Cause + " " + e.Remedy
	}
	return fmt.Sprintf("%s %s (%s)", e.Cause, e.Remedy, e.Detail)
}

// Probe starts a sandbox and runs a command in it. If this machine cannot, the error is an *UnavailableError.
func Probe(ctx context.Context) error {
	return inEmptySandbox(ctx, "", View{}, func(s *Sandbox) error {
		result, err := s.Run(ctx, s.Shell(": > probe"))
		if ctx.Err() == nil && (err != nil || result.ExitCode != 0) {
			return diagnose(fmt.Sprint(result.ExitCode, " ", string(result.Stderr), err), os.DirFS("/"))
		}
		return err
	})
}

// inEmptySandbox calls use with a sandbox that has an empty workspace in parent, or else in the temporary folder.
func inEmptySandbox(ctx context.Context, parent string, view View, use func(*Sandbox) error) (err error) {
	dir, err := os.MkdirTemp(parent, "everyline-sandbox-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, removeTree(dir)) }()
	base := filepath.Join(dir, "base")
	if err := os.Mkdir(base, 0o755); err != nil {
		return err
	}
	w, err := NewWorkspace(ctx, WorkspaceConfig{Base: base, Dir: filepath.Join(dir, "private"), Copy: true})
	if err != nil {
		return err
	}
	return inSandbox(ctx, Config{Workspace: w, View: view}, use)
}

// inSandbox starts a sandbox, calls use, and seals it.
func inSandbox(ctx context.Context, c Config, use func(*Sandbox) error) error {
	s, err := Start(ctx, c)
	if err != nil {
		return err
	}
	err = use(s)
	_, sealErr := s.Seal(ctx)
	return errors.Join(err, sealErr)
}

const containerOptions = "`--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined`"

// diagnose explains a failed start from what was said, and from the settings of the machine whose root is given.
func diagnose(said string, machine fs.FS) *UnavailableError {
	says := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(strings.ToLower(said), word) })
	}
	set := func(name, value string) bool {
		text, err := fs.ReadFile(machine, "proc/sys/"+name)
		return err == nil && strings.TrimSpace(string(text)) == value
	}
	contained := slices.ContainsFunc([]string{".dockerenv", "run/.containerenv", "run/secrets/kubernetes.io"}, func(name string) bool {
		_, err := fs.Stat(machine, name)
		return err == nil
	})
	refused := says("permission", "not permitted", "rtm_newaddr", "namespace", "no space left")
	restricted := set("kernel/apparmor_restrict_unprivileged_userns", "1")

	e := &UnavailableError{Detail: strings.TrimSpace(said)}
	switch {
	case says("unknown option"):
		e.Cause, e.Remedy = "This machine's bubblewrap is too old.", "Install bubblewrap 0.8 or later."
	case says("setuid mode", "when setuid"):
		e.Cause = "This machine's bubblewrap is installed setuid, and so cannot confine commands enough."
		e.Remedy = "Allow unprivileged user namespaces, and install a bubblewrap that is not setuid."
	case refused && (set("user/max_user_namespaces", "0") || set("kernel/unprivileged_userns_clone", "0")):
		e.Cause = "User namespaces are switched off on this machine."
		e.Remedy = "Its administrator can set the sysctl `user.max_user_namespaces` above 0 and, where it exists, " +
			"`kernel.unprivileged_userns_clone` to 1."
	case restricted && says("uid map", "rtm_newaddr"), restricted && refused && !contained:
		e.Cause = "AppArmor restricts user namespaces on this machine, as Ubuntu does from 24.04 on."
		e.Remedy = "Its administrator can add an AppArmor profile that allows `userns` for bwrap, or run " +
			"`sysctl -w kernel.apparmor_restrict_unprivileged_userns=0`."
	case refused && contained:
		e.Cause = "The container that everyline runs in forbids the namespaces and mounts that bubblewrap needs."
		e.Remedy = "Start the container with " + containerOptions + "."
	case refused:
		e.Cause = "This machine refuses the namespaces or mounts that bubblewrap needs."
		e.Remedy = "Allow unprivileged user namespaces. In a container, that takes " + containerOptions +
			"; under systemd, a unit without `RestrictNamespaces`."
	default:
		e.Cause = "bubblewrap could not start the sandbox."
		e.Remedy = "Coding needs Linux 5.14 and bubblewrap 0.8, or later ones. everyline's log has bubblewrap's message."
	}
	return e
}
