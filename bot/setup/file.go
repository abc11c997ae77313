package setup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/gofrs/flock"
	"github.com/hashicorp/go-envparse"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"everyline/bot/github"
)

// File is the path of a file of variables, one NAME=value to a line. What this package writes there has no quotes
// and no value of several lines, so that Fly and Compose read it alike.
type File string

// Variables is what a [File] sets.
type Variables map[string]string

var bareHash = regexp.MustCompile(`(?m)^[ \t]*(?:export )?(\w+)[ \t]*=[ \t]*[^\s'"#]+#`)

// Read returns the file's variables. No error quotes a value.
func (f File) Read() (Variables, error) {
	_, variables, err := f.read()
	return variables, err
}

func (f File) read() (text string, variables Variables, err error) {
	data, err := os.ReadFile(string(f))
	if err != nil {
		return "", nil, err
	}
	if text, variables, err = parse(data); err != nil {
		err = fmt.Errorf("%s: %w", f, err)
	}
	return text, variables, err
}

// parse returns a file's text, as UTF-8 with line feeds, and its variables.
func parse(data []byte) (text string, variables Variables, err error) {
	if text, _, err = transform.String(unicode.BOMOverride(transform.Nop), string(data)); err == nil {
		text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
		variables, err = envparse.Parse(strings.NewReader(text))
	}
	if err != nil {
		return "", nil, fmt.Errorf(`%w; write one NAME=value to a line, and a key's line ends as \n`, err)
	}
	if found := bareHash.FindStringSubmatch(text); found != nil {
		return "", nil, fmt.Errorf("the value of %s holds a #, which would start a comment; put the value in quotes", found[1])
	}
	return text, variables, nil
}

// vacant returns what the file holds so far, if that is no App's credentials.
func (f File) vacant() (string, Variables, error) {
	text, variables, err := f.read()
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil, nil
	}
	for _, name := range []string{"GITHUB_APP_ID", "GITHUB_APP_PRIVATE_KEY", "GITHUB_APP_PRIVATE_KEY_FILE", "GITHUB_WEBHOOK_SECRET", "GITHUB_APP_CLIENT_SECRET"} {
		if variables[name] != "" {
			return "", nil, fmt.Errorf("%s already sets %s; check that App with everyline doctor, or set EVERYLINE_ENV_FILE to another file", f, name)
		}
	}
	return text, variables, err
}

// target follows a link, so that replacing the file keeps the link.
func (f File) target() string {
	if resolved, err := filepath.EvalSymlinks(string(f)); err == nil {
		return resolved
	}
	return string(f)
}

// Prepare makes the file's folder, and fails if a new App could not be stored in the file.
func (f File) Prepare() error {
	if _, _, err := f.vacant(); err != nil {
		return err
	}
	trial, err := f.writeBeside("")
	if err != nil {
		return fmt.Errorf("%s cannot be written: %w; set EVERYLINE_ENV_FILE to a file that can", f, err)
	}
	return os.Remove(trial)
}

// Store adds a new App to the file, after what is there. It returns where the credentials are: in the file or,
// beside an error, in a new file next to it. If that is empty they are nowhere, and the caller must show [Lines].
func (f File) Store(plan Plan, app github.Credentials) (File, error) {
	err := f.add(plan, app)
	if err == nil {
		return f, nil
	}
	spare, failure := f.writeBeside(Lines(plan, app, nil))
	return File(spare), errors.Join(err, failure)
}

func (f File) add(plan Plan, app github.Credentials) error {
	folder := filepath.Dir(f.target())
	lock := flock.New(folder, flock.SetFlag(os.O_RDONLY))
	_ = lock.Lock() // some network file systems cannot lock a folder, which is no reason to store nothing
	defer lock.Close()
	text, before, err := f.vacant()
	if err != nil {
		return err
	}
	if text != "" {
		text = strings.TrimRight(text, "\n") + "\n\n"
	}
	next, err := f.writeBeside(text + Lines(plan, app, before))
	if err != nil {
		return err
	}
	if err := os.Rename(next, f.target()); err != nil {
		return errors.Join(err, os.Remove(next))
	}
	if dir, err := os.Open(folder); err == nil {
		_ = dir.Sync() // the file is in place, also where a folder cannot be synced
		_ = dir.Close()
	}
	return nil
}

// writeBeside writes a new file of mode 0600 in the file's folder, through to the disk, and returns its path.
func (f File) writeBeside(text string) (string, error) {
	folder, name := filepath.Dir(f.target()), filepath.Base(f.target())
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return "", err
	}
	file, err := os.CreateTemp(folder, strings.TrimSuffix(name, ".env")+"-*.env")
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(text)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return "", errors.Join(err, os.Remove(file.Name()))
	}
	return file.Name(), nil
}

// Lines returns the lines that make a server run as the App, when they follow those that set before.
func Lines(plan Plan, app github.Credentials, before Variables) string {
	var lines strings.Builder
	fmt.Fprintf(&lines, "# The GitHub App %s, from everyline setup. Keep this file secret.\n", app.Slug)
	set := func(name, value string) {
		if value != before[name] {
			fmt.Fprintf(&lines, "%s=%s\n", name, value)
		}
	}
	set("GITHUB_APP_ID", fmt.Sprint(app.ID))
	set("GITHUB_APP_PRIVATE_KEY", strings.NewReplacer("\r", "", "\n", `\n`).Replace(strings.TrimSpace(app.PrivateKey)))
	set("GITHUB_WEBHOOK_SECRET", app.WebhookSecret)
	set("GITHUB_APP_CLIENT_ID", app.ClientID)
	set("GITHUB_APP_CLIENT_SECRET", app.ClientSecret)
	set("EVERYLINE_PUBLIC_URL", plan.PublicURL)
	implied, err := github.Endpoints{API: before["GITHUB_API_URL"], GraphQL: before["GITHUB_GRAPHQL_URL"], Server: before["GITHUB_SERVER_URL"]}.Resolve()
	if err != nil || implied != plan.Endpoints {
		set("GITHUB_SERVER_URL", plan.Endpoints.Server)
		set("GITHUB_API_URL", plan.Endpoints.API)
		set("GITHUB_GRAPHQL_URL", plan.Endpoints.GraphQL)
	}
	return lines.String()
}
