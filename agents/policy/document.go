package policy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

const quoteHint = "put a value that starts with *, !, { or @ in quotes"

// The parser's cost grows with the square of a file's keys and of its nesting, and aliases multiply what is read.
const (
	maxSettings = 64 << 10 // bytes, with or without aliases written out
	maxNesting  = 32
	maxKeys     = 2_000
	maxKey      = 100 // bytes; the parser gives each node a copy of the keys above it
)

var tooLong = fmt.Sprintf("is longer than %d KiB; move long instructions to AGENTS.md, and long scripts to files", maxSettings>>10)

// decode reads text, which may hold one YAML document, into the fields.
func decode(text string, fields []field) *SettingsError {
	if at := strings.IndexByte(text, 0); at >= 0 {
		return &SettingsError{Line: 1 + strings.Count(text[:at], "\n"), Message: "this is not text; save the file as UTF-8"}
	}
	if len(text) > maxSettings {
		return &SettingsError{Message: "the file " + tooLong}
	}
	tokens := lexer.Tokenize(text)
	if err := cmp.Or(checkTokens(tokens), checkShape(tokens)); err != nil {
		return err
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		return syntaxError(err, tokens)
	}
	for _, doc := range file.Docs {
		if _, directive := doc.Body.(*ast.DirectiveNode); doc.Body == nil || directive {
			continue
		}
		return value{key: wholeFile, line: 1, document: &document{anchors: map[string]ast.Node{}}}.with(doc.Body, mapping(fields))
	}
	return nil
}

// checkTokens refuses what the parser would drop or misread: a second document, and a tag, which is how YAML
// sees an unquoted "!pattern".
func checkTokens(tokens token.Tokens) *SettingsError {
	var started, ended, directive bool
	for _, t := range tokens {
		switch t.Type {
		case token.CommentType:
		case token.DirectiveType:
			directive = true
		case token.DocumentHeaderType:
			started, ended, directive = true, started, false
		case token.DocumentEndType:
			ended = true
		case token.TagType:
			return &SettingsError{Line: t.Position.Line, Message: fmt.Sprintf("%q: neither YAML tags nor negated globs are supported", t.Value)}
		default:
			if ended {
				return &SettingsError{Line: t.Position.Line, Message: "a second YAML document starts here; keep all settings in one"}
			}
			started = !directive
		}
	}
	return nil
}

// checkShape holds the file to the limits on keys and nesting.
func checkShape(tokens token.Tokens) *SettingsError {
	var brackets, keys int
	var columns []int // of the items and keys that are open outside brackets
	open := func(t *token.Token) {
		if outer, _ := slices.BinarySearch(columns, t.Position.Column); brackets == 0 {
			columns = append(columns[:outer], t.Position.Column)
		}
	}
	for _, t := range tokens {
		problem := ""
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets = max(brackets-1, 0)
		case token.SequenceEntryType, token.MappingKeyType:
			open(t)
		case token.MappingValueType:
			key := cmp.Or(t.Prev, t)
			if open(key); len(key.Value) > maxKey {
				problem = `YAML reads the long text before ": " as a key; put the whole value in quotes`
			} else if keys++; keys > maxKeys {
				problem = fmt.Sprintf("the file has more than %d keys", maxKeys)
			}
		default:
		}
		if brackets+len(columns) > maxNesting {
			problem = fmt.Sprintf("lists and keys are nested more than %d deep", maxNesting)
		}
		if problem != "" {
			return &SettingsError{Line: t.Position.Line, Message: problem}
		}
	}
	return nil
}

func syntaxError(err error, tokens token.Tokens) *SettingsError {
	var located yaml.Error
	if !errors.As(err, &located) || located.GetToken() == nil {
		return &SettingsError{Message: "not valid YAML: " + err.Error()}
	}
	at := located.GetToken()
	message := "not valid YAML: " + located.GetMessage()
	return &SettingsError{Line: at.Position.Line, Message: message + hint(tokens, at.Position.Line)}
}

// hint names the likely cause of a syntax error on a line, if there is one.
func hint(tokens token.Tokens, line int) string {
	for _, t := range tokens {
		switch {
		case t.Position.Line != line:
		case strings.Contains(t.Origin, "\u00A0"):
			return "; replace the no-break space on this line with an ordinary one"
		case t.Type == token.AliasType, t.Type == token.MappingStartType, strings.HasPrefix(t.Value, "@"):
			return "; " + quoteHint
		}
	}
	return ""
}
