package policy

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"everyline/digest"
)

// texts holds files as text, without a byte order mark and with LF line ends.
type texts map[digest.Path]string

// source reads text from a Tree, and asks it only for files that exist.
type source struct {
	tree   Tree
	exists map[digest.Path]bool
	ruled  folderSet // those that hold attributes or instructions
}

func openSource(ctx context.Context, tree Tree) (source, error) {
	paths, err := tree.Paths(ctx)
	if err != nil {
		return source{}, fmt.Errorf("list the trusted commit: %w", err)
	}
	s := source{tree, make(map[digest.Path]bool, len(paths)), folderSet{}}
	for _, path := range paths {
		s.exists[path] = true
		if name := digest.Path(path.Base()); name == attributesFile || name == agentsFile || name == claudeFile {
			s.ruled[path.Dir()] = true
		}
	}
	return s, nil
}

func (s source) read(ctx context.Context, paths []digest.Path) (texts, error) {
	paths = slices.DeleteFunc(slices.Clone(paths), func(path digest.Path) bool { return !s.exists[path] })
	if len(paths) == 0 {
		return texts{}, nil
	}
	contents, err := s.tree.Read(ctx, paths)
	if err != nil {
		return nil, fmt.Errorf("read the trusted commit: %w", err)
	}
	return decodeTexts(contents)
}

// ReadTexts returns the text of each file of a tree that is wanted.
func ReadTexts(ctx context.Context, tree Tree, wanted func(digest.Path) bool) (map[digest.Path]string, error) {
	paths, err := tree.Paths(ctx)
	if err != nil {
		return nil, err
	}
	contents, err := tree.Read(ctx, slices.DeleteFunc(paths, func(p digest.Path) bool { return !wanted(p) }))
	if err != nil {
		return nil, err
	}
	return decodeTexts(contents)
}

func decodeTexts(contents map[digest.Path][]byte) (texts, error) {
	files := make(texts, len(contents))
	lineEnds := strings.NewReplacer("\r\n", "\n", "\r", "\n")
	for path, content := range contents {
		text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
		if err != nil {
			return nil, fmt.Errorf("decode %s: %w", path, err)
		}
		files[path] = lineEnds.Replace(string(text))
	}
	return files, nil
}
