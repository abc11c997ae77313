package gitrepo_test

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"everyline/digest"
	"everyline/executor/gitrepo"
	"everyline/executor/gitrepo/gittest"
)

func TestTreeReadsOnlyTheCommit(t *testing.T) {
	r := gittest.New(t)
	for name, target := range map[string]string{"inside": "dir/a b", "outside": "../x", "dangling": "nowhere", "loop": "loop"} {
		is(t, os.Symlink(target, filepath.Join(r.Dir, name)), nil)
	}
	commit := r.Commit(files{"dir/a b": "text", "empty": "", "\xff": "odd"})
	r.Write(files{"dir/a b": "edited since", "untracked": "x"})
	tree := r.Open().Tree(commit)

	paths, err := tree.Paths(t.Context())
	is(t, err, nil)
	equal(t, "paths", paths, []digest.Path{"dangling", "dir/a b", "empty", "inside", "loop", "outside", "\xff"})
	contents, err := tree.Read(t.Context(), append([]digest.Path{"", "dir", "absent 5", "untracked", "../x", "./empty", "a\nb", "empty/x"}, paths...))
	is(t, err, nil)
	equal(t, "contents", contents, map[digest.Path][]byte{"dir/a b": []byte("text"), "inside": []byte("text"), "empty": {}, "\xff": []byte("odd")})
}

func TestBlobs(t *testing.T) {
	r := gittest.New(t)
	r.Commit(files{"large": strings.Repeat("L", 1<<20), "small": "small"})
	large, small := digest.ObjectID(r.Git("rev-parse", "HEAD:large")), digest.ObjectID(r.Git("rev-parse", "HEAD:small"))
	repo := r.Open()

	var starts []string
	peek := func(_ digest.ObjectID, blob io.Reader) error {
		start, err := io.ReadAll(io.LimitReader(blob, 2))
		starts = append(starts, string(start))
		return err
	}
	is(t, repo.Blobs(t.Context(), []digest.ObjectID{large, small}, peek), nil)
	equal(t, "starts", starts, []string{"LL", "sm"})
	is(t, repo.Blobs(t.Context(), []digest.ObjectID{large}, func(digest.ObjectID, io.Reader) error { return io.ErrNoProgress }), io.ErrNoProgress)

	absent := digest.ObjectID(strings.Repeat("1", 40))
	equal(t, "a missing blob fails", repo.Blobs(t.Context(), []digest.ObjectID{absent, small}, peek) != nil, true)
	_, err := repo.Blob(t.Context(), absent)
	failedInGit(t, err)
}

func TestSearch(t *testing.T) {
	r := gittest.New(t)
	commit := r.Commit(files{"a.go": "one\nT.o\n--two\n", "d/b:\n.txt": "two\n", "bin": "two\x00", "many": strings.Repeat("m\n", 100_000)})
	tree := r.Open().Tree(commit)
	for query, want := range map[gitrepo.Query]string{
		{Pattern: "t.o|none"}:                             `[{a.go 3 --two} {"d/b:\n.txt" 1 two}]`,
		{Pattern: "t.o", Literal: true, IgnoreCase: true}: "[{a.go 2 T.o}]",
		{Pattern: "--two"}:                                "[{a.go 3 --two}]",
		{Pattern: "two", Within: "*.go"}:                  "[{a.go 3 --two}]",
		{Pattern: "two", Within: "--absent"}:              "[]",
	} {
		matches, err := tree.Search(t.Context(), query)
		is(t, err, nil)
		equal(t, query.Pattern, fmt.Sprint(matches), want)
	}
	_, err := tree.Search(t.Context(), gitrepo.Query{Pattern: "("})
	failedInGit(t, err)

	matches, err := tree.Search(t.Context(), gitrepo.Query{Pattern: "^m"})
	is(t, err, gitrepo.ErrCut)
	equal(t, "the last match that fits", matches[len(matches)-1], gitrepo.Match{Path: "many", Line: len(matches), Text: "m"})
}
