package coding

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"everyline/agents"
	"everyline/digest"
	"everyline/executor"
	"everyline/executor/sandbox"
	"everyline/executor/snapshot"
)

const (
	defaultTimeout = 300 // seconds
	mostTimeout    = 3600
	mostOutput     = 12_000
	mostEdited     = 16 << 20
)

func (r *run) tools() []agents.Tool {
	return agents.Full.Over(r.source, r.window,
		agents.NewTool("bash", r.bash), agents.NewTool("run_check", r.runCheck),
		agents.NewTool("edit", r.edit), agents.NewTool("write", r.write), agents.NewTool("revert", r.revert))
}

func (r ran) text() string {
	switch {
	case r.timedOut:
		return r.output + "\n[stopped at its time limit]"
	case r.exitCode != 0 || r.output == "":
		return strings.TrimPrefix(fmt.Sprintf("%s\n[exit status %d]", r.output, r.exitCode), "\n")
	}
	return r.output
}

type commandArguments struct {
	Command string `json:"command"`
	Timeout int    `json:"timeout_seconds"`
}

func (r *run) command(ctx context.Context, prelude string, a commandArguments) (ran, error) {
	r.doing = a.Command
	timeout := time.Duration(min(cmp.Or(a.Timeout, defaultTimeout), mostTimeout)) * time.Second
	result, err := r.shell(ctx, prelude+a.Command, timeout, min(r.window.PageChars, mostOutput))
	if err != nil && r.box.Err() == nil && ctx.Err() == nil {
		return result, err // the command could not be started, as when it is too long
	}
	return result, agents.Fatal(cmp.Or(err, r.look(ctx)))
}

func (r *run) bash(ctx context.Context, a commandArguments) (string, error) {
	result, err := r.command(ctx, "", a)
	return result.text(), err
}

func (r *run) runCheck(ctx context.Context, a commandArguments) (string, error) {
	r.doing = "a background process"
	if err := r.look(ctx); err != nil {
		return "", agents.Fatal(err)
	}
	on := r.now.Candidate
	result, err := r.command(ctx, sandbox.Strict, a)
	if err != nil {
		return "", err
	}
	r.turn.Checks = append(r.turn.Checks, r.record(strings.TrimSpace(a.Command), result, on))
	switch {
	case r.now.Candidate.Target() != on.Target():
		return result.text() + "\n[It changed files that would be delivered, so its result is stale. See diff_digest.]", nil
	case result.passed():
		return result.text() + "\n[passed]", nil
	}
	return result.text(), nil
}

// inside returns a path from the workspace's root.
func inside(written string) (digest.Path, error) {
	p := path.Clean(strings.TrimPrefix(string(digest.ParsePath(written)), sandbox.Root+"/"))
	if path.IsAbs(p) || p == ".." || strings.HasPrefix(p, "../") {
		return "", errors.New("that path is outside the workspace")
	}
	return digest.Path(p), nil
}

// onFile runs a script of ours in the sandbox, with a path as $1. Links are thus followed there, never on the host.
func (r *run) onFile(ctx context.Context, script, written, input string) (string, error) {
	p, err := inside(written)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, time.Minute, errors.New("that is not an ordinary file"))
	defer cancel()
	result, err := r.box.Run(ctx, executor.Command{Argv: []string{"sh", "-c", script, "sh", "./" + string(p)}, Env: r.box.Env(), Stdin: strings.NewReader(input), Limit: mostEdited})
	switch {
	case r.box.Err() != nil:
		return "", agents.Fatal(r.explain(r.box.Err()))
	case err != nil:
		return "", err
	case result.Truncated:
		return "", errors.New("the file is too large for this tool")
	case result.ExitCode != 0:
		return "", errors.New(digest.Visible(strings.TrimSpace(string(result.Stderr))))
	}
	return string(result.Stdout), nil
}

type writeArguments struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

func (r *run) write(ctx context.Context, a writeArguments) (string, error) {
	return r.put(ctx, "write", a)
}

func (r *run) put(ctx context.Context, tool string, a writeArguments) (string, error) {
	r.doing = tool + " " + a.Path
	if _, err := r.onFile(ctx, `mkdir -p "${1%/*}" && cat > "$1"`, a.Path, a.Content); err != nil {
		return "", err
	}
	if err := r.look(ctx); err != nil {
		return "", agents.Fatal(err)
	}
	p, _ := inside(a.Path)
	for _, left := range r.now.Excluded {
		if p == left.Path || strings.HasPrefix(string(p), string(left.Path)+"/") {
			return "Done, but it will be left out of the change: " + left.Reason.Explain() + ".", nil
		}
	}
	return "Done.", nil
}

type editArguments struct {
	Path string `json:"path"`
	Old  string `json:"old"`
	New  string `json:"new"`
	All  bool   `json:"all"`
}

func (r *run) edit(ctx context.Context, a editArguments) (string, error) {
	content, err := r.onFile(ctx, `cat "$1"`, a.Path, "")
	if err != nil {
		return "", err
	}
	// The model is not shown line ends, so a file keeps those that it has.
	if crlf := strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n"); 2*strings.Count(content, "\r\n") > strings.Count(content, "\n") && strings.Contains(content, crlf.Replace(a.Old)) {
		a.Old, a.New = crlf.Replace(a.Old), crlf.Replace(a.New)
	}
	switch n := strings.Count(content, a.Old); {
	case n == 0:
		return "", errors.New("the old text is not in the file; read it again, and mind the white space")
	case n > 1 && !a.All:
		return "", fmt.Errorf("the old text is there %d times; give more of its surroundings, or set all", n)
	}
	return r.put(ctx, "edit", writeArguments{a.Path, strings.ReplaceAll(content, a.Old, a.New)})
}

type revertArguments struct {
	Path string `json:"path"`
}

func (r *run) revert(ctx context.Context, a revertArguments) (string, error) {
	p, err := inside(a.Path)
	if r.doing = "a background process"; err == nil {
		err = agents.Fatal(r.look(ctx))
	}
	if err != nil {
		return "", err
	}
	var undone []snapshot.Change
	for _, change := range r.now.Candidate.Changes() {
		if p == "." || change.Path == p || strings.HasPrefix(string(change.Path), string(p)+"/") {
			undone = append(undone, change)
		}
	}
	if len(undone) == 0 {
		return "", errors.New("nothing has changed there")
	}
	// What is about to be lost is worth a checkpoint.
	if err := r.save(ctx, r.now.Candidate, "before reverting "+p.String()); err != nil {
		return "", agents.Fatal(err)
	}
	edits, err := r.edits(undone, digest.Old)
	if r.doing = "revert " + a.Path; err == nil {
		err = r.box.Lay(ctx, edits)
	}
	return "Reverted " + digest.Count(len(undone), "file") + ".", agents.Fatal(cmp.Or(r.explain(err), r.look(ctx)))
}
