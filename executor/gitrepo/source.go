package gitrepo

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"everyline/digest"
	"everyline/executor"
)

const (
	searchTimeout = 30 * time.Second
	searchLimit   = 4 << 20
)

// Blobs streams the contents of blobs to visit, in order, from one git process. A missing blob is an error.
func (r *Repo) Blobs(ctx context.Context, ids []digest.ObjectID, visit func(digest.ObjectID, io.Reader) error) error {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = string(id)
	}
	seen := 0
	err := r.catFile(ctx, names, func(i int, content *io.LimitedReader) error {
		seen++
		return visit(ids[i], content)
	})
	if err == nil && seen < len(ids) {
		return fmt.Errorf("the repository lacks %s of the change", digest.Count(len(ids)-seen, "blob"))
	}
	return err
}

// Blob returns the contents of one blob; of the empty id, none.
func (r *Repo) Blob(ctx context.Context, id digest.ObjectID) ([]byte, error) {
	if id == "" {
		return nil, nil
	}
	content, err := r.store.run(ctx, executor.Command{Limit: mostContent}, "cat-file", "blob", string(id))
	if errors.Is(err, ErrCut) {
		return nil, tooLong("the file whose blob is " + id.Short())
	}
	return content, err
}

// catFile visits those of the named objects that are blobs.
func (r *Repo) catFile(ctx context.Context, names []string, visit func(int, *io.LimitedReader) error) error {
	if len(names) == 0 {
		return nil
	}
	read := func(out io.Reader) error {
		in := bufio.NewReader(out)
		for i := range names {
			// "ID TYPE SIZE" or, for a link that leads nowhere, "KIND SIZE"; then that many bytes. Or "NAME missing".
			header, err := in.ReadString('\n')
			if err != nil {
				return fmt.Errorf("read objects: %w", err)
			}
			kind, last := header, ""
			if at := strings.LastIndexByte(header, ' '); at >= 0 {
				kind, last = header[:at], strings.TrimSpace(header[at:])
			}
			size, err := strconv.ParseInt(last, 10, 64)
			if err != nil {
				continue
			}
			content := &io.LimitedReader{R: in, N: size}
			if strings.HasSuffix(kind, " blob") {
				if err := visit(i, content); err != nil {
					return err
				}
			}
			if _, err := in.Discard(int(content.N) + 1); err != nil {
				return fmt.Errorf("read objects: %w", err)
			}
		}
		return nil
	}
	return r.store.stream(ctx, strings.NewReader(strings.Join(names, "\n")+"\n"), read, "cat-file", "--batch", "--buffer", "--follow-symlinks")
}

// Tree is the files of one commit.
type Tree struct {
	repo   *Repo
	commit digest.ObjectID
}

// Tree returns the files of a commit.
func (r *Repo) Tree(commit digest.ObjectID) Tree { return Tree{r, commit} }

// Paths lists every file.
func (t Tree) Paths(ctx context.Context) ([]digest.Path, error) {
	out, err := t.repo.own.text(ctx, "ls-tree", "-r", "-z", "--name-only", string(t.commit))
	var paths []digest.Path
	for name := range strings.FieldsFuncSeq(out, func(r rune) bool { return r == 0 }) {
		paths = append(paths, digest.Path(name))
	}
	return paths, err
}

// Read returns the contents of those paths that are files. It follows symbolic links that stay inside the commit.
func (t Tree) Read(ctx context.Context, paths []digest.Path) (map[digest.Path][]byte, error) {
	var asked []digest.Path
	var names []string
	for _, p := range paths {
		// git reads one name a line, and takes a leading "./" or "../" as relative to where it runs.
		if !strings.ContainsAny(string(p), "\r\n\x00") && !strings.HasPrefix(string(p), "./") && !strings.HasPrefix(string(p), "../") {
			asked, names = append(asked, p), append(names, string(t.commit)+":"+string(p))
		}
	}
	contents := make(map[digest.Path][]byte, len(asked))
	room := int64(mostContent)
	err := t.repo.catFile(ctx, names, func(i int, content *io.LimitedReader) error {
		if room -= content.N; room < 0 {
			return tooLong(asked[i].String())
		}
		contents[asked[i]] = make([]byte, content.N)
		_, err := io.ReadFull(content, contents[asked[i]])
		return err
	})
	return contents, err
}

// Query is a search of one commit.
type Query struct {
	Pattern    string // a POSIX extended regular expression
	Literal    bool
	IgnoreCase bool
	Functions  bool   // also return the other lines of the function around each match
	Within     string // a folder, file or glob; empty for all
}

// Match is a line that a search found.
type Match struct {
	Path digest.Path
	Line int
	Text string
}

// Search finds lines in the text files. With ErrCut it returns the matches that fit.
func (t Tree) Search(ctx context.Context, q Query) ([]Match, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, searchTimeout, errors.New("the search took too long"))
	defer cancel()
	args := []string{"grep", "-z", "-n", "-I", "-E"}
	if q.Literal {
		args = append(args, "-F")
	}
	if q.IgnoreCase {
		args = append(args, "-i")
	}
	if q.Functions {
		args = append(args, "--function-context")
	}
	args = append(args, "-e", q.Pattern, string(t.commit), "--")
	if q.Within != "" {
		args = append(args, q.Within)
	}
	g := t.repo.own
	g.strict = true
	out, err := g.run(ctx, executor.Command{Limit: searchLimit}, args...)
	if failure, ok := errors.AsType[*Error](err); ok && saidNo(err) && failure.Stderr == "" {
		return nil, nil
	}
	// Each match is "COMMIT:PATH\0LINE\0TEXT\n", and a line "--" stands between functions.
	var matches []Match
	for rest := string(out); ; {
		name, tail, _ := strings.Cut(strings.TrimPrefix(rest, "--\n"), "\x00")
		number, tail, _ := strings.Cut(tail, "\x00")
		text, tail, whole := strings.Cut(tail, "\n")
		if !whole {
			return matches, err
		}
		line, _ := strconv.Atoi(number)
		matches = append(matches, Match{digest.Path(strings.TrimPrefix(name, string(t.commit)+":")), line, text})
		rest = tail
	}
}
