package gittest

import (
	"context"
	"slices"
	"sync"

	"everyline/executor"
)

// Spy is a local executor that remembers what it ran.
type Spy struct {
	// CutAt, if positive, is the size at which a diff's listing is cut.
	CutAt int

	mu  sync.Mutex
	ran []executor.Command
}

// Run implements executor.Executor.
func (s *Spy) Run(ctx context.Context, c executor.Command) (executor.Result, error) {
	s.mu.Lock()
	s.ran = append(s.ran, c)
	s.mu.Unlock()
	if s.CutAt > 0 && slices.Contains(c.Argv, "--numstat") {
		c.Limit = s.CutAt
	}
	return executor.Local{}.Run(ctx, c)
}

// Ran returns the commands that had a word among their arguments; "git" finds them all.
func (s *Spy) Ran(word string) []executor.Command {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.ran), func(c executor.Command) bool { return !slices.Contains(c.Argv, word) })
}
