package llm

// class is a kind of byte, as tokenizers see it.
type class uint8

const (
	lower class = iota
	upper
	digit
	space
	newline
	mark  // punctuation and control characters
	lead2 // the first byte of a character of two bytes in UTF-8
	lead3
	lead4
	trail // any other byte of such a character
	classes
)

var classOf = func() (table [256]class) {
	for b := range table {
		switch {
		case b >= 'a' && b <= 'z':
			table[b] = lower
		case b >= 'A' && b <= 'Z':
			table[b] = upper
		case b >= '0' && b <= '9':
			table[b] = digit
		case b == ' ', b == '\t':
			table[b] = space
		case b == '\n', b == '\r':
			table[b] = newline
		case b < 0x80:
			table[b] = mark
		case b < 0xC0:
			table[b] = trail
		case b < 0xE0:
			table[b] = lead2
		case b < 0xF0:
			table[b] = lead3
		default:
			table[b] = lead4
		}
	}
	return table
}()

// weights[a][b] is what a byte of class b costs after one of class a, in sixteenths of a token. Tokens mostly
// begin where the class changes, which is why base64 and minified code cost more for their length than prose.
var weights = [classes][classes]uint8{
	//       lower upper digit space newline mark lead2 lead3 lead4 trail
	lower:   {1, 22, 20, 0, 18, 10, 28, 24, 48, 16},
	upper:   {5, 7, 20, 0, 16, 8, 16, 24, 48, 16},
	digit:   {20, 20, 8, 0, 16, 16, 16, 24, 48, 16},
	space:   {15, 15, 30, 1, 16, 16, 16, 24, 48, 16},
	newline: {16, 16, 16, 14, 2, 16, 16, 24, 48, 16},
	mark:    {12, 12, 20, 2, 2, 5, 16, 24, 48, 16},
	trail:   {16, 16, 16, 0, 16, 16, 10, 24, 48, 0},
}

// Estimate returns a quick count of the tokens in text, for sizing prompts and budgets. It errs a little high on
// source code, and allows for what tokenizes badly: digits, base64, minified code and scripts other than Latin.
func Estimate(text string) int {
	const longWord, perExtraLetter = 12, 8 // a longer run of small letters is unlikely to be in a vocabulary
	sum, letters, previous := 0, 0, newline
	for i := range len(text) {
		current := classOf[text[i]]
		sum += int(weights[previous][current])
		previous = current
		if letters++; current != lower {
			letters = 0
		}
		if letters > longWord {
			sum += perExtraLetter
		}
	}
	return (sum + 15) / 16
}

// framing is what a chat template adds around a message, a call or a tool.
const framing = 8

// Estimate returns a quick count of the tokens in the whole request.
func (r Request) Estimate() int {
	tokens := framing + Estimate(r.System)
	for _, tool := range r.Tools {
		tokens += framing + Estimate(tool.Name) + Estimate(tool.Description) + Estimate(string(tool.Schema))
	}
	for _, message := range r.Messages {
		tokens += message.estimate()
	}
	return tokens
}

func (m Message) estimate() int {
	tokens := Estimate(m.Text)
	for _, call := range m.Calls {
		tokens += framing + Estimate(call.Name) + Estimate(call.Arguments)
	}
	if m.Native != nil { // reasoning that is sent back takes room too
		tokens = max(tokens, int(m.Native.OutputTokens))
	}
	return framing + tokens
}
