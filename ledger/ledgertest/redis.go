package ledgertest

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// RedisURL starts a redis-server of the test's own on a loopback port, and
// stops it when the test ends. If the program is not installed it skips the
// test, or fails it when EVERYLINE_TEST_NO_SKIP is set.
func RedisURL(t testing.TB) string {
	t.Helper()
	program, err := exec.LookPath("redis-server")
	if err != nil {
		const missing = "redis-server is not installed; `make test` installs it"
		if os.Getenv("EVERYLINE_TEST_NO_SKIP") != "" {
			t.Fatal(missing)
		}
		t.Skip(missing)
	}
	// Another process may take the port between choosing and binding it.
	for range 5 {
		var url string
		if url, err = startRedis(t, program); err == nil {
			return url
		}
	}
	t.Fatal(err)
	return ""
}

func startRedis(t testing.TB, program string) (url string, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	address := listener.Addr().String()
	host, port, err := net.SplitHostPort(address)
	if err := errors.Join(err, listener.Close()); err != nil {
		return "", err
	}

	server := exec.Command(program, "--bind", host, "--port", port, "--dir", t.TempDir(), "--save", "")
	output, err := server.StdoutPipe()
	if err != nil {
		return "", err
	}
	if err := server.Start(); err != nil {
		return "", err
	}
	t.Cleanup(func() {
		_ = server.Process.Kill()
		_ = server.Wait()
	})
	var said strings.Builder
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if strings.Contains(lines.Text(), "Ready to accept connections") {
			go func() { _, _ = io.Copy(io.Discard, output) }()
			return "redis://" + address, nil
		}
		fmt.Fprintln(&said, lines.Text())
	}
	return "", fmt.Errorf("redis-server did not start:\n%s", &said)
}
