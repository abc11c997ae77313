package gitrepo

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"everyline/digest"
	"everyline/executor"
)

// diffArgs count as GitHub does: Myers, with renames at git's default similarity.
func diffArgs(rng digest.Range, options ...string) []string {
	return slices.Concat(
		[]string{"diff", "-M", "--ignore-submodules=none", "--no-ext-diff", "--no-textconv"},
		options,
		[]string{"--end-of-options", string(rng.Base), string(rng.Head), "--"})
}

// Digest measures a range. A listing that the executor cut gives ErrCut, and a change past a limit a *digest.Refusal.
func (r *Repo) Digest(ctx context.Context, rng digest.Range) (digest.Digest, error) {
	if r.partial {
		// A diff in the user's repository makes git fetch the blobs that ours is about to borrow.
		if _, err := r.store.run(ctx, executor.Command{Stdout: io.Discard}, diffArgs(rng, "--shortstat")...); err != nil {
			return digest.Digest{}, err
		}
	}
	// One run prints both listings, so renames are searched for once. Only --raw lines start with a colon.
	var out string
	err := r.diffing(ctx, func(ctx context.Context, g git) error {
		listing, err := g.run(ctx, executor.Command{Limit: mostListing}, diffArgs(rng, "--raw", "--no-abbrev", "--numstat")...)
		if out = string(listing); strings.Count(out, "\n:") >= digest.MostFiles {
			return unmeasurable(fmt.Sprintf("the change has more than %s files", humanize.Comma(digest.MostFiles)))
		}
		return err
	})
	if err != nil {
		return digest.Digest{}, err
	}
	end := 0
	for line := range strings.Lines(out) {
		if line[0] != ':' {
			break
		}
		end += len(line)
	}
	measured := digest.Distill(out[end:], out[:end])
	for _, f := range measured.Files {
		if max(strings.Count(string(f.Path), "/"), strings.Count(string(f.OldPath), "/")) >= digest.MostDepth {
			top, _, _ := strings.Cut(string(f.Path), "/")
			return digest.Digest{}, tooDeep(fmt.Sprintf("a path under %s is more than %d deep", digest.Path(top), digest.MostDepth))
		}
	}
	return measured, nil
}

// Patches returns the hunks of some of a range's files, in their order. A file that git takes for binary has none.
// Each patch is held against the digest's counts, so no line can go missing unnoticed.
func (r *Repo) Patches(ctx context.Context, rng digest.Range, files []digest.File) ([]digest.Patch, error) {
	if total := digest.Sum(files); total.Additions+total.Deletions > digest.MostLines {
		largest := slices.MaxFunc(files, func(a, b digest.File) int { return cmp.Compare(a.Churn(), b.Churn()) })
		return nil, digest.TooLarge(fmt.Sprintf("there are more than %s changed lines to read, %s of them in %s",
			humanize.Comma(digest.MostLines), humanize.Comma(int64(largest.Churn())), largest.Path))
	}
	wanted := map[digest.BlobPair]bool{}
	for _, f := range files {
		for _, pair := range f.Pairs() {
			wanted[pair] = true
		}
	}
	var found map[digest.BlobPair]digest.Patch
	read := func(diff io.Reader) (err error) {
		found, err = digest.ReadPatches(diff, wanted)
		return err
	}
	if len(wanted) > 0 {
		err := r.diffing(ctx, func(ctx context.Context, g git) error {
			return g.stream(ctx, nil, read, diffArgs(rng, "--full-index", "--patch")...)
		})
		if large, ok := errors.AsType[*digest.OverflowError](err); ok {
			at := slices.IndexFunc(files, func(f digest.File) bool { return slices.Contains(f.Pairs(), large.Largest) })
			err = digest.TooLarge(fmt.Sprintf("there is more than %s of diff to read, with the largest share in %s", humanize.IBytes(digest.MostBytes), files[at].Path))
		}
		if err != nil {
			return nil, err
		}
	}
	patches := make([]digest.Patch, len(files))
	for i, f := range files {
		for _, pair := range f.Pairs() {
			patches[i] = append(patches[i], found[pair]...)
		}
		if patches[i].Count(digest.Addition) < f.Additions || patches[i].Count(digest.Deletion) < f.Deletions {
			return nil, fmt.Errorf("git's patch of %s has fewer lines than its listing", f.Path)
		}
	}
	return patches, nil
}

// DiffTexts compares two contents as text, whatever bytes they hold, with that many lines of context.
func (r *Repo) DiffTexts(ctx context.Context, before, after []byte, contextLines int) (digest.Patch, error) {
	dir, err := os.MkdirTemp("", "everyline-diff-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	a, b := filepath.Join(dir, "a"), filepath.Join(dir, "b")
	if err := errors.Join(os.WriteFile(a, before, 0o600), os.WriteFile(b, after, 0o600)); err != nil {
		return nil, err
	}
	var out []byte
	err = r.diffing(ctx, func(ctx context.Context, g git) (err error) {
		out, err = g.run(ctx, executor.Command{Limit: digest.MostBytes}, "diff", "--no-index", "--text", fmt.Sprintf("-U%d", contextLines), "--", a, b)
		return err
	})
	switch differ := saidNo(err) && len(out) > 0; {
	case errors.Is(err, ErrCut), bytes.Count(out, []byte("\n")) > digest.MostLines:
		return nil, digest.TooLarge("the diff of one file is too large to read")
	case err != nil && !differ:
		return nil, err
	}
	return digest.ParsePatch(string(out))
}

// Patch returns a range as git apply takes it, binary files too.
func (r *Repo) Patch(ctx context.Context, rng digest.Range) ([]byte, error) {
	return r.own.run(ctx, executor.Command{}, diffArgs(rng, "--binary")...)
}
