package sandbox

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Network says what an environment's commands could reach. The agent's commands never have a network.
type Network string

const (
	NetworkNone  Network = "none"       // there was no setup
	NetworkSetup Network = "setup-only" // setup reached public addresses through the proxy
)

// Environment is what, beside the source, decides a command's result.
type Environment struct {
	Lockfiles map[string]string `json:"lockfiles,omitempty"` // digests by path
	Tools     map[string]string `json:"tools,omitempty"`     // versions by program, and the system under "os" and "arch"
	Setup     []string          `json:"setup,omitempty"`
	Network   Network           `json:"network"`
}

// ID is a digest that two environments share exactly if Diff finds nothing between them.
func (e Environment) ID() string {
	hash := sha256.New()
	for _, d := range (Environment{}).Diff(e) {
		_, _ = fmt.Fprintf(hash, "%q %q %q\n", d.Kind, d.Name, d.After)
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// Part is a part of an Environment.
type Part string

const (
	PartLockfile Part = "lockfile"
	PartTool     Part = "tool"
	PartSetup    Part = "setup"
	PartNetwork  Part = "network"
)

// Difference is one way in which two environments differ. An empty side means absence.
type Difference struct {
	Kind   Part   `json:"kind"`
	Name   string `json:"name,omitempty"` // a path, a program, or a setup command's number
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
}

// Diff lists what changed from e to after, by part and name.
func (e Environment) Diff(after Environment) []Difference {
	return slices.Concat(
		differences(PartLockfile, e.Lockfiles, after.Lockfiles),
		differences(PartTool, e.Tools, after.Tools),
		differences(PartSetup, numbered(e.Setup), numbered(after.Setup)),
		differences(PartNetwork, map[string]string{"": string(e.Network)}, map[string]string{"": string(after.Network)}),
	)
}

func differences(kind Part, before, after map[string]string) []Difference {
	names := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(names)
	var found []Difference
	for _, name := range slices.Compact(names) {
		if before[name] != after[name] {
			found = append(found, Difference{Kind: kind, Name: name, Before: before[name], After: after[name]})
		}
	}
	return found
}

func numbered(commands []string) map[string]string {
	byNumber := map[string]string{}
	for i, command := range commands {
		byNumber[strconv.Itoa(i+1)] = command
	}
	return byNumber
}

// versionCommands print a tool's version on their first line.
var versionCommands = map[string]string{
	"os": `. /etc/os-release && echo "$PRETTY_NAME"`, "cc": "cc --version", "go": "go version", "node": "node --version",
	"npm": "npm --version", "pnpm": "pnpm --version", "yarn": "yarn --version", "bun": "bun --version", "deno": "deno --version",
	"python3": "python3 --version", "uv": "uv --version", "rustc": "rustc --version", "java": "java --version",
	"ruby": "ruby --version", "php": "php --version", "dotnet": "dotnet --version",
}

// toolVersions asks the tools that a view shows, in a sandbox that no project has touched.
func toolVersions(ctx context.Context, parent string, view View) (map[string]string, error) {
	var script strings.Builder
	for name, command := range versionCommands {
		fmt.Fprintf(&script, "(said=$(%s) && printf '%s %%s\\n' \"${said%%%%\n*}\") 2>/dev/null &\n", command, name)
	}
	script.WriteString("wait")
	versions := map[string]string{"arch": runtime.GOARCH}
	err := inEmptySandbox(ctx, parent, view, func(s *Sandbox) error {
		ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
		defer cancel()
		command := s.Shell(script.String())
		command.Env = append(command.Env, "COREPACK_ENABLE_NETWORK=0")
		result, err := s.Run(ctx, command)
		for line := range strings.Lines(string(result.Stdout)) {
			if name, version, _ := strings.Cut(strings.TrimSpace(line), " "); version != "" {
				versions[name] = version
			}
		}
		return err
	})
	return versions, err
}
