package github_test

import (
	"fmt"
	"strings"
	"testing"

	"everyline/bot/github"
	"everyline/digest"
)

func TestATreeOfManyTextFilesTakesFewRequests(t *testing.T) {
	f := newFixture(t)
	files := map[string]string{"code.txt": "é\r\n", "old.txt": "", "image.png": "\x00", "latin.txt": "\xe9", "large.txt": strings.Repeat("a", 2<<20+1)}
	for i := range 200 {
		files[fmt.Sprint("file", i)] = fmt.Sprintln(i)
	}
	var edits []github.TreeEdit
	for path, content := range files {
		edits = append(edits, github.TreeEdit{Path: digest.Path(path), Mode: digest.Regular, Content: []byte(content)})
	}
	base := must(f.client.CreateTree(t.Context(), "4b825dc642cb6eb9a060e54bf8d69288fbee4904", edits)) // git's empty tree
	commit := must(f.client.CreateCommit(t.Context(), base, f.base, "Add files"))
	equal(t, "blobs sent apart", f.calls("/git/blobs"), 4)
	for _, path := range []string{"code.txt", "old.txt", "image.png", "latin.txt", "file199"} {
		content, found, err := f.client.Content(t.Context(), commit, digest.Path(path))
		equal(t, path, []any{string(content), found, err}, []any{files[path], true, nil})
	}
}
