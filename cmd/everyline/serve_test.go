package main

import (
	"strings"
	"testing"
)

func TestServeChecksItsOwnVariables(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.useApp()
	s.set("EVERYLINE_LISTEN=127.0.0.1:0")
	for _, size := range []string{"0", "-1", "lots", "9EiB"} {
		s.set("EVERYLINE_MIRROR_CAP=" + size)
		contains(t, s.run(exitUsage, "serve").stderr, "EVERYLINE_MIRROR_CAP", "6GiB")
	}
	s.set("EVERYLINE_MIRROR_CAP=1.5GiB", "EVERYLINE_METRICS_LISTEN=9091")
	contains(t, s.run(exitUsage, "serve").stderr, "set EVERYLINE_METRICS_LISTEN to a free host:port")

	for address, want := range map[string]bool{"127.0.0.1:0": true, "": false} {
		s.set("EVERYLINE_METRICS_LISTEN=" + address)
		_, end := s.begin("serve")
		if log := end(true, exitDone); strings.Contains(log, "serving metrics") != want {
			t.Errorf("with the address %q:\n%s", address, log)
		}
	}
}
