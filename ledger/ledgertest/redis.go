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
	"sync"
	"testing"
)

// RedisURL starts a redis-server of the test's own on a loopback port, and
// stops it when the test ends. If the program is not installed it skips the
// test, or fails it when EVERYLINE_TEST_NO_SKIP is set.
func RedisURL(t testing.TB) string {
	t.Helper()
	r := newRedis(t)
	var err error
	// Another process may take the port between choosing and binding it.
	for range 5 {
		var port string
		if port, err = freePort(); err != nil {
			break
		}
		r.args = []string{"--bind", "127.0.0.1", "--port", port, "--dir", t.TempDir()}
		if err = r.Start(); err == nil {
			return "redis://127.0.0.1:" + port
		}
	}
	t.Fatal(err)
	return ""
}

func freePort() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	_, port, err := net.SplitHostPort(listener.Addr().String())
	return port, errors.Join(err, listener.Close())
}

// Redis is a redis-server that a test can kill and start again.
type Redis struct {
	URL string

	program string
	args    []string
	mu      sync.Mutex
	server  *exec.Cmd // nil while it is down
}

// DurableRedis is like RedisURL, but the server keeps an append-only file in
// dir, and syncs it before each answer. It listens on a Unix socket, which no
// other process can take while it is down.
func DurableRedis(t testing.TB, dir, socket string) *Redis {
	t.Helper()
	r := newRedis(t)
	r.URL = "unix://" + socket
	r.args = []string{"--port", "0", "--unixsocket", socket, "--dir", dir, "--appendonly", "yes", "--appendfsync", "always"}
	if err := r.Start(); err != nil {
		t.Fatal(err)
	}
	return r
}

func newRedis(t testing.TB) *Redis {
	t.Helper()
	program, err := exec.LookPath("redis-server")
	if err != nil {
		const missing = "redis-server is not installed; `make test` installs it"
		if os.Getenv("EVERYLINE_TEST_NO_SKIP") != "" {
			t.Fatal(missing)
		}
		t.Skip(missing)
	}
	r := &Redis{program: program}
	t.Cleanup(r.Kill)
	return r
}

// Kill ends the server, if it runs, with no chance to save anything.
func (r *Redis) Kill() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.kill()
}

func (r *Redis) kill() {
	if r.server != nil {
		_ = r.server.Process.Kill()
		_ = r.server.Wait()
		r.server = nil
	}
}

// Start returns once a new server has loaded its data. It kills one that runs.
func (r *Redis) Start() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.kill()
	server := exec.Command(r.program, append([]string{"--save", ""}, r.args...)...)
	output, err := server.StdoutPipe()
	if err != nil {
		return err
	}
	if err := server.Start(); err != nil {
		return err
	}
	r.server = server
	var said strings.Builder
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if strings.Contains(strings.ToLower(lines.Text()), "ready to accept connections") {
			go func() { _, _ = io.Copy(io.Discard, output) }()
			return nil
		}
		fmt.Fprintln(&said, lines.Text())
	}
	return fmt.Errorf("redis-server did not start:\n%s", &said)
}
