package llm

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// checkWhole fails with ErrShortened if the server's count of the prompt shows that it did not read all of it.
// A server that reports no count cannot be checked.
func (c *Client) checkWhole(request Request, reported int64) error {
	if reported == 0 {
		return nil
	}
	if least := request.leastTokens(c.source); reported < least {
		c.shortenedTo.Store(reported)
		return fmt.Errorf("%w (it read %d tokens of at least %d)", ErrShortened, reported, least)
	}
	// A server that cuts prompts to fit cuts them all to one size, which gives away losses too small to prove.
	if reported == c.shortenedTo.Load() {
		return fmt.Errorf("%w (it again read exactly %d tokens)", ErrShortened, reported)
	}
	return nil
}

// leastTokens returns a count that no server goes below if it reads the whole request. That is the floor of the
// text or, if higher, the server's own count at an earlier turn plus the floor of the text added since.
//
// Tool schemas and the model's own messages add nothing, because chat templates rewrite the first and may strip
// the reasoning from the second.
func (r Request) leastTokens(source string) int64 {
	least, size := floor(r.System), r.headSize()
	var written int64 // the model's output so far, which an earlier count may include and this one may not
	for _, message := range r.Messages {
		switch native := message.Native; {
		case message.Role != Assistant:
			least += floor(message.Text)
		case native != nil:
			// An earlier count holds only if the caller has left that part of the conversation alone. A tenth
			// is forgiven because a router may send each turn to a server with another template.
			if native.Source == source && native.PromptBytes == size {
				least = max(least, native.PromptTokens-native.PromptTokens/10-written)
			}
			written += native.OutputTokens
		default:
			written += int64(message.estimate())
		}
		size += message.size()
	}
	return least
}

// size returns the bytes of text in the request.
func (r Request) size() int {
	size := r.headSize()
	for _, message := range r.Messages {
		size += message.size()
	}
	return size
}

func (r Request) headSize() int {
	size := len(r.System)
	for _, tool := range r.Tools {
		size += len(tool.Name) + len(tool.Description) + len(tool.Schema)
	}
	return size
}

func (m Message) size() int {
	size := len(m.Text)
	for _, call := range m.Calls {
		size += len(call.Name) + len(call.Arguments)
	}
	return size
}

// floor returns a lower bound on the tokens in text.
//
// Tokenizers split text into words, punctuation and white space before they merge anything, so each such piece
// is a token at least, however long or repetitive it is. A tenth comes off for those that merge a little across
// pieces. Some gateways report a quarter of the characters in place of a count, so that caps the bound.
func floor(text string) int64 {
	var pieces int64
	for start := 0; start < len(text); {
		kind, end := pieceAt(text, start), start+1
		for end < len(text) && pieceAt(text, end) == kind {
			end++
		}
		before, run, after := text[:start], text[start:end], text[end:]
		switch {
		case kind == word:
			pieces += wordFloor(before, run)
		case kind == punctuation && !marksJoin(before, run, after), kind == blank && !blanksJoin(before, run):
			pieces++
		}
		start = end
	}
	return min(pieces-(pieces+9)/10, int64(utf8.RuneCountInString(text)/4))
}

// piece is a kind of run that tokenizers seldom merge across.
type piece uint8

const (
	word piece = iota // letters, digits and everything outside ASCII
	punctuation
	blank
)

var pieceOf = [classes]piece{mark: punctuation, space: blank, newline: blank}

func pieceAt(text string, i int) piece { return pieceOf[classOf[text[i]]] }

func endsIn(text string, kind piece) bool { return text != "" && pieceAt(text, len(text)-1) == kind }

// wordFloor counts a token for the word, and more if it is too varied for one: no token spans 32 changes of
// letter, or 8 in the scripts from kana upwards.
func wordFloor(before, run string) int64 {
	var variety int64
	var previous rune
	for _, letter := range run {
		switch {
		case letter == previous:
		case letter >= 'ぁ':
			variety += 4
		default:
			variety++
		}
		previous = letter
	}
	if stem, ok := strings.CutSuffix(before, "'"); ok && endsIn(stem, word) {
		return variety / 32 // the end of a contraction
	}
	return 1 + variety/32
}

// marksJoin reports whether punctuation can share a token with the next word, or with the end of the line before.
func marksJoin(before, run, after string) bool {
	return len(run) == 1 && after != "" && pieceAt(after, 0) == word || endsIn(strings.TrimRight(before, "\r\n"), punctuation)
}

// blanksJoin reports whether white space can share tokens: line ends with a mark before, one space with what follows.
func blanksJoin(before, run string) bool {
	if endsIn(before, punctuation) {
		run = strings.TrimLeft(run, "\r\n")
	}
	return run == "" || run == " " || run == "\t"
}
