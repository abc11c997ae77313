// Package eval scores reviews against labelled cases, so that models and settings can be compared on one's own
// history.
//
// A finding and a reference comment are paired first by location, and then by a judge model that sees only the two
// texts. Pairs are one to one. The reviewer never sees the labels.
package eval

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"everyline/digest"
)

// Case is a change with the comments that a good review would make.
type Case struct {
	ID     string      `json:"id"`
	Repo   string      `json:"repo"` // owner/name; empty for the current repository
	Base   string      `json:"base"`
	Head   string      `json:"head"`
	Title  string      `json:"title"`
	Golden []Reference `json:"golden"`
}

// Reference is a comment that a good review would make.
type Reference struct {
	Path    digest.Path `json:"path"`
	Line    int         `json:"line"`
	EndLine int         `json:"end_line"`
	Text    string      `json:"text"`
}

// ReadCases reads one case a line. Blank lines and fields that it does not know are passed over.
func ReadCases(file io.Reader) ([]Case, error) {
	const longestLine = 64 << 20
	lines := bufio.NewScanner(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, longestLine)
	var cases []Case
	for number := 1; lines.Scan(); number++ {
		if strings.TrimSpace(lines.Text()) == "" {
			continue
		}
		var c Case
		err := json.Unmarshal(lines.Bytes(), &c)
		if err != nil {
			err = fmt.Errorf("each line must be one JSON object: %w", err)
		}
		if err := cmp.Or(err, c.validate()); err != nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
		c.ID = cmp.Or(c.ID, fmt.Sprintf("line %d", number))
		cases = append(cases, c)
	}
	if len(cases) == 0 && lines.Err() == nil {
		return nil, errors.New("there are no cases")
	}
	return cases, lines.Err()
}

func (c Case) validate() error {
	if c.Base == "" || c.Head == "" || c.Golden == nil {
		return errors.New(`a case needs "base", "head" and "golden", which may be an empty list`)
	}
	for i, r := range c.Golden {
		if r.Path == "" || r.Line < 1 || r.Text == "" {
			return fmt.Errorf(`golden comment %d needs "path", "line" and "text"`, i+1)
		}
	}
	return nil
}
