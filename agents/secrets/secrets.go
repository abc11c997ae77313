// Package secrets finds credentials in changes and in outgoing text, and hides them.
//
// It looks for what gitleaks' rules describe, and for our own live credentials, whole or in fragments. Both are also
// found in binary and UTF-16 content and behind base64. Nothing that the author of a change can choose turns a rule
// off: no comment, no file name, and no other text on the line. A Hit never holds the secret.
//
// Nothing is stored. The rules are parsed at the first scan, and each is compiled when one of its keywords is first seen.
package secrets

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"everyline/digest"
)

// OwnRule is the rule of a hit on one of our own credentials.
const OwnRule = "own-credential"

// Hit is a suspected secret.
type Hit struct {
	// ID is eight hexadecimal digits, the same wherever and whenever this content is scanned.
	ID   string      `json:"id"`
	Rule string      `json:"rule"`
	Path digest.Path `json:"path"`           // with any secret in it hidden
	Line int         `json:"line,omitempty"` // where it starts; 0 if it is the path, or the file as a whole
	Own  bool        `json:"own,omitempty"`  // it is one of our credentials, and must never be released
}

// Scanner finds secrets. It is immutable, and its zero value knows no credentials of ours.
type Scanner struct{ own [][]byte }

// New returns a scanner that also knows our own credentials: tokens, keys in PEM form and passwords. One that is
// shorter than eight bytes cannot be told from ordinary text, and is passed over.
func New(own ...string) Scanner { return Scanner{}.With(own...) }

// With returns a scanner that knows more credentials, such as a token that was just minted.
func (s Scanner) With(own ...string) Scanner {
	s.own = slices.Clip(s.own)
	for _, credential := range own {
		s.own = append(s.own, needles(credential)...)
	}
	return s
}

// ScanText scans outgoing text. Its hits carry name as their path.
func (s Scanner) ScanText(name, text string) []Hit {
	return s.hits(digest.Path(name), s.find("", []byte(text)))
}

// ScanChange scans what a change adds to a file, and a new file's path. before is nil for a new file; for a renamed one,
// pass the former contents. A secret that the file already held is no hit, unless it now holds it more often.
func (s Scanner) ScanChange(path digest.Path, before, after []byte) []Hit {
	var found []match
	if !bytes.Equal(before, after) {
		found = added(s.find(path, after), func() []match { return s.find(path, before) })
		if len(after) > 0 {
			found = append(found, byName(path)...)
		}
	}
	if before == nil {
		for _, m := range s.find("", []byte(path)) {
			m.line = 0
			found = append(found, m)
		}
	}
	return s.hits(path, found)
}

// added drops as many matches of each secret as the former contents had, first those whose line is unchanged.
func added(found []match, former func() []match) []match {
	if len(found) == 0 {
		return nil
	}
	type place struct{ secret, line string }
	held, heldAt := map[string]int{}, map[place]int{}
	for _, m := range former() {
		held[m.secret]++
		heldAt[place{m.secret, m.context}]++
	}
	found = slices.DeleteFunc(found, func(m match) bool {
		at := place{m.secret, m.context}
		if heldAt[at] == 0 {
			return false
		}
		heldAt[at]--
		held[m.secret]--
		return true
	})
	return slices.DeleteFunc(found, func(m match) bool {
		held[m.secret]--
		return held[m.secret] >= 0
	})
}

// guessable is the length below which a secret could be found from a hash of it, by trying.
const guessable = 20

func (s Scanner) hits(path digest.Path, found []match) (hits []Hit) {
	if len(found) == 0 {
		return nil
	}
	shown := digest.Path(s.Hide(string(path)))
	for _, m := range found {
		subject := m.secret
		if len(subject) < guessable {
			subject = fmt.Sprint(m.line)
		}
		sum := sha256.Sum256([]byte(m.rule + "\x00" + string(path) + "\x00" + subject))
		hits = append(hits, Hit{fmt.Sprintf("%.4x", sum), m.rule, shown, m.line, m.rule == OwnRule})
	}
	slices.SortFunc(hits, func(a, b Hit) int { return cmp.Or(a.Line-b.Line, strings.Compare(a.ID, b.ID)) })
	return slices.Compact(hits)
}

// Hide returns text with each secret replaced by "[hidden]". Text without one comes back unchanged.
func (s Scanner) Hide(text string) string {
	var out strings.Builder
	found, done := s.find("", []byte(text)), 0
	if len(found) == 0 {
		return text
	}
	for _, m := range found {
		if m.start >= done {
			out.WriteString(text[done:m.start])
			out.WriteString("[hidden]")
		}
		done = max(done, m.end)
	}
	return out.String() + text[done:]
}
