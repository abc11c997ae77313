package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"everyline/bot/github"
	"everyline/bot/task"
	"everyline/digest"
)

// order works out what a command is to work on.
func (p *process) order(s settings, name string, flags rangeFlags, post bool) (order task.Order, err error) {
	order = task.Order{Post: post}
	switch {
	case name == "" && post:
		return order, misuse("--post needs a pull request, such as 123")
	case name == "":
		order.Local, err = flags.pin(p, p.dir)
		return order, err
	case flags != rangeFlags{}:
		return order, misuse("a pull request has its own range; leave out --base, --head, --staged and --uncommitted")
	case post && s.token == "":
		return order, misuse("--post needs a token; set GITHUB_TOKEN or GH_TOKEN")
	}
	pull, err := s.endpoints.ParsePull(name, github.Repo{})
	if errors.Is(err, github.ErrNoRepo) {
		pull, err = s.endpoints.ParsePull(name, p.repoHere(s.endpoints))
	}
	if errors.Is(err, github.ErrOtherHost) {
		err = fmt.Errorf("%w, which is %s; set GITHUB_SERVER_URL for another", err, s.endpoints.Server)
	}
	if err != nil {
		return order, usageError{err}
	}
	order.GitHub, order.Number = github.NewTokenClient(s.endpoints, s.token, pull.Repo), pull.Number
	return order, nil
}

// repoHere returns the repository that a bare number is in, if the checkout has a remote on this GitHub. A fork's
// pull requests are in its upstream.
func (p *process) repoHere(endpoints github.Endpoints) github.Repo {
	var remotes map[string]string
	if checkout, err := p.openCheckout(p.dir); err == nil {
		remotes, _ = checkout.Remotes(p.ctx) // without any, the caller asks for the repository's name
	}
	for _, name := range append([]string{"upstream", "origin"}, slices.Sorted(maps.Keys(remotes))...) {
		if repo, ok := endpoints.RepoOfRemote(remotes[name]); ok {
			return repo
		}
	}
	return github.Repo{}
}

// refusalStatus returns the exit status for a refusal that has been printed, if there is one.
func refusalStatus(r *digest.Refusal) error {
	switch {
	case r == nil:
		return nil
	case r.Cause == digest.CauseSettings:
		return exitUsage
	}
	return exitIncomplete
}
