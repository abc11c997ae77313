package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
)

// parseExamples parses each line that runs the program, up to where the shell takes over, and returns their number.
func parseExamples(t *testing.T, text string) int {
	t.Helper()
	found := regexp.MustCompile(`(?m)(?:^ *(?:\w+=\S+ )*|\$\(|\| )everyline ((?:"[^"\n]*"|[^"\n|)>])+?) *(?:$| #|[|)>])`).FindAllStringSubmatch(text, -1)
	for _, example := range found {
		_, err := newParser().Parse(regexp.MustCompile(`"[^"]*"|\S+`).FindAllString(example[1], -1))
		if err != nil && !strings.Contains(err.Error(), "no such file") {
			t.Errorf("everyline %s: %v", example[1], err)
		}
	}
	return len(found)
}

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	t.Parallel()
	s := newShell(t, nil, nil)
	for _, command := range append(newParser().Model.Leaves(true), &kong.Node{}) {
		if parseExamples(t, s.run(exitDone, append(strings.Fields(command.Path()), "--help")...).stdout) == 0 {
			t.Errorf("everyline %s has no example; add one to help.go", command.Path())
		}
	}
}

func TestVersion(t *testing.T) {
	t.Parallel()
	s := newShell(t, nil, nil)
	command, flag := s.run(exitDone, "version").stdout, s.run(exitDone, "--version").stdout
	if command != flag || !regexp.MustCompile(`^everyline \S+ go\S+ \w+/\w+\n$`).MatchString(command) {
		t.Errorf("version prints %q, and --version %q", command, flag)
	}
}

func TestCompletionSuggests(t *testing.T) {
	t.Parallel()
	s := newShell(t, nil, nil)
	for typed, want := range map[string]string{
		"se":                        "serve setup",
		"comp":                      "completion",
		"runs li":                   "list",
		"completion ":               "bash fish zsh",
		"completion bash ":          "",
		"review --pr":               "--preview",
		"review 12 --json --eff":    "--effort",
		"review --effort ":          "standard thorough",
		"review --effort=t":         "thorough",
		"review --effort =":         "standard thorough",
		"review --effort = s":       "standard",
		"review --sarif ":           "",
		"review --base setup --pre": "--preview",
		"nonsense ":                 "",
	} {
		var got []string
		for line := range strings.Lines(s.run(exitDone, append([]string{"complete", "--"}, strings.Split(typed, " ")...)...).stdout) {
			got = append(got, strings.Fields(line)[0])
		}
		if slices.Sort(got); strings.Join(got, " ") != want {
			t.Errorf("%q: %q, want %q", typed, got, want)
		}
	}
}

// Each shell completes "everyline runs li" with its script. What is called everyline here replays the program's answer to those words.
func TestCompletionScriptsWorkInTheirShells(t *testing.T) {
	t.Parallel()
	for name, driver := range map[string][]string{
		"bash": {"--norc", "-c", `source ./script; COMP_WORDS=(everyline runs li) COMP_CWORD=2; _everyline; echo "${COMPREPLY[@]}"`},
		"fish": {"--no-config", "-c", `source ./script; complete -C 'everyline runs li'`},
		// Zsh completes only at a terminal.
		"zsh": {"-f", "-c", `zmodload zsh/zpty; zpty z zsh -f -i; zpty -w z 'autoload compinit; compinit -u -D; source ./script; everyline() { [[ $1 = complete ]] && command everyline "$@" || print "ran:$*:" }; print re""ady'
			zpty -r z out '*ready*'; zpty -w z $'everyline runs li\t'; zpty -r z out '*ran:runs*:*'; print -r -- ${out##*ran:runs }`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if _, err := exec.LookPath(name); err != nil && os.Getenv("EVERYLINE_TEST_NO_SKIP") == "" {
				t.Skip(name + " is not installed; `make test` installs it")
			}
			s, dir := newShell(t, nil, nil), t.TempDir()
			for file, text := range map[string]string{
				"script": s.run(exitDone, "completion", name).stdout, "answer": s.run(exitDone, "complete", "--", "runs", "li").stdout,
				"everyline": "#!/bin/sh\n[ \"$*\" = 'complete -- runs li' ] && cat answer\n",
			} {
				if err := os.WriteFile(filepath.Join(dir, file), []byte(text), 0o700); err != nil {
					t.Fatal(err)
				}
			}
			shell := exec.CommandContext(t.Context(), name, driver...)
			shell.Dir, shell.Env = dir, []string{"HOME=" + dir, "TERM=xterm", "PATH=" + dir + ":" + os.Getenv("PATH")}
			if out, err := shell.CombinedOutput(); err != nil || !strings.HasPrefix(string(out), "list") {
				t.Errorf("completed to %q: %v", out, err)
			}
		})
	}
}
