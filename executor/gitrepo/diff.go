package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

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

// Digest measures a range. A listing that the executor cut gives ErrCut.
func (r *Repo) Digest(ctx context.Context, rng digest.Range) (digest.Digest, error) {
	if r.partial {
		// A diff in the user's repository makes git fetch the blobs that ours is about to borrow.
		if _, err := r.store.run(ctx, executor.Command{Stdout: io.Discard}, diffArgs(rng, "--shortstat")...); err != nil {
			return digest.Digest{}, err
		}
	}
	// One run prints both listings, so renames are searched for once. Only --raw lines start with a colon.
	out, err := r.own.text(ctx, diffArgs(rng, "--raw", "--no-abbrev", "--numstat")...)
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
	return digest.Distill(out[end:], out[:end]), nil
}

// Patches returns the hunks of some of a range's files, in their order. A file that git takes for binary has none.
// Each patch is held against the digest's counts, so no line can go missing unnoticed.
func (r *Repo) Patches(ctx context.Context, rng digest.Range, files []digest.File) ([]digest.Patch, error) {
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
		if err := r.own.stream(ctx, nil, read, diffArgs(rng, "--full-index", "--patch")...); err != nil {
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
	out, err := r.own.run(ctx, executor.Command{}, "diff", "--no-index", "--text", fmt.Sprintf("-U%d", contextLines), "--", a, b)
	if differ := saidNo(err) && len(out) > 0; err != nil && !differ {
		return nil, err
	}
	return digest.ParsePatch(string(out))
}
