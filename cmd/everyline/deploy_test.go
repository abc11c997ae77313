package main

import (
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"
	"github.com/goccy/go-yaml"
)

func projectFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("../..", path))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// requireRead fails for a variable that the program's source does not name.
func requireRead(t *testing.T, names ...string) {
	t.Helper()
	sources, _ := fs.Glob(os.DirFS("."), "*.go")
	var source strings.Builder
	for _, path := range sources {
		if !strings.HasSuffix(path, "_test.go") {
			source.WriteString(projectFile(t, "cmd/everyline/"+path))
		}
	}
	for _, name := range names {
		if !strings.Contains(source.String(), `"`+name+`"`) {
			t.Errorf("the program does not read %s", name)
		}
	}
}

// instruction returns what follows the last instruction of that kind in the Dockerfile.
func instruction(t *testing.T, kind string) string {
	t.Helper()
	all := regexp.MustCompile(`(?m)^`+kind+` (.*)$`).FindAllStringSubmatch(strings.ReplaceAll(projectFile(t, "Dockerfile"), "\\\n", ""), -1)
	if len(all) == 0 {
		t.Fatalf("the Dockerfile has no %s", kind)
	}
	return all[len(all)-1][1]
}

func requireServe(t *testing.T, args []string) {
	t.Helper()
	if parsed, err := newParser().Parse(args); err != nil || parsed.Command() != "serve" {
		t.Errorf("%q does not run the server: %v", args, err)
	}
}

func TestDockerfileRunsTheServer(t *testing.T) {
	t.Parallel()
	var entry, command []string
	if yaml.Unmarshal([]byte(instruction(t, "ENTRYPOINT")), &entry) != nil || yaml.Unmarshal([]byte(instruction(t, "CMD")), &command) != nil {
		t.Fatal("ENTRYPOINT and CMD must be lists, or a shell takes the signals")
	}
	requireServe(t, append(entry[slices.Index(entry, "everyline")+1:], command...))
	if port := instruction(t, "EXPOSE"); ":"+port != defaultListen {
		t.Errorf("port %s is exposed, and the server listens on %s", port, defaultListen)
	}
	name, folder, _ := strings.Cut(instruction(t, "ENV"), "=")
	requireRead(t, name)
	contains(t, instruction(t, "RUN"), " git ", " bubblewrap ", " ca-certificates ", " "+entry[0]+" ", "-o "+instruction(t, "USER"), " "+folder)
	contains(t, projectFile(t, "go.mod"), "\ngo "+regexp.MustCompile(`golang:([\d.]+)`).FindStringSubmatch(projectFile(t, "Dockerfile"))[1]+".")
	contains(t, projectFile(t, ".dockerignore"), "**/*.env\n", "**/*.pem\n")
}

func TestFlyConfigurationMatchesTheServer(t *testing.T) {
	t.Parallel()
	var fly struct {
		Signal  string `toml:"kill_signal"`
		Timeout int    `toml:"kill_timeout"`
		Env     map[string]string
		Service struct {
			Port     int    `toml:"internal_port"`
			AutoStop string `toml:"auto_stop_machines"`
			Checks   []struct{ Path string }
		} `toml:"http_service"`
		Mounts  []struct{ Destination string }
		Metrics struct{ Port int }
	}
	if _, err := toml.Decode(projectFile(t, "fly.toml"), &fly); err != nil || len(fly.Mounts) != 1 || len(fly.Service.Checks) != 1 {
		t.Fatalf("fly.toml needs a volume and a health check: %v", err)
	}
	if fly.Service.AutoStop != "off" || fly.Signal != "SIGTERM" || fly.Timeout < 30 || fly.Timeout > 300 {
		t.Errorf("the machine could be stopped in the middle of a task: %+v", fly)
	}
	for name, want := range map[string]string{
		"EVERYLINE_LISTEN": fmt.Sprint(":", fly.Service.Port), "EVERYLINE_METRICS_LISTEN": fmt.Sprint(":", fly.Metrics.Port), "EVERYLINE_DATA_DIR": fly.Mounts[0].Destination,
	} {
		if fly.Env[name] != want {
			t.Errorf("%s is %q, want %q", name, fly.Env[name], want)
		}
	}
	contains(t, instruction(t, "ENV"), "="+fly.Mounts[0].Destination)

	// The server starts with these very values, but for the folder and the ports.
	s := newSite(t)
	s.useApp()
	for name, value := range fly.Env {
		requireRead(t, name)
		if strings.HasSuffix(name, "_LISTEN") {
			value = "127.0.0.1:0"
		}
		if name != "EVERYLINE_DATA_DIR" {
			s.set(name + "=" + value)
		}
	}
	address, end := s.begin("serve")
	response, err := http.Get(address + fly.Service.Checks[0].Path)
	if err != nil {
		t.Fatal(err)
	}
	if _ = response.Body.Close(); response.StatusCode != http.StatusOK {
		t.Errorf("the health check got %s", response.Status)
	}
	end(true, exitDone)
}

func TestComposeExampleMatchesTheServerAndPassesTheDoctor(t *testing.T) {
	t.Parallel()
	var compose struct {
		Services map[string]struct {
			Build                   string
			Command, Ports, Volumes []string
			Environment             map[string]string
		}
	}
	if err := yaml.Unmarshal([]byte(projectFile(t, "docs/compose.yml")), &compose); err != nil {
		t.Fatal(err)
	}
	server := compose.Services["everyline"]
	requireServe(t, server.Command)
	contains(t, projectFile(t, filepath.Join("docs", server.Build, "Dockerfile")), "./cmd/everyline")
	for name := range server.Environment {
		requireRead(t, name)
	}
	if !strings.HasSuffix(server.Ports[0], server.Environment["EVERYLINE_LISTEN"]) || !strings.HasSuffix(server.Volumes[0], ":"+server.Environment["EVERYLINE_DATA_DIR"]) {
		t.Errorf("the port or the volume is not the server's: %+v", server)
	}
	address, err := url.Parse(server.Environment["REDIS_URL"])
	if err != nil {
		t.Fatal(err)
	}

	store := compose.Services[address.Hostname()]
	if len(store.Command) == 0 || len(store.Volumes) == 0 || len(store.Ports) > 0 {
		t.Fatalf("Redis needs its settings and a volume, and must publish no port: %+v", store)
	}

	s := newSite(t)
	configure := s.configuredRedis()
	configure("maxmemory-policy", "allkeys-lru")
	configure(store.Command[1:]...)
	contains(t, squeezed(s.run(exitDone, "doctor", "--skip", "app,model").stdout), "ok eviction", "ok persistence")
}

func TestSetupGuideNamesOnlyRealVariablesAndCommands(t *testing.T) {
	t.Parallel()
	guide := projectFile(t, "docs/setup.md")
	requireRead(t, regexp.MustCompile(`\b(EVERYLINE|GITHUB|OPENAI|REDIS)_[A-Z_]*[A-Z]\b`).FindAllString(guide, -1)...)
	if parseExamples(t, guide) == 0 {
		t.Error("the guide runs nothing")
	}
}
