package units

import (
	"slices"
	"strings"
)

var (
	modifiers = []string{
		"export", "default", "declare", "pub", "pub(crate)", "async", "unsafe", "abstract", "final", "sealed", "open",
		"override", "data", "static", "extern", "inline", "suspend",
	}
	// keywords begin a declaration at any depth; marginKeywords only at the margin, where they are not local.
	keywords = []string{
		"func", "fn", "fun", "def", "defp", "defmodule", "function", "class", "struct", "enum", "interface", "trait", "impl",
		"protocol", "typedef", "public", "protected", "private", "internal", "rpc", "CREATE", "ALTER", "DROP",
	}
	marginKeywords = []string{"type", "const", "var", "let", "val", "module", "message", "service", "model", "resource", "#define", "create", "alter", "drop"}
)

// IsDeclaration reports whether a line looks like the start of a declaration, in any common language. It guides
// what is shown first, never what is read.
func IsDeclaration(line string) bool {
	rest := strings.TrimLeft(line, " \t")
	margin := len(rest) == len(line)
	for {
		word, tail, more := strings.Cut(rest, " ")
		switch {
		case !more || strings.HasPrefix(tail, "=") || strings.HasPrefix(tail, ":="):
			return false
		case slices.Contains(keywords, word), margin && slices.Contains(marginKeywords, word):
			return true
		case !slices.Contains(modifiers, word):
			return false
		}
		rest = tail
	}
}

// Signature returns a declaration's first line, trimmed to a length fit for a heading.
func Signature(line string) string {
	const most = 160
	line = strings.TrimSpace(line)
	return strings.ToValidUTF8(line[:min(len(line), most)], "")
}
