// Package gitrepo reads pinned commits with the git program, always through an Executor, and writes and pushes new
// ones with go-git.
//
// Diffs and searches run in a bare repository of our own, with no outside configuration, attributes, hooks or
// drivers, so that nothing in a change, and nothing in the user's settings, alters how it is measured. On a server
// that repository is a Mirror. For a user's Checkout it is a temporary one that borrows their objects. New
// commits go into a Scratch repository, which borrows from either and is removed after use.
//
// A git failure is always an error, never an empty answer, and a change past a limit is a *digest.Refusal, never a
// smaller change. Tokens reach git through its environment only.
package gitrepo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"everyline/executor"
)

// Error is a git command that exited with a failure.
type Error struct {
	Command  string
	ExitCode int
	Crashed  bool
	Stderr   string
}

func (e *Error) Error() string {
	return fmt.Sprintf("git %s: %s", e.Command, cmp.Or(e.Stderr, fmt.Sprintf("exit status %d", e.ExitCode)))
}

// ErrCut marks output that was longer than the executor keeps. What arrived is not a smaller answer.
var ErrCut = errors.New("git's output was cut at the size limit")

// saidNo reports whether git exited with status 1, its plain "no" to a question.
func saidNo(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.ExitCode == 1
}

// git runs commands in one repository.
type git struct {
	exec   executor.Executor
	dir    string
	env    []string
	config []string // NAME=value, over any other configuration
	memory uint64   // the most that it may allocate, if positive
	strict bool     // a complaint is a failure, for a command that carries on past what it cannot read
}

func (g git) with(env ...string) git {
	g.env = slices.Concat(g.env, env)
	return g
}

func (g git) run(ctx context.Context, c executor.Command, args ...string) ([]byte, error) {
	c.Argv, c.Dir, c.Env, c.Memory = []string{"git"}, g.dir, g.env, g.memory
	for _, setting := range g.config {
		c.Argv = append(c.Argv, "-c", setting)
	}
	c.Argv = append(c.Argv, args...)
	result, err := g.exec.Run(ctx, c)
	switch {
	case err != nil:
		return nil, err
	case result.Truncated:
		return result.Stdout, ErrCut
	case result.ExitCode != 0, g.strict && len(result.Stderr) > 0:
		return result.Stdout, &Error{Command: args[0], ExitCode: result.ExitCode, Crashed: result.Crashed, Stderr: strings.TrimSpace(string(result.Stderr))}
	}
	return result.Stdout, nil
}

// text returns a command's output without its last line feed.
func (g git) text(ctx context.Context, args ...string) (string, error) {
	out, err := g.run(ctx, executor.Command{}, args...)
	return strings.TrimSuffix(string(out), "\n"), err
}

// stream hands a command's output to read as it comes.
func (g git) stream(ctx context.Context, stdin io.Reader, read func(io.Reader) error, args ...string) error {
	out, in := io.Pipe()
	done := make(chan error, 1)
	go func() {
		_, err := g.run(ctx, executor.Command{Stdin: stdin, Stdout: in}, args...)
		in.CloseWithError(err)
		done <- err
	}()
	err := read(out)
	out.Close()
	if exit := <-done; err == nil {
		return exit
	}
	return err
}

// reachVariables are all that a repository of our own takes from the process's environment: how to find git and
// how to reach the network.
var reachVariables = []string{
	"PATH", "GIT_EXEC_PATH", "TMPDIR", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY",
	"SSL_CERT_FILE", "SSL_CERT_DIR", "GIT_SSL_CAINFO", "GIT_SSL_CAPATH",
}

func ownGit(exec executor.Executor, dir string, environ []string) git {
	env := slices.DeleteFunc(slices.Clone(environ), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !slices.Contains(reachVariables, strings.ToUpper(name))
	})
	return git{exec: exec, dir: dir, env: append(env,
		"GIT_DIR="+dir, "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1",
		"GIT_NO_REPLACE_OBJECTS=1", "GIT_TERMINAL_PROMPT=0", "LC_ALL=C")}
}

// ownAttributes outranks every other source of attributes. It clears the one that can hide a change, then names
// git's built-in patterns for finding the declaration that encloses a hunk.
const ownAttributes = `* !diff
*.go diff=golang
*.py diff=python
*.rs diff=rust
*.rb diff=ruby
*.java diff=java
*.kt diff=kotlin
*.cs diff=csharp
*.php diff=php
*.[ch] diff=cpp
*.[ch]pp diff=cpp
*.cc diff=cpp
*.ex diff=elixir
*.exs diff=elixir
*.pl diff=perl
*.sh diff=bash
*.css diff=css
*.md diff=markdown
`

const ownConfig = `[core]
	repositoryformatversion = 1
	bare = true
	fsync = committed
[extensions]
	objectformat = %s
[gc]
	autoDetach = false
[http]
	lowSpeedLimit = 1
	lowSpeedTime = 300
`

// create lays out an empty bare repository in dir. Its HEAD names a branch that never exists, so that no version
// of git finds attributes or submodule settings there. Only dir itself is private: a sandbox that runs as another user
// is shown the objects.
func create(dir, objectFormat string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	for _, folder := range []string{"objects/info", "refs", "info"} {
		if err := os.MkdirAll(filepath.Join(dir, folder), 0o755); err != nil {
			return err
		}
	}
	return errors.Join(
		os.WriteFile(filepath.Join(dir, "HEAD"), []byte("ref: refs/heads/unborn\n"), 0o600),
		os.WriteFile(filepath.Join(dir, "config"), fmt.Appendf(nil, ownConfig, objectFormat), 0o600),
		os.WriteFile(filepath.Join(dir, "info/attributes"), []byte(ownAttributes), 0o600),
	)
}
