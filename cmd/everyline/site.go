package main

import (
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"runtime"

	"golang.org/x/sync/semaphore"

	"everyline/agents/coding"
	"everyline/agents/secrets"
	"everyline/executor/sandbox"
)

// site returns what this machine gives to coding.
func (p *process) site(dataDir string) (coding.Site, error) {
	site := coding.Site{
		Dir:     filepath.Join(dataDir, "coding"),
		View:    sandbox.View{Toolchains: filepath.SplitList(p.env.get("EVERYLINE_SANDBOX_TOOLCHAINS")), Hide: []string{dataDir}},
		Secrets: secrets.New(p.env.credentials()...),
	}
	for _, name := range []string{"GITHUB_APP_PRIVATE_KEY_FILE", "EVERYLINE_ENV_FILE"} {
		if file, err := filepath.Abs(p.env.get(name)); err == nil && p.env.get(name) != "" {
			site.View.Hide = append(site.View.Hide, file)
		}
	}
	runs := int64(max(runtime.GOMAXPROCS(0), 2))
	err := errors.Join(
		readCount(p.env, "EVERYLINE_SANDBOX_RUNS", &runs),
		readDuration(p.env, "EVERYLINE_SANDBOX_TIME", &site.Limits.Time),
		readSize(p.env, "EVERYLINE_SANDBOX_MEMORY", &site.Limits.Memory),
		readCount(p.env, "EVERYLINE_SANDBOX_PROCESSES", &site.Limits.Processes),
		readSize(p.env, "EVERYLINE_SANDBOX_DISK", &site.Limits.Disk),
	)
	site.Runs = semaphore.NewWeighted(runs)
	return site, err
}

// credentials returns every secret that this process holds.
func (e environment) credentials() []string {
	var all []string
	for _, name := range []string{"OPENAI_API_KEY", "GITHUB_TOKEN", "GH_TOKEN", "GITHUB_APP_PRIVATE_KEY", "GITHUB_WEBHOOK_SECRET", "GITHUB_APP_CLIENT_SECRET"} {
		all = append(all, e.get(name))
	}
	if key, err := os.ReadFile(e.get("GITHUB_APP_PRIVATE_KEY_FILE")); err == nil {
		all = append(all, string(key))
	}
	if redis, err := url.Parse(e.get("REDIS_URL")); err == nil {
		password, _ := redis.User.Password()
		all = append(all, password)
	}
	return all
}
