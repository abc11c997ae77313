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

	"github.com/go-git/go-git/v5/plumbing"

	"everyline/digest"
	"everyline/executor"
)

// pathsPerRun keeps a command line within every system's limit.
const pathsPerRun = 50

// WorkTree converts between the files of a user's checkout and git's blobs, as their own git does. It writes to
// neither their files nor their repository.
type WorkTree struct {
	Dir string // its top folder
	// Modes is false where git is told that executable bits mean nothing.
	Modes bool

	repo *Repo
	git  git
}

// WorkTree returns the checkout's working tree. A bare repository has none.
func (c *Checkout) WorkTree(ctx context.Context) (*WorkTree, error) {
	out, err := c.user.text(ctx, "rev-parse", "--absolute-git-dir", "--show-toplevel")
	if err != nil {
		return nil, err
	}
	modes, err := c.user.text(ctx, "config", "--type=bool", "--default=true", "core.fileMode")
	if err != nil {
		return nil, err
	}
	gitDir, top, _ := strings.Cut(out, "\n")
	g := c.user.with("GIT_DIR="+gitDir, "GIT_WORK_TREE="+top, "GIT_OBJECT_DIRECTORY="+c.objects())
	g.dir = top
	g.config = []string{
		"core.splitIndex=false", "core.safecrlf=false", "core.sparseCheckout=false", "core.fsmonitor=false", "core.hooksPath=" + os.DevNull,
	}
	return &WorkTree{Dir: top, Modes: modes == "true", repo: &c.Repo, git: g}, nil
}

// Hash returns the blob that each of these regular files would be stored as.
func (w *WorkTree) Hash(ctx context.Context, paths []digest.Path) (map[digest.Path]digest.ObjectID, error) {
	ids := make(map[digest.Path]digest.ObjectID, len(paths))
	for some := range slices.Chunk(paths, pathsPerRun) {
		args := []string{"hash-object", "--"}
		for _, p := range some {
			args = append(args, string(p))
		}
		out, err := w.git.text(ctx, args...)
		if err != nil {
			return nil, err
		}
		lines := strings.Fields(out)
		if len(lines) != len(some) {
			return nil, fmt.Errorf("git named %d of %s", len(lines), digest.Count(len(some), "file"))
		}
		for i, p := range some {
			ids[p] = digest.ObjectID(lines[i])
		}
	}
	return ids, nil
}

// Render writes regular files under dir, at their paths, as git would write them in the working tree. The blob of
// files[i] comes from open(i).
func (w *WorkTree) Render(ctx context.Context, dir string, files []Entry, open func(i int) (io.ReadCloser, error)) (err error) {
	if len(files) == 0 {
		return nil
	}
	var listed strings.Builder
	for i, f := range files {
		if err := w.repo.writeObject(f.ID, plumbing.BlobObject, f.Size, func() (io.ReadCloser, error) { return open(i) }); err != nil {
			return err
		}
		fmt.Fprintf(&listed, "%s %s\t%s\x00", f.Mode, f.ID, string(f.Path))
	}
	indexDir, err := os.MkdirTemp(w.repo.own.dir, "render-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(indexDir)) }()
	g := w.git.with("GIT_INDEX_FILE=" + filepath.Join(indexDir, "index"))
	if _, err := g.run(ctx, executor.Command{Stdin: strings.NewReader(listed.String())}, "update-index", "-z", "--index-info"); err != nil {
		return err
	}
	_, err = g.text(ctx, "checkout-index", "--all", "--prefix="+dir+"/")
	return err
}
