package agents

import (
	"bytes"
	"context"
	"flag"
	"log/slog"
	"os"
	"reflect"
	"strings"
	"testing"

	"everyline/digest"
	"everyline/executor/gitrepo/gittest"
)

// TestMain fixes the seed of the property tests; -rapid.seed=0 picks a random one.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

type files = gittest.Files

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func contains(t *testing.T, what, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("%s: %q lacks %q", what, got, want)
	}
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// pinned is a change in a real repository, with what was run, logged and recorded about it.
type pinned struct {
	*Source
	git     gittest.Spy
	logged  bytes.Buffer
	reports []digest.Report
}

func pin(t *testing.T, r *gittest.Repo, rng digest.Range) *pinned {
	t.Helper()
	p := &pinned{}
	d := Digester{
		Repo: &r.OpenWith(&p.git).Repo, Target: rng, Log: slog.New(slog.NewTextHandler(&p.logged, nil)),
		Record: func(_ context.Context, report digest.Report) error { p.reports = append(p.reports, report); return nil },
	}
	measured, _, err := d.Measure(t.Context(), "")
	noError(t, err)
	p.Source, err = NewSource(t.Context(), d, measured, rng.Base)
	noError(t, err)
	return p
}

func pinChange(t *testing.T, base, head files) *pinned {
	t.Helper()
	r, rng := gittest.Change(t, base, head)
	return pin(t, r, rng)
}

// call returns what a model with a large window sees of a tool call.
func (p *pinned) call(t *testing.T, tool, arguments string) string {
	t.Helper()
	text, err := runCall(t.Context(), ReadOnly.Tools(p.Source, NewWindow(1_000_000)), tool, arguments)
	noError(t, err)
	return text
}
