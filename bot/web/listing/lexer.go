package listing

import (
	"cmp"
	"path"
	"slices"
	"sort"
	"strings"
	"sync"

	"github.com/alecthomas/chroma/v2"
	"github.com/alecthomas/chroma/v2/lexers"
)

// lexerFor does in microseconds what lexers.Match does in milliseconds, by trying only the patterns that could fit.
func lexerFor(name string) chroma.Lexer {
	index := lexerIndex()
	var matched chroma.PrioritisedLexers
	for _, p := range slices.Concat(index[path.Ext(name)], index[anyExtension]) {
		if fits, _ := path.Match(p.glob, name); fits {
			matched = append(matched, p.lexer)
		}
	}
	if sort.Stable(matched); len(matched) == 0 {
		return nil
	}
	return matched[0]
}

type pattern struct {
	glob  string
	lexer chroma.Lexer
}

const anyExtension = "*"

var lexerIndex = sync.OnceValue(func() map[string][]pattern {
	index := map[string][]pattern{}
	for _, lexer := range lexers.GlobalLexerRegistry.Lexers {
		for _, glob := range lexer.Config().Filenames {
			extension := path.Ext(glob)
			if strings.ContainsAny(cmp.Or(extension, glob), "*?[]") {
				extension = anyExtension
			}
			index[extension] = append(index[extension], pattern{glob, lexer})
		}
	}
	return index
})
