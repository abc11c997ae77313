// Package sandboxtest lets tests depend on a real sandbox.
package sandboxtest

import (
	"context"
	"os"
	"sync"
	"testing"

	"everyline/executor/sandbox"
)

var probe = sync.OnceValue(func() error { return sandbox.Probe(context.Background()) })

// Require skips the test if this machine cannot run a sandbox, or fails it when EVERYLINE_TEST_NO_SKIP is set.
func Require(t testing.TB) {
	t.Helper()
	if err := probe(); err != nil {
		Skip(t, "no sandbox: "+err.Error())
	}
}

// Skip skips the test for want of something, or fails it when EVERYLINE_TEST_NO_SKIP is set.
func Skip(t testing.TB, why string) {
	t.Helper()
	if os.Getenv("EVERYLINE_TEST_NO_SKIP") != "" {
		t.Fatal(why)
	}
	t.Skip(why)
}
