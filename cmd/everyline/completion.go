package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

// The scripts ask the binary, so they never fall behind it. Where it has no suggestion they offer files.
var completionScripts = map[string]string{
	"bash": `_everyline() {
	local IFS=$'\n'
	COMPREPLY=($("${COMP_WORDS[0]}" complete -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null | cut -f1))
}
complete -o default -F _everyline everyline
`,
	"zsh": `#compdef everyline
_everyline() {
	compset -P '--*='
	local -a found=(${(f)"$(${words[1]} complete -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
	found=(${found//$'\t'/:})
	if (( $#found )); then _describe everyline found; else _files; fi
}
if [[ $funcstack[1] == _everyline ]]; then _everyline; else compdef _everyline everyline; fi
`,
	"fish": `function __everyline
	set -l words (commandline -opc)
	set -l current (commandline -ct)
	set -l found ($words[1] complete -- $words[2..] "$current" 2>/dev/null)
	set -l flag (string match -r -- '^--[^=]*=' "$current")
	if set -q found[1]; printf '%s\n' "$flag"$found; else; __fish_complete_path "$current"; end
end
complete -c everyline -f -a '(__everyline)'
`,
}

func (c completionCommand) Run(p *process) error {
	_, err := fmt.Fprint(p.stdout, completionScripts[c.Shell])
	return err
}

// completeCommand prints what the last of the words could become, one to a line, each with a tab and its help.
type completeCommand struct {
	Words []string `arg:"" optional:"" sep:"none"`
}

func (c completeCommand) Run(p *process, parsed *kong.Context) error {
	// Bash cuts --flag=value into three words, and the other shells leave it whole.
	var words []string
	for i, word := range c.Words {
		switch flag, value, joined := strings.Cut(word, "="); {
		case word == "=" && i == len(c.Words)-1:
			words = append(words, "")
		case joined && strings.HasPrefix(flag, "--"):
			words = append(words, flag, value)
		case word != "=":
			words = append(words, word)
		}
	}
	if len(words) == 0 {
		words = []string{""}
	}
	current := words[len(words)-1]
	var matches strings.Builder
	for _, line := range suggestions(parsed.Model.Node, words[:len(words)-1], strings.HasPrefix(current, "-")) {
		if line != "" && strings.HasPrefix(line, current) {
			matches.WriteString(line + "\n")
		}
	}
	_, err := fmt.Fprint(p.stdout, matches.String())
	return err
}

func suggestions(node *kong.Node, typed []string, wantsFlag bool) (lines []string) {
	var awaited *kong.Flag // the flag whose value comes next
	position := 0
	for _, word := range typed {
		flags := slices.Concat(node.AllFlags(true)...)
		flag := slices.IndexFunc(flags, func(f *kong.Flag) bool { return word == "--"+f.Name || word == "-"+string(f.Short) })
		child := slices.IndexFunc(node.Children, func(n *kong.Node) bool { return n.Name == word })
		switch {
		case awaited != nil:
			awaited = nil
		case flag >= 0 && !flags[flag].IsBool():
			awaited = flags[flag]
		case child >= 0:
			node, position = node.Children[child], 0
		case flag < 0:
			position++
		}
	}
	switch {
	case awaited != nil:
		return awaited.EnumSlice()
	case wantsFlag:
		for _, flag := range slices.Concat(node.AllFlags(true)...) {
			lines = append(lines, "--"+flag.Name+"\t"+flag.Help)
		}
	case position < len(node.Positional):
		return node.Positional[position].EnumSlice()
	case position == 0:
		for _, child := range node.Children {
			if !child.Hidden {
				lines = append(lines, child.Name+"\t"+child.Help)
			}
		}
	}
	return lines
}
