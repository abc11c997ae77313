package gitrepo_test

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"

	"everyline/digest"
	"everyline/executor/gitrepo"
	"everyline/executor/gitrepo/gittest"
)

// FuzzHunksRebuildTheFile holds that the hunks which are read from git turn one content into the other.
func FuzzHunksRebuildTheFile(f *testing.F) {
	repo := gittest.New(f).Open()
	f.Add("a\nb\nc\nd\ne\nf", "a\n@@ -1 +1 @@\nc\nd\ne\nf\n")
	f.Add("\x00\r\n\n\\ No newline at end of file\n", "\n-- a\n\xff")
	f.Fuzz(func(t *testing.T, before, after string) {
		patch, err := repo.DiffTexts(t.Context(), []byte(before), []byte(after), 1)
		is(t, err, nil)
		old, rebuilt, taken := slices.Collect(strings.Lines(before)), []string{}, 0
		for _, hunk := range patch {
			for _, line := range hunk.Lines {
				text := line.Text + map[bool]string{false: "\n"}[line.Unterminated]
				if line.Kind != digest.Addition {
					equal(t, "an old line", text, old[line.Old-1])
					rebuilt, taken = append(rebuilt, old[taken:line.Old-1]...), int(line.Old)
				}
				if line.Kind != digest.Deletion {
					rebuilt = append(rebuilt, text)
				}
			}
		}
		equal(t, "the file", strings.Join(append(rebuilt, old[taken:]...), ""), after)
	})
}

// FuzzNamesSurviveGit holds that a rename between any two paths comes back from each of git's listings as it went in.
func FuzzNamesSurviveGit(f *testing.F) {
	r := gittest.New(f)
	root, checkout := r.Commit(nil), r.Open()
	empty, err := checkout.Tree(root).List(f.Context())
	if err != nil {
		f.Fatal(err)
	}
	f.Add("src/old/x.go", "src/{a => b}/x.go")
	f.Add("é\t\"", ":a b\n/\xff ")
	f.Fuzz(func(t *testing.T, from, to string) {
		scratch, err := checkout.Scratch(t.TempDir())
		is(t, err, nil)
		commit := func(path, content string) digest.ObjectID {
			id := digest.ObjectID(plumbing.ComputeHash(plumbing.BlobObject, []byte(content)).String())
			is(t, scratch.WriteBlob(id, int64(len(content)), func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(content)), nil }), nil)
			tree, err := empty.Edit([]gitrepo.Entry{{Path: digest.Path(path), Mode: digest.Regular, ID: id}})
			if err != nil {
				return ""
			}
			made, err := scratch.WriteCommit(tree, root, gitrepo.Authorship{})
			is(t, err, nil)
			return made
		}
		if from == to || strings.Contains("/"+from+"/"+to+"/", "//") || strings.Contains(from+to, "\x00") || len(from+to) > 1000 {
			return
		}
		kept := strings.Repeat("kept\n", 9)
		rng := digest.Range{Base: commit(from, kept), Head: commit(to, kept+"more\n")}
		if !rng.Valid() {
			return
		}
		d, err := scratch.Digest(t.Context(), rng)
		is(t, err, nil)
		equal(t, "totals", d.Totals, digest.Totals{Files: 1, Additions: 1})
		equal(t, "the rename", []digest.Path{d.Files[0].OldPath, d.Files[0].Path}, []digest.Path{digest.Path(from), digest.Path(to)})
		patches, err := scratch.Patches(t.Context(), rng, d.Files)
		is(t, err, nil)
		equal(t, "lines", changedLines(patches[0]), " +more")
		listed, err := scratch.Tree(rng.Head).Paths(t.Context())
		is(t, err, nil)
		equal(t, "paths", listed, []digest.Path{digest.Path(to)})
		matches, err := scratch.Tree(rng.Head).Search(t.Context(), gitrepo.Query{Pattern: "more"})
		is(t, err, nil)
		equal(t, "matches", matches, []gitrepo.Match{{Path: digest.Path(to), Line: 10, Text: "more"}})
	})
}

// FuzzParseListing holds that a listing which is accepted is a tree of well-formed entries, each reached exactly once.
func FuzzParseListing(f *testing.F) {
	id := strings.Repeat("1", 40)
	f.Add(fmt.Sprintf("040000 tree %s       -\ta\x00100644 blob %[1]s      12\ta/b\n\x00160000 commit %[1]s       -\tsub\x00", id))
	for _, damaged := range []string{"   0\t00\x00", "100644 blob " + id + " 1\tcut", "100644 blob " + id + " -1\ta\x00", "100644 blob " + id + " 1\t/a\x00"} {
		f.Add(damaged)
	}
	f.Fuzz(func(t *testing.T, text string) {
		listing, err := gitrepo.ParseListing(digest.ObjectID(id), text)
		if err != nil {
			return
		}
		reached := listing.Children("")
		for i := 0; i < len(reached); i++ {
			entry := reached[i]
			found, _ := listing.Lookup(entry.Path)
			folder, name := gitrepo.Split(entry.Path)
			if found != entry || gitrepo.Join(folder, name) != entry.Path || !entry.ID.Valid() || entry.Size < 0 {
				t.Fatalf("%+v is accepted", entry)
			}
			reached = append(reached, listing.Children(entry.Path)...)
		}
		equal(t, "entries", len(reached), strings.Count(text, "\x00"))
	})
}
