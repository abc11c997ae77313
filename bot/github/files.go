package github

import (
	"context"
	"slices"

	gh "github.com/google/go-github/v62/github"
	"golang.org/x/sync/errgroup"

	"everyline/digest"
)

// MostFiles is where GitHub cuts a pull request's file list off.
const MostFiles = 3000

const parallelPages = 6

// FileStatus says what happened to a file.
type FileStatus string

// The usual statuses, as GitHub names them.
const (
	FileAdded    FileStatus = "added"
	FileRemoved  FileStatus = "removed"
	FileModified FileStatus = "modified"
	FileRenamed  FileStatus = "renamed"
	FileChanged  FileStatus = "changed"
)

// File is one entry of a pull request's file list. Its paths came through JSON: see [digest.Path.Unicode].
type File struct {
	Path, OldPath        digest.Path
	Status               FileStatus
	Additions, Deletions int
	Patch                string // hunks only; empty for a binary, a pure rename or a large diff, which take no line comment
}

func fileOf(f *gh.CommitFile) File {
	return File{
		Path:      digest.Path(f.GetFilename()),
		OldPath:   digest.Path(f.GetPreviousFilename()),
		Status:    FileStatus(f.GetStatus()),
		Additions: f.GetAdditions(),
		Deletions: f.GetDeletions(),
		Patch:     f.GetPatch(),
	}
}

// Files returns GitHub's list of the files that the pull request changes now. It is not complete when it reaches
// [MostFiles]; when GitHub cannot generate the diff, it is empty and not complete.
func (c *Client) Files(ctx context.Context, number int) (files []File, complete bool, err error) {
	files, err = c.allFiles(ctx, number)
	switch {
	case cannotDiff(err):
		return nil, false, nil
	case err != nil:
		return nil, false, c.failed(err, "list the files of #%d", number)
	}
	return files, len(files) < MostFiles, nil
}

// allFiles fetches the pages that the first one announces in parallel, and follows the last to the end of the list.
func (c *Client) allFiles(ctx context.Context, number int) ([]File, error) {
	group, groupCtx := errgroup.WithContext(ctx)
	fetch := func(page gh.ListOptions) ([]*gh.CommitFile, *gh.Response, error) {
		return c.api(readPulls).PullRequests.ListFiles(groupCtx, c.repo.Owner, c.repo.Name, number, &page)
	}
	group.SetLimit(1 + parallelPages)
	var pages [MostFiles / pageSize][]File
	group.Go(func() error {
		first, response, err := fetch(gh.ListOptions{Page: 1, PerPage: pageSize})
		if err != nil {
			return err
		}
		pages[0] = converted(first, fileOf)
		last := min(max(response.LastPage, response.NextPage), len(pages))
		for page := 2; page <= last; page++ {
			group.Go(func() (err error) {
				if page == last {
					pages[page-1], err = collect(page, fetch, fileOf)
					return err
				}
				items, _, err := fetch(gh.ListOptions{Page: page, PerPage: pageSize})
				pages[page-1] = converted(items, fileOf)
				return err
			})
		}
		return nil
	})
	err := group.Wait()
	return slices.Concat(pages[:]...), err
}
