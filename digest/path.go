package digest

import (
	"path"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Path is a file's place in a repository, slash-separated, as the bytes that git stores. It need not be UTF-8.
type Path string

// String returns the path for display on one line. A path with control characters, invisible characters or
// invalid UTF-8 is quoted, so that no name can pass for another or forge a line of output.
func (p Path) String() string {
	s := string(p)
	if strings.ContainsFunc(s, func(r rune) bool { return r != utf8.RuneError && strconv.IsPrint(r) && hidden(r) }) {
		return strconv.QuoteToASCII(s) // Quote takes fillers and joiners for printable
	}
	if !utf8.ValidString(s) || strings.HasPrefix(s, `"`) || strings.ContainsFunc(s, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(s)
	}
	return s
}

// Base returns the last element of the path.
func (p Path) Base() string { return path.Base(string(p)) }

// Dir returns the folder that holds the path; "." at the root.
func (p Path) Dir() Path { return Path(path.Dir(string(p))) }

// Unicode returns the path as GitHub's API gives it, with U+FFFD for each invalid byte.
func (p Path) Unicode() Path { return Path([]rune(string(p))) }

// MarshalText keeps paths apart in JSON, which carries only UTF-8. A path is written as it is, unless it is not
// UTF-8 or could be taken for one that is not: then it is in double quotes, with \x escapes, as String shows it.
func (p Path) MarshalText() ([]byte, error) {
	if s := string(p); !utf8.ValidString(s) || looksEscaped(s) {
		return strconv.AppendQuote(nil, s), nil
	}
	return []byte(p), nil
}

// UnmarshalText undoes MarshalText.
func (p *Path) UnmarshalText(text []byte) error {
	if *p = Path(text); looksEscaped(string(text)) {
		*p = ParsePath(string(text))
	}
	return nil
}

func looksEscaped(s string) bool { return strings.HasPrefix(s, `"`) && strings.Contains(s, `\x`) }

// ParsePath reads a path as git or String prints it: plain, or in double quotes with C escapes.
func ParsePath(s string) Path {
	if strings.HasPrefix(s, `"`) {
		if plain, err := strconv.Unquote(s); err == nil {
			return Path(plain)
		}
	}
	return Path(s)
}
