package github

import (
	"fmt"
	"regexp"
	"strings"
)

// Repo names a repository. GitHub ignores case in both parts: compare with [Repo.Equal] and index by [Repo.Key].
type Repo struct{ Owner, Name string }

var repoPattern = regexp.MustCompile(`^(\w[\w-]{0,99})/([\w.-]{1,100})$`)

// ParseRepo reads "owner/name". Both parts of the result are safe as elements of a URL or of a file path.
func ParseRepo(text string) (Repo, error) {
	parts := repoPattern.FindStringSubmatch(text)
	if parts == nil || parts[2] == "." || parts[2] == ".." {
		return Repo{}, fmt.Errorf("%.80q is not a repository: write owner/name", text)
	}
	return Repo{Owner: parts[1], Name: parts[2]}, nil
}

func (r Repo) String() string { return r.Owner + "/" + r.Name }

// Key returns the one spelling that all names of the repository share.
func (r Repo) Key() string { return strings.ToLower(r.String()) }

// Equal reports whether both name the same repository.
func (r Repo) Equal(other Repo) bool { return r.Key() == other.Key() }

// MarshalText writes "owner/name", or nothing for the zero Repo.
func (r Repo) MarshalText() ([]byte, error) {
	if r == (Repo{}) {
		return nil, nil
	}
	return []byte(r.String()), nil
}

// UnmarshalText reads what MarshalText writes.
func (r *Repo) UnmarshalText(text []byte) (err error) {
	if len(text) == 0 {
		*r = Repo{}
		return nil
	}
	*r, err = ParseRepo(string(text))
	return err
}

// PullRef names a pull request.
type PullRef struct {
	Repo   Repo `json:"repo"`
	Number int  `json:"number"`
}

func (p PullRef) String() string { return fmt.Sprintf("%s#%d", p.Repo, p.Number) }

// Login names a user, or an App as "slug[bot]".
type Login string

const botSuffix = "[bot]"

// Equal reports whether both name the same account.
func (l Login) Equal(other Login) bool { return strings.EqualFold(string(l), string(other)) }

// IsBot reports whether the login is an App's.
func (l Login) IsBot() bool { return strings.HasSuffix(string(l), botSuffix) }

// Account is a user, an organization or an App.
type Account struct {
	Login Login  `json:"login"`
	Type  string `json:"type"`
}

func (a Account) isBot() bool { return a.Type == "Bot" || a.Login.IsBot() }

func botLogin(slug string) Login { return Login(strings.TrimSuffix(slug, botSuffix) + botSuffix) }

type (
	// InstallationID names one account's installation of the App.
	InstallationID int64
	// CommentID names a conversation comment or a review comment. The two kinds are numbered separately.
	CommentID int64
	// ReviewID names a pull request review.
	ReviewID int64
	// CheckID names a check run.
	CheckID int64
	// ThreadID is the GraphQL node id of a review thread.
	ThreadID string
)
