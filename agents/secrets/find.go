package secrets

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"slices"
	"strings"

	"everyline/digest"
)

// match is a secret at a place in some content.
type match struct {
	rule       string
	secret     string
	start, end int
	line       int
	context    string // the start of its line
}

const contextSize = 200

// find returns the secrets in content, in order, none overlapping another.
func (s Scanner) find(path digest.Path, content []byte) []match {
	found := s.search(path, printable(content), decodeDepth)
	if narrow, runs := narrowed(content); len(runs) > 0 {
		for _, m := range s.search(path, printable(narrow), decodeDepth) {
			m.start, m.end = min(widen(runs, m.start), len(content)-1), min(widen(runs, m.end-1)+1, len(content))
			found = append(found, m)
		}
	}
	found = merge(found)
	line, lineStart, counted := 1, 0, 0
	for i := range found {
		m := &found[i]
		passed := content[counted:m.start]
		if n := bytes.Count(passed, []byte("\n")); n > 0 {
			line, lineStart = line+n, counted+bytes.LastIndexByte(passed, '\n')+1
		}
		text, _, _ := bytes.Cut(content[lineStart:min(len(content), lineStart+contextSize)], []byte("\n"))
		m.line, m.context, counted = line, string(text), m.start
	}
	return found
}

// merge makes one match of those that overlap. It is ours if any is, and otherwise that of the most specific rule.
func merge(found []match) (merged []match) {
	slices.SortStableFunc(found, func(a, b match) int { return cmp.Or(a.start-b.start, b.end-a.end) })
	for _, m := range found {
		if len(merged) == 0 || m.start >= merged[len(merged)-1].end {
			merged = append(merged, m)
			continue
		}
		last := &merged[len(merged)-1]
		if rank(m.rule) > rank(last.rule) {
			last.rule = m.rule
		}
		// Each part counts towards the secret, so that a new one cannot shelter behind one that was there.
		if last.end = max(last.end, m.end); len(last.secret) > farReach || !strings.Contains(last.secret, m.secret) {
			last.secret = shortened(last.secret) + m.secret
		}
	}
	return merged
}

// shortened keeps a chain of overlapping matches from growing without bound.
func shortened(secret string) string {
	if len(secret) <= farReach {
		return secret
	}
	sum := sha256.Sum256([]byte(secret))
	return string(sum[:])
}

func rank(rule string) int {
	switch rule {
	case OwnRule:
		return 2
	case genericRule:
		return 0
	}
	return 1
}

// printable returns content with a space for each byte that is not printable ASCII, so that a secret ends there.
func printable(content []byte) []byte {
	text := make([]byte, len(content))
	for i, b := range content {
		if text[i] = b; b > '~' || b < ' ' && b != '\n' && b != '\r' && b != '\t' {
			text[i] = ' '
		}
	}
	return text
}

// wideRun is where a run of UTF-16 starts, in narrowed content and in the original.
type wideRun struct{ at, from int }

// shortestWide is the fewest characters of UTF-16 that can hold a secret.
const shortestWide = 8

// narrowed returns the runs of ASCII that content holds as UTF-16, in either byte order, with a space after each.
func narrowed(content []byte) (narrow []byte, runs []wideRun) {
	if bytes.IndexByte(content, 0) < 0 {
		return nil, nil
	}
	for i := 0; i < len(content); i++ {
		end := i
		for end < len(content) && content[end] != 0 && content[end] <= '~' && (end+1 == len(content) || content[end+1] == 0) {
			end += 2
		}
		// In big-endian text, the last character has no zero after it.
		if end > i && end < len(content) && content[end] != 0 && content[end] <= '~' {
			end += 2
		}
		if end-i < 2*shortestWide {
			continue
		}
		runs = append(runs, wideRun{len(narrow), i})
		for ; i < end; i += 2 {
			narrow = append(narrow, content[i])
		}
		narrow, i = append(narrow, ' '), end-2
	}
	return narrow, runs
}

// widen returns where a byte of narrowed content came from.
func widen(runs []wideRun, at int) int {
	i, exact := slices.BinarySearchFunc(runs, at, func(r wideRun, at int) int { return r.at - at })
	if !exact {
		i--
	}
	return runs[i].from + 2*(at-runs[i].at)
}

// decodeDepth is how many layers of base64 are looked behind.
const decodeDepth = 2

// search applies every rule and credential to printable text.
func (s Scanner) search(path digest.Path, text []byte, depth int) []match {
	found := append(s.findOwn(text), findByRules(path, text)...)
	if depth == 0 {
		return found
	}
	// All that is decoded is searched at once, as a search has a cost of its own.
	var decoded []byte
	var sources []encoded
	for _, e := range encodedRuns(text) {
		if plain := decode(text[e.start:e.end]); plain != nil {
			e.at = len(decoded)
			decoded, sources = append(append(decoded, plain...), '\n'), append(sources, e)
		}
	}
	if len(decoded) == 0 {
		return found
	}
	source := func(at int) encoded {
		i, _ := slices.BinarySearchFunc(sources, at+1, func(e encoded, at int) int { return e.at - at })
		return sources[i-1]
	}
	for _, m := range s.search(path, printable(decoded), depth-1) {
		m.start, m.end = source(m.start).start, source(m.end-1).end
		found = append(found, m)
	}
	return found
}

// encoded is a run of base64 in a text, and where its decoding starts among the others.
type encoded struct{ start, end, at int }

const (
	shortestEncoded = 24
	shortestWrapped = 60 // encoders break lines at 60, 64 or 76 characters
)

func inBase64(b byte) bool {
	return b >= 'a' && b <= 'z' || b >= 'A' && b <= 'Z' || b >= '0' && b <= '9' || b == '+' || b == '/' || b == '-' || b == '_'
}

func encodedRuns(text []byte) (runs []encoded) {
	for i := 0; i < len(text); i++ {
		start, end := i, i
		for {
			from := i
			for i < len(text) && inBase64(text[i]) {
				i++
			}
			if i > from {
				end = i
			}
			if i-from < shortestWrapped || (i-from)%4 != 0 || i == len(text) || text[i] != '\n' && text[i] != '\r' {
				break
			}
			for i < len(text) && (text[i] == '\n' || text[i] == '\r' || text[i] == ' ') {
				i++
			}
		}
		if end-start >= shortestEncoded {
			runs = append(runs, encoded{start: start, end: end})
		}
		i = end
	}
	return runs
}

// decode returns what a run of base64 stands for, if that is text.
func decode(run []byte) []byte {
	standard := bytes.Map(func(r rune) rune {
		switch r {
		case '-':
			return '+'
		case '_':
			return '/'
		case ' ', '\r', '\n':
			return -1
		}
		return r
	}, run)
	// A stray last character is an error that leaves all the rest decoded.
	plain, _ := base64.RawStdEncoding.AppendDecode(nil, standard)
	odd := 0
	for _, b := range plain {
		if b > '~' || b < '\t' {
			odd++
		}
	}
	if odd*5 > len(plain) {
		return nil
	}
	return plain
}
