package main

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"everyline/bot/setup"
)

// appCommands read the file of variables. The others do not, so that the App's GitHub never gets a token that a user
// keeps for another.
var appCommands = []string{"serve", "doctor", "runs", "setup", "web"}

// ownVariable matches what the file may set. Proxies and the like are read by libraries, from the process alone.
var ownVariable = regexp.MustCompile(`^(EVERYLINE_|GITHUB_|OPENAI_|REDIS_URL$)`)

// Variables that mean something only together. If the environment sets one, the file sets none.
var (
	keyVariables      = []string{"GITHUB_APP_PRIVATE_KEY", "GITHUB_APP_PRIVATE_KEY_FILE"}
	endpointVariables = []string{"GITHUB_SERVER_URL", "GITHUB_API_URL", "GITHUB_GRAPHQL_URL"}
)

// readEnvFile adds what the file of variables sets and the environment does not. It returns the names that are not ours.
func (p *process) readEnvFile(command string) (ignored []string, err error) {
	if !slices.Contains(appCommands, command) {
		return nil, nil
	}
	named := p.env.get("EVERYLINE_ENV_FILE")
	path, err := filepath.Abs(named)
	if named == "" {
		path, err = p.env.dataDir()
		path = filepath.Join(path, "app.env")
	}
	if err != nil {
		if command == "runs" {
			return nil, nil // with REDIS_URL it needs no folder
		}
		return nil, err
	}
	p.envFile = setup.File(path)
	variables, err := p.envFile.Read()
	switch absent := errors.Is(err, fs.ErrNotExist); {
	case absent && named != "" && command != "setup":
		return nil, usageError{fmt.Errorf("EVERYLINE_ENV_FILE: %w", err)}
	case err != nil && !absent:
		return nil, usageError{err}
	}
	p.env, ignored = p.env.over(variables)
	return ignored, nil
}

// over lays the environment over a file's variables.
func (e environment) over(file setup.Variables) (merged environment, ignored []string) {
	isSet := func(name string) bool { return e.get(name) != "" }
	var shadowed []string
	for _, group := range [][]string{keyVariables, endpointVariables} {
		if slices.ContainsFunc(group, isSet) {
			shadowed = append(shadowed, group...)
		}
	}
	if id := file["GITHUB_APP_ID"]; id != "" && isSet("GITHUB_APP_ID") && e.get("GITHUB_APP_ID") != id {
		// The file describes another App.
		shadowed = slices.Concat(shadowed, keyVariables, endpointVariables,
			[]string{"GITHUB_WEBHOOK_SECRET", "GITHUB_APP_CLIENT_ID", "GITHUB_APP_CLIENT_SECRET", "EVERYLINE_PUBLIC_URL"})
	}
	merged = slices.Clone(e)
	for _, name := range slices.Sorted(maps.Keys(file)) {
		switch {
		case !ownVariable.MatchString(name):
			ignored = append(ignored, name)
		case !isSet(name) && !slices.Contains(shadowed, name):
			merged = append(merged, name+"="+file[name])
		}
	}
	return merged, ignored
}

// prepare reads the file of variables, if the command does, and starts the log.
func (p *process) prepare(commandLine string) error {
	command, _, _ := strings.Cut(commandLine, " ")
	ignored, err := p.readEnvFile(command)
	if err != nil {
		return err
	}
	if p.log, err = p.logger(); err == nil && len(ignored) > 0 {
		p.log.Warn("the file sets variables that count only in the environment, if at all", "file", p.envFile, "names", ignored)
	}
	return err
}
