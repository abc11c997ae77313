package snapshot

import (
	"context"
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"everyline/digest"
	"everyline/executor/gitrepo"
)

const (
	searchedDeletions = 40
	listedReferences  = 10
)

// Deletion is a removed file, as it last was.
type Deletion struct {
	Entry
	// Guard says what kind of constraint on the project goes with the file, if any does.
	Guard Guard `json:"guard,omitempty"`
	// References are lines of the candidate that still seem to name it.
	References []Reference `json:"references,omitempty"`
	// Partial says that there may be more: the search was cut short, or not made.
	Partial bool `json:"partial,omitempty"`
}

// Guard is a kind of file whose removal can loosen what the project is held to, and break no test.
type Guard string

// The guards.
const (
	GuardAccess        Guard = "access control"
	GuardMigration     Guard = "migration"
	GuardConfiguration Guard = "configuration"
	GuardTest          Guard = "test or fixture"
)

func guardOf(p digest.Path) Guard {
	if slices.Contains(digest.PathRisks(p), digest.RiskAuth) {
		return GuardAccess
	}
	return roleGuards[roleOf(p, nil)]
}

var roleGuards = map[Role]Guard{Migrations: GuardMigration, Configuration: GuardConfiguration, Tests: GuardTest}

// Reference is a line of a file.
type Reference struct {
	Path digest.Path `json:"path"`
	Line int         `json:"line"`
}

func (b *Base) deletions(ctx context.Context, c Candidate, commit digest.ObjectID) ([]Deletion, error) {
	var deletions, plain []Deletion
	for _, change := range c.record.Changes {
		if change.Kind() != digest.Deleted {
			continue
		}
		if d := (Deletion{Entry: Entry{change.Path, change.Old}, Guard: guardOf(change.Path), Partial: true}); d.Guard != "" {
			deletions = append(deletions, d)
		} else {
			plain = append(plain, d)
		}
	}
	if deletions = append(deletions, plain...); len(deletions) == 0 {
		return nil, nil
	}
	remaining := b.namesAfter(c)
	var literals []string
	mentions := map[int]*regexp.Regexp{}
	for i, d := range deletions {
		if len(mentions) < searchedDeletions && utf8.ValidString(string(d.Path)) && !strings.Contains(string(d.Path), "\n") {
			var more []string
			more, mentions[i] = mention(d.Path, remaining[d.Path.Base()] > 0)
			literals = append(literals, more...)
		}
	}
	if len(literals) == 0 {
		return deletions, nil
	}
	// git takes each line for a pattern. A search that is cut or too slow costs references, and not the inspection.
	matches, err := b.Repo().Tree(commit).Search(ctx, gitrepo.Query{Pattern: strings.Join(literals, "\n"), Literal: true})
	if _, failed := errors.AsType[*gitrepo.Error](err); failed || ctx.Err() != nil {
		return nil, errors.Join(err, ctx.Err())
	}
	for i, pattern := range mentions {
		d := &deletions[i]
		d.Partial = err != nil
		for _, m := range matches {
			if !pattern.MatchString(m.Text) {
				continue
			}
			if len(d.References) == listedReferences {
				d.Partial = true
				break
			}
			d.References = append(d.References, Reference{m.Path, m.Line})
		}
	}
	return deletions, nil
}

// namesAfter counts the files of c's target by their last name.
func (b *Base) namesAfter(c Candidate) map[string]int {
	names := map[string]int{}
	for e := range b.listing.All {
		if e.Mode != gitrepo.Folder {
			names[e.Path.Base()]++
		}
	}
	for _, change := range c.record.Changes {
		if !change.New.Exists() {
			names[change.Path.Base()]--
		} else if !change.Old.Exists() {
			names[change.Path.Base()]++
		}
	}
	return names
}

var scriptExtensions = []string{".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".vue", ".svelte", ".rb"}

// mention returns what to search for to find references to a path, and the pattern that confirms one. A name that
// other files have too counts only with its folder.
func mention(p digest.Path, shared bool) ([]string, *regexp.Regexp) {
	folder, name := gitrepo.Split(p)
	if shared && folder != "" {
		name = folder.Base() + "/" + name
	}
	start := `(?:^|[^\w.-])`
	if shared && folder == "" {
		start = `(?:^|[^\w./-]|\./)`
	}
	literals, forms := []string{name}, []string{start + regexp.QuoteMeta(name) + `(?:$|[^\w-])`}
	// Imports leave out the extension.
	switch extension := path.Ext(name); {
	case len(name) == len(extension):
	case slices.Contains(scriptExtensions, extension):
		stem := "/" + strings.TrimSuffix(name, extension)
		literals, forms = append(literals, stem+`"`, stem+`'`), append(forms, regexp.QuoteMeta(stem)+`["']`)
	case extension == ".py":
		module := strings.ReplaceAll(strings.TrimSuffix(strings.TrimSuffix(name, extension), "/__init__"), "/", ".")
		literals = append(literals, "import "+module, "from "+module, "."+module)
		forms = append(forms, `^\s*(?:from|import)\b.*[\s.]`+regexp.QuoteMeta(module)+`\b`)
	}
	return literals, regexp.MustCompile(strings.Join(forms, "|"))
}
