package render

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"everyline/bot/render/markdown"
	"everyline/digest"
)

// MostBody is GitHub's limit on a pull request's body. It is in characters, so as bytes it is on the safe side.
const MostBody = 65_536

const (
	beginMarker markdown.Kind = "begin"
	endMarker   markdown.Kind = "end"
	// sealMarker holds the hash of the text as we wrote it, and the range that it describes.
	sealMarker markdown.Kind = "description"
)

// Body is a pull request's text, cut around our block. Put together, its parts are the text byte for byte.
type Body struct {
	Before string
	Block  string // with its markers; empty if there is none
	After  string
	// Stray marks a marker without its partner: someone has been at the block, and its extent is not known.
	Stray bool
}

// ParseBody finds our block. Markers in code or in a quotation are someone's words.
func ParseBody(text string) Body {
	begins, ends := markdown.Offsets(text, beginMarker), markdown.Offsets(text, endMarker)
	for _, end := range ends {
		if n, _ := slices.BinarySearch(begins, end); n > 0 {
			start, stop := begins[n-1], end+len(markdown.Marker(endMarker, ""))
			return Body{Before: text[:start], Block: text[start:stop], After: text[stop:]}
		}
	}
	return Body{Before: text, Stray: len(begins)+len(ends) > 0}
}

// Theirs returns what people wrote outside the block.
func (b Body) Theirs() string { return strings.TrimSpace(b.Before + b.After) }

// Inside returns the block's text without our markers.
func (b Body) Inside() string {
	text := strings.TrimSuffix(strings.TrimPrefix(b.Block, markdown.Marker(beginMarker, "")), markdown.Marker(endMarker, ""))
	return strings.TrimSpace(strings.Replace(text, markdown.Marker(sealMarker, b.seal()), "", 1))
}

func (b Body) seal() string {
	if seals := markdown.Markers(b.Block, sealMarker); len(seals) > 0 {
		return seals[0]
	}
	return ""
}

// Edited reports whether the block holds anything that we did not write.
func (b Body) Edited() bool {
	return b.Stray || b.Inside() != "" && !strings.HasPrefix(b.seal(), Fingerprint(b.Inside())+" ")
}

// Describes reports whether the block was written about that range.
func (b Body) Describes(rng digest.Range) bool { return strings.HasSuffix(b.seal(), " "+rng.String()) }

// Room returns how many bytes a description may have beside what people wrote.
func (b Body) Room() int {
	const forMarkers = 300
	return MostBody - len([]rune(b.Before+b.After)) - forMarkers
}

// With returns the body with another block. A first block follows the text; or precedes it, if the text leaves a
// fence or a comment open that would swallow the block.
func (b Body) With(block string) string {
	if b.Block != "" || b.Before == "" {
		return b.Before + block + b.After
	}
	if after := b.Before + "\n\n" + block; ParseBody(after).Block == block {
		return after
	}
	return block + "\n\n" + b.Before
}

// Block puts a description between our markers.
func Block(text string, rng digest.Range) string {
	return join(markdown.Marker(beginMarker, ""), text, markdown.Marker(sealMarker, Fingerprint(text)+" "+rng.String()), markdown.Marker(endMarker, ""))
}

// Fingerprint returns a short hash of a text. It passes over line ends, all of which GitHub's editor rewrites
// when any part of a body is saved.
func Fingerprint(text string) string {
	sum := sha256.Sum256([]byte(strings.ReplaceAll(strings.TrimSpace(text), "\r\n", "\n")))
	return fmt.Sprintf("%x", sum[:8])
}
