package github

import (
	"context"

	gh "github.com/google/go-github/v62/github"

	"everyline/digest"
)

// MostFiles is where GitHub cuts a pull request's file list off.
const MostFiles = 3000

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
	files, err = collect(ctx, func(ctx context.Context, page gh.ListOptions) ([]*gh.CommitFile, *gh.Response, error) {
		return c.api(readPulls).PullRequests.ListFiles(ctx, c.repo.Owner, c.repo.Name, number, &page)
	}, fileOf)
	switch {
	case cannotDiff(err):
		return nil, false, nil
	case err != nil:
		return nil, false, c.failed(err, "list the files of #%d", number)
	}
	return files, len(files) < MostFiles, nil
}
