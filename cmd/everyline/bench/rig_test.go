package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"everyline/agents/llm"
	"everyline/agents/llm/llmtest"
	"everyline/executor/gitrepo/gittest"
)

var buildDir string

func TestMain(m *testing.M) {
	m.Run()
	_ = os.RemoveAll(buildDir)
}

// program builds everyline as a release is built.
var program = sync.OnceValue(func() string {
	buildDir = must(os.MkdirTemp("", "everyline-bench"))
	build := exec.Command("go", "build", "-trimpath", "-ldflags", "-s -w", "-o", buildDir, "everyline/cmd/everyline")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	check(build.Run())
	return filepath.Join(buildDir, "everyline")
})

// size is a repository's files, and how many of them a change touches.
type size struct {
	name           string
	files, changed int
}

var sizes = []size{{"small", 100, 3}, {"usual", 1_000, 40}, {"tenfold", 10_000, 400}}

// source returns lines that are each unlike any other.
func source(random *rand.Rand, lines int) string {
	var text strings.Builder
	for range lines {
		fmt.Fprintf(&text, "total_%x = price(order, %d) + shipping\n", random.Uint32(), random.IntN(1000))
	}
	return text.String()
}

// repository returns a checkout of the branch change, in which each changed file gained about 3 KB over main.
func (s size) repository(b *testing.B) *gittest.Repo {
	random := rand.New(rand.NewPCG(1, uint64(s.files)))
	base, head := gittest.Files{".github/everyline.yml": "coding: {checks: 'true'}\n"}, gittest.Files{}
	for i := range s.files {
		path := fmt.Sprintf("area%d/part%d/file%d.py", random.IntN(8), random.IntN(12), i)
		if base[path] = source(random, 60); i < s.changed {
			head[path] = base[path] + source(random, 10+random.IntN(110))
		}
	}
	repo := gittest.New(b)
	repo.Git("config", "gc.auto", "0")
	repo.Commit(base)
	repo.Git("checkout", "--quiet", "-b", "change")
	repo.Commit(head)
	repo.Git("gc", "--quiet")
	return repo
}

const (
	defect = "share = total / 0"
	leak   = "Write down a token." // an issue that makes the coding agent add something like a secret
)

// model finds nothing but the defect, and as the coding agent changes as many files as the size says.
type model struct {
	*llmtest.Server
	latency  atomic.Int64
	modelled atomic.Bool // each answer takes 2 s, and 1 s for each 20,000 characters of prompt
	prompted atomic.Int64
	edits    atomic.Int64
}

func startModel(b *testing.B, s size) *model {
	m := &model{}
	m.Server = llmtest.Start(func(r llmtest.Request) llmtest.Answer {
		if m.modelled.Load() {
			time.Sleep(2*time.Second + time.Duration(len(r.Text()))*time.Second/20_000)
		}
		time.Sleep(time.Duration(m.latency.Load()))
		m.prompted.Add(int64(len(r.Text())))
		if r.Submit() == "submit_findings" && strings.Contains(r.Text(), defect) {
			return llmtest.Call(r.Submit(), `{"summary":"","findings":[{"path":"topic","line":1,"severity":"major","title":"Divides by zero","body":"Always.","quote":"`+defect+`"}]}`)
		}
		if r.Turn() == 0 && slices.ContainsFunc(r.Tools, func(t llm.Tool) bool { return t.Name == "bash" }) {
			command := fmt.Sprintf("for f in $(ls area*/*/*.py | head -n %d); do echo 'edit = %d' >> $f; done", s.changed, m.edits.Add(1))
			if strings.Contains(r.Text(), leak) {
				command += "; echo ghp_$(echo token | sha1sum | cut -c-36) > token.txt"
			}
			return llmtest.Call("bash", fmt.Sprintf(`{"command":%q}`, command))
		}
		return llmtest.Call(r.Submit(), answers[r.Submit()])
	})
	b.Cleanup(m.Close)
	return m
}

var answers = map[string]string{
	"submit_findings":       `{"summary":"It changes totals.","findings":[]}`,
	"submit_pr_description": `{"title":"Change totals","summary":"It changes totals.","tour":[],"risks":[]}`,
	"submit_verification":   `{"confirmed":true,"reason":"","quote":""}`,
	"submit_notes":          `{"notes":"It changes totals."}`,
	"submit_answer":         `{"answer":"For shipping.","citations":[]}`,
}

// user runs the program in a checkout.
type user struct {
	*gittest.Repo
	env []string
}

func newUser(b *testing.B, repo *gittest.Repo, m *model) *user {
	return &user{repo, append(slices.Clone(repo.Env), "EVERYLINE_DATA_DIR="+b.TempDir(), "OPENAI_BASE_URL="+m.URL, "EVERYLINE_MODEL=scripted")}
}

func (u *user) with(variables ...string) *user { return &user{u.Repo, slices.Concat(u.env, variables)} }

func (u *user) command(name string, args ...string) *exec.Cmd {
	command := exec.Command(name, args...)
	command.Dir, command.Env = u.Dir, u.env
	return command
}

// run returns the output of a command line, which must succeed.
func (u *user) run(b *testing.B, args ...string) []byte {
	b.Helper()
	var stderr bytes.Buffer
	command := u.command(program(), args...)
	command.Stderr = &stderr
	out, err := command.Output()
	if err != nil {
		b.Fatalf("everyline %v: %v\n%.2000s%.2000s", args, err, out, &stderr)
	}
	return out
}

// result is what later commands need of an earlier one's JSON.
type result struct{ Task, Candidate string }

func (u *user) result(b *testing.B, args ...string) (r result) {
	b.Helper()
	check(json.Unmarshal(u.run(b, append(args, "--json")...), &r))
	return r
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(fmt.Sprint("setting the benchmark up: ", err))
	}
}
