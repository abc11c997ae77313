package digest_test

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"everyline/digest"
)

const twoHunks = `--- a/x
+++ b/x
@@ -1,2 +1,2 @@ func f() {
 same
--- a/old
+@@ -9 +9 @@
@@ -10 +10,0 @@
-last
\ No newline at end of file
`

func TestParsePatch(t *testing.T) {
	patch, err := digest.ParsePatch(twoHunks)
	equal(t, "error", err, nil)
	equal(t, "patch", patch, digest.Patch{
		{Section: "func f() {", Lines: []digest.Line{
			{Kind: digest.Context, Text: "same", Old: 1, New: 1},
			{Kind: digest.Deletion, Text: "-- a/old", Old: 2},
			{Kind: digest.Addition, Text: "@@ -9 +9 @@", New: 2},
		}},
		{Lines: []digest.Line{{Kind: digest.Deletion, Text: "last", Old: 10, Unterminated: true}}},
	})
	equal(t, "deletions", patch.Count(digest.Deletion), 2)

	for _, c := range []struct {
		side        digest.Side
		first, last int
		want        bool
	}{
		{digest.New, 1, 2, true}, {digest.Old, 10, 10, true},
		{digest.New, 10, 10, false}, {digest.Old, 2, 10, false}, {digest.New, 2, 1, false}, {digest.New, 0, 0, false},
	} {
		equal(t, fmt.Sprint("anchors ", c), patch.Anchors(c.side, c.first, c.last), c.want)
	}
}

func TestParsePatchRefusesDamage(t *testing.T) {
	for _, text := range []string{
		"@@ -1,2 +1,2 @@\n a\n", "@@ -1 +1 @@\n a\n+b\n", "@@ -1,2 +1,2 @@\n a\n@@ -5 +5 @@\n a\n", "@@ -x +1 @@\n", "@@ -1 +1 @@\n\n",
		"@@ -1,999999999 +1 @@\n",
	} {
		if patch, err := digest.ParsePatch(text); err == nil {
			t.Errorf("%q was read as %v", text, patch)
		}
	}
}

func TestReadPatches(t *testing.T) {
	// The long line is longer than the reader's buffer, and its second chunk looks like a header.
	long := strings.Repeat("x", 64<<10-1) + "diff --git a/y b/y"
	diff := "diff --git a/a b/a\nindex 1..2 100644\n@@ -1 +1,2 @@\n-index 3..4\n+" + long + "\n+end\n" +
		"diff --git a/b b/c\nrename from b\nrename to c\n" +
		"diff --git a/d b/d\nindex 3..4 100644\n@@ -1 +1 @@\n-not\n+wanted\n" +
		"diff --git a/e b/e\nnew file mode 100644\nindex 000..5\n@@ -0,0 +1 @@\n+new\n"
	edited, added := digest.BlobPair{Old: "1", New: "2"}, digest.BlobPair{New: "5"}
	wanted := map[digest.BlobPair]bool{edited: true, added: true}

	patches, err := digest.ReadPatches(strings.NewReader(diff), wanted)
	if err != nil || len(patches) != 2 {
		t.Fatalf("%d patches, %v", len(patches), err)
	}
	equal(t, "the long line is whole", patches[edited][0].Lines[1].Text == long, true)
	equal(t, "added", patches[added], digest.Patch{{Lines: []digest.Line{{Kind: digest.Addition, Text: "new", New: 1}}}})

	_, err = digest.ReadPatches(strings.NewReader(strings.TrimSuffix(diff, "+new\n")), wanted)
	equal(t, "a short diff fails", err != nil, true)
	_, err = digest.ReadPatches(io.MultiReader(strings.NewReader(diff), iotest.ErrReader(io.ErrClosedPipe)), wanted)
	equal(t, "a broken stream fails", errors.Is(err, io.ErrClosedPipe), true)
}

func BenchmarkReadPatches(b *testing.B) {
	for _, files := range []int{500, 5000} {
		var diff strings.Builder
		wanted := map[digest.BlobPair]bool{}
		for i := range files {
			id := digest.ObjectID(fmt.Sprintf("%040d", i+1))
			wanted[digest.BlobPair{New: id}] = true
			fmt.Fprintf(&diff, "diff --git a/x b/x\nindex 0..%s\n@@ -0,0 +1,50 @@\n%s", id, strings.Repeat("+\ttotal += price(item, quantity)\n", 50))
		}
		b.Run(fmt.Sprint(files), func(b *testing.B) {
			b.SetBytes(int64(diff.Len()))
			for b.Loop() {
				patches, _ := digest.ReadPatches(strings.NewReader(diff.String()), wanted)
				equal(b, "patches", len(patches), files)
			}
		})
	}
}
