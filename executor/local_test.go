package executor_test

import (
	"testing"

	"everyline/executor"
	"everyline/executor/executortest"
)

func TestLocal(t *testing.T) {
	executortest.Run(t, func(*testing.T, string) executor.Executor { return executor.Local{} })
}

func TestLocalKillsACommandThatWillNotStop(t *testing.T) {
	stubborn := executor.Command{Argv: []string{"sh", "-c", "trap '' TERM; echo too much; exec sleep 3600"}, Env: []string{"PATH=/usr/bin:/bin"}, Limit: 1}
	if result, err := (executor.Local{}).Run(t.Context(), stubborn); err != nil || !result.Truncated {
		t.Errorf("%+v, %v", result, err)
	}
}
