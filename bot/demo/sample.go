// Package demo is the story that everyline demo tells: a sample pull request, a model's recorded answers about it,
// and the requests that show a review, a refusal and coding. The server that it plays against is the real one.
package demo

import (
	"embed"
	"io/fs"
	"strings"

	"everyline/bot/github/standin"
)

// sample holds a small Python project before and after a change. A file with ITEM in its name stands for one file
// for each of the items, unless that item has its own.
//
//go:embed sample
var sample embed.FS

var items = strings.Fields("account basket coupon customer invoice order payment product refund review shipment supplier warehouse")

func sampleFiles(version string) (map[string]string, error) {
	files, root := map[string]string{}, "sample/"+version+"/"
	err := fs.WalkDir(sample, strings.TrimSuffix(root, "/"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := sample.ReadFile(path)
		for _, item := range items {
			name := strings.ReplaceAll(strings.TrimPrefix(path, root), "ITEM", item)
			if _, own := files[name]; !own || !strings.Contains(path, "ITEM") {
				files[name] = strings.ReplaceAll(string(content), "ITEM", item)
			}
		}
		return err
	})
	return files, err
}

// openSample creates the repository and its pull request.
func openSample(hub *standin.Server) (*standin.Repo, int, error) {
	repo, err := hub.NewRepo("example/storefront")
	if err != nil {
		return nil, 0, err
	}
	for _, commit := range []struct{ branch, from, version string }{{standin.DefaultBranch, "", "base"}, {"shops", standin.DefaultBranch, "head"}} {
		files, err := sampleFiles(commit.version)
		if err != nil {
			return nil, 0, err
		}
		files["logo.png"] = "\x89PNG\r\n\x1a\n\x00\x01\x02\x03" + commit.version
		if _, err := repo.Commit(commit.branch, commit.from, files); err != nil {
			return nil, 0, err
		}
	}
	number, err := repo.OpenPull("shops", standin.DefaultBranch, "Serve many shops from one database",
		"Every query is now scoped to the caller's shop.", standin.Author)
	return repo, number, err
}
