package units

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"everyline/digest"
)

// content is what one pass over a blob showed.
type content struct {
	size   int64
	opaque bool // not text, even with its NUL bytes set aside
}

type contents map[digest.ObjectID]content

// inspect looks through the files that git takes for binary, which it does on a single NUL byte.
func inspect(ctx context.Context, repo Repo, files []digest.File) (contents, error) {
	found := contents{}
	var ids []digest.ObjectID
	for _, f := range files {
		for _, v := range []digest.Version{f.Old, f.New} {
			if v.Blob != "" && v.Mode != digest.Submodule {
				ids = append(ids, v.Blob)
			}
		}
	}
	slices.Sort(ids)
	err := repo.Blobs(ctx, slices.Compact(ids), func(id digest.ObjectID, blob io.Reader) (err error) {
		found[id], err = measure(blob)
		return err
	})
	return found, err
}

func measure(blob io.Reader) (content, error) {
	in := bufio.NewReader(blob)
	start, _ := in.Peek(2)
	declared := string(start) == "#!" || hasUTF16Mark(start)
	var size, nuls, odd int64
	for {
		r, n, err := in.ReadRune()
		switch {
		case errors.Is(err, io.EOF):
			return content{size, !declared && size > 0 && odd*10 >= size-nuls}, nil
		case err != nil:
			return content{}, err
		case r == 0:
			nuls++
		case r == utf8.RuneError && n == 1, r < ' ' && !strings.ContainsRune("\t\n\v\f\r\x1b", r):
			odd++
		}
		size += int64(n)
	}
}

// binary reports whether one side of a file is a true binary. Source is never one, whatever is padded into it.
func (c contents) binary(f digest.File, v digest.Version) bool {
	return c[v.Blob].opaque && !sourceName(f.Path) && !sourceName(f.PathAt(digest.Old))
}

// sourceNames are the extensions, and the names without one, of files that some tool runs or obeys as text.
var sourceNames = strings.Fields(`go c h cc cpp cxx hh hpp m mm cs fs java kt kts scala groovy gradle rs swift zig dart py pyi rb rake php phtml
 pl pm lua r jl js mjs cjs jsx ts mts cts tsx vue svelte astro coffee ex exs erl hs ml clj el lisp sh bash zsh fish ps1 psm1 bat cmd vb vbs tcl
 sql html htm css scss less xml svg json jsonc yml yaml toml ini cfg conf env properties tf hcl nix cmake mk bzl proto graphql md rst txt
 lock lockfile resolved sum gitattributes gitmodules npmrc yarnrc envrc bashrc zshrc htaccess codeowners
 makefile dockerfile containerfile gemfile rakefile jenkinsfile vagrantfile procfile configure`)

func sourceName(p digest.Path) bool {
	name := strings.ToLower(p.Base())
	return slices.Contains(sourceNames, name[strings.LastIndexByte(name, '.')+1:]) ||
		name == "go.mod" || strings.HasPrefix(name, ".env.") || strings.HasPrefix(name, "dockerfile.")
}

func hasUTF16Mark(data []byte) bool {
	return bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff"))
}

// plainRun is text that a tool would read byte by byte; taken for UTF-16, it would turn into unrelated characters.
var plainRun = regexp.MustCompile(`[\t\n\r -~]{16}`)

// Decode returns a file's content as UTF-8 if it was saved as UTF-16, and otherwise as it is. Content that git shows
// as text, having no NUL byte, is left so, as is content that would lose a byte.
func Decode(data []byte) []byte {
	if hasUTF16Mark(data) && bytes.IndexByte(data, 0) >= 0 && !plainRun.Match(data) {
		text, err := unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Bytes(data)
		if err == nil && !bytes.ContainsRune(text, utf8.RuneError) {
			return text
		}
	}
	return data
}
