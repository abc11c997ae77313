package executor_test

import (
	"testing"

	"everyline/executor"
)

func TestLocalLimitsMemory(t *testing.T) {
	// The limit is set just after the start, so the script waits for it.
	script := `for i in $(seq 3000); do [ "$(ulimit -d)" = 16384 ] && break; sleep 0.01; done; head -c 64M /dev/zero | tail > /dev/null`
	hungry := executor.Command{Argv: []string{"sh", "-c", script}, Env: []string{"PATH=/usr/bin:/bin"}, Memory: 16 << 20}
	if result, err := (executor.Local{}).Run(t.Context(), hungry); err != nil || result.ExitCode == 0 {
		t.Errorf("%+v, %v", result, err)
	}
}
