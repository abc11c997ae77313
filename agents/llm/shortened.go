package llm

import "fmt"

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
	const longestWord = 32 // no token spans more changes of letter
	var pieces, characters int64
	for start := 0; start < len(text); {
		kind, end, changes := pieceOf[classOf[text[start]]], start, int64(0)
		for ; end < len(text) && pieceOf[classOf[text[end]]] == kind; end++ {
			if classOf[text[end]] != trail {
				characters++
			}
			if end > start && text[end] != text[end-1] {
				changes++
			}
		}
		switch {
		case kind == word:
			pieces += 1 + changes/longestWord
		case standsAlone(text, start, end):
			pieces++
		}
		start = end
	}
	return min(pieces-(pieces+9)/10, characters/4)
}

// piece is a kind of run that tokenizers do not merge across.
type piece uint8

const (
	word piece = iota
	punctuation
	blank
)

var pieceOf = [classes]piece{mark: punctuation, space: blank, newline: blank}

// standsAlone reports whether the punctuation or white space text[start:end] needs a token of its own.
func standsAlone(text string, start, end int) bool {
	if classOf[text[start]] == mark { // a single mark can join the word after it
		return end-start > 1 || end == len(text) || pieceOf[classOf[text[end]]] != word
	}
	if start > 0 && classOf[text[start-1]] == mark { // line ends can join the mark before them
		for start < end && classOf[text[start]] == newline {
			start++
		}
	}
	return end-start > 1 || end > start && classOf[text[start]] == newline // one space joins what follows
}
