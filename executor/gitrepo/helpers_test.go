package gitrepo_test

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"testing"

	"everyline/digest"
	"everyline/executor/gitrepo"
	"everyline/executor/gitrepo/gittest"
)

type files = gittest.Files

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

// is stops the test unless err is want, which may be nil.
func is(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func failedInGit(t *testing.T, err error) {
	t.Helper()
	if _, ok := errors.AsType[*gitrepo.Error](err); !ok {
		t.Errorf("got error %v, want git's failure", err)
	}
}

// changes returns each file of a range with its changed lines, in the order of their paths.
func changes(t *testing.T, repo *gitrepo.Repo, rng digest.Range) []string {
	t.Helper()
	d, err := repo.Digest(t.Context(), rng)
	is(t, err, nil)
	patches, err := repo.Patches(t.Context(), rng, d.Files)
	is(t, err, nil)
	var rows []string
	for i, f := range d.Files {
		rows = append(rows, fmt.Sprintf("%s %s%s", f.Path, f.Status, changedLines(patches[i])))
	}
	slices.Sort(rows)
	return rows
}

func changedLines(patch digest.Patch) (text string) {
	for _, hunk := range patch {
		for _, line := range hunk.Lines {
			if line.Kind != digest.Context {
				text += fmt.Sprintf(" %c%s", line.Kind, line.Text)
			}
		}
	}
	return text
}
