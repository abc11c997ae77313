package policy

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/token"
)

// wholeFile stands for the key of the top-level mapping.
const wholeFile = "the file"

// value is one node of the settings file, with what an error about it needs.
type value struct {
	node ast.Node
	key  string // dotted, from the top of the file
	line int
	*document
}

// document is what has been read of the file so far.
type document struct {
	anchors map[string]ast.Node
	bytes   int // of its values
}

// reader stores a value in the place that it was made for.
type reader func(value) *SettingsError

// field is a key of a mapping, with either a reader or fields of its own.
type field struct {
	key    string
	read   reader
	fields []field
}

func (v value) errorf(format string, args ...any) *SettingsError {
	return &SettingsError{Line: v.line, Message: fmt.Sprintf(format, args...)}
}

func (v value) null() bool { return v.node == nil || v.node.Type() == ast.NullType }

// folded reports whether YAML joined several lines into this one value.
func (v value) folded() bool {
	t := v.node.GetToken()
	return t.Type == token.StringType && strings.Contains(t.Value, " ") && strings.Contains(strings.TrimSpace(t.Origin), "\n")
}

// with reads node, under v's key, after resolving an anchor or alias.
func (v value) with(node ast.Node, read reader) *SettingsError {
	v.node = node
	if !v.null() {
		v.line = node.GetToken().Position.Line
	}
	switch node := node.(type) {
	case *ast.AnchorNode:
		err := v.with(node.Value, read)
		v.anchors[node.Name.GetToken().Value] = node.Value
		return err
	case *ast.AliasNode:
		name := node.Value.GetToken().Value
		target, ok := v.anchors[name]
		if !ok {
			return v.errorf("%s: YAML reads %q as an alias; %s", v.key, "*"+name, quoteHint)
		}
		v.node = target
	}
	return read(v)
}

func (v value) child(key string) string {
	if v.key == wholeFile {
		return key
	}
	return v.key + "." + key
}

func mapping(fields []field) reader {
	return func(v value) *SettingsError {
		if v.null() {
			return nil
		}
		pairs, ok := v.node.(ast.MapNode)
		if !ok {
			return v.errorf("%s must hold lines of the form \"key: value\", with keys such as %s", v.key, fields[0].key)
		}
		firstLine := map[string]int{}
		for pair := pairs.MapRange(); pair.Next(); {
			name := pair.Key().GetToken()
			entry := value{key: v.child(name.Value), line: name.Position.Line, document: v.document}
			at := slices.IndexFunc(fields, func(f field) bool { return f.key == name.Value })
			if at < 0 {
				err := entry.errorf("unknown key %q", entry.key)
				if strings.Contains(name.Value, ".") {
					err.Message += " (write each part of a dotted name as a nested key)"
				}
				err.Nearest = v.child(nearestKey(name.Value, fields))
				return err
			}
			if line, seen := firstLine[name.Value]; seen {
				return entry.errorf("%s is already set on line %d", entry.key, line)
			}
			firstLine[name.Value] = entry.line
			read := fields[at].read
			if read == nil {
				read = mapping(fields[at].fields)
			}
			if err := entry.with(pair.Value(), read); err != nil {
				return err
			}
		}
		return nil
	}
}

// listOf reads a list, or a single item as a list of one.
func listOf[T any](list *[]T, item func(*T) reader) reader {
	return func(v value) *SettingsError {
		if v.null() {
			return nil
		}
		sequence, ok := v.node.(*ast.SequenceNode)
		if !ok {
			*list = make([]T, 1)
			return item(&(*list)[0])(v)
		}
		for _, node := range sequence.Values {
			var element T
			v.line = node.GetToken().Position.Line
			if err := v.with(node, item(&element)); err != nil {
				return err
			}
			*list = append(*list, element)
		}
		return nil
	}
}

// scalar hands parse the value as it was typed, whatever type YAML would give it.
func scalar(want string, parse func(v value, text string) *SettingsError) reader {
	return func(v value) *SettingsError {
		if v.null() {
			return v.errorf("%s has no value; it must be %s", v.key, want)
		}
		var text string
		switch node := v.node.(type) {
		case *ast.LiteralNode:
			text = node.Value.Value
		case ast.ScalarNode:
			text = node.GetToken().Value
		default:
			return v.errorf("%s must be %s, not a %s", v.key, want, node.Type().YAMLName())
		}
		if v.bytes += len(text) + 1; v.bytes > maxSettings {
			return v.errorf("with its aliases written out, the file %s", tooLong)
		}
		if strings.ContainsRune(text, utf8.RuneError) {
			return v.errorf("%s is not valid UTF-8; save the file as UTF-8", v.key)
		}
		return parse(v, text)
	}
}

func readText(target *string) reader {
	return scalar("text", func(_ value, text string) *SettingsError {
		*target = strings.TrimSpace(text)
		return nil
	})
}

func oneOf[T ~string](target *T, choices ...T) reader {
	allowed := make([]string, len(choices))
	for i, choice := range choices {
		allowed[i] = string(choice)
	}
	return scalar("one of "+strings.Join(allowed, ", "), func(v value, text string) *SettingsError {
		*target = T(strings.ToLower(strings.TrimSpace(text)))
		if !slices.Contains(choices, *target) {
			return v.notAllowed(text, allowed...)
		}
		return nil
	})
}

func readBool(target *bool) reader {
	return scalar("true or false", func(v value, text string) *SettingsError {
		switch strings.ToLower(strings.TrimSpace(text)) {
		case "true", "yes", "on":
			*target = true
		case "false", "no", "off":
			*target = false
		default:
			return v.notAllowed(text, "true", "false")
		}
		return nil
	})
}

func (v value) notAllowed(text string, allowed ...string) *SettingsError {
	err := v.errorf("%s cannot be %q", v.key, text)
	err.Allowed = allowed
	return err
}

func readCount(target *int64) reader {
	const want = "a whole number such as 2000000, or 0 for no limit"
	return scalar(want, func(v value, text string) *SettingsError {
		count, err := strconv.ParseInt(strings.ReplaceAll(strings.TrimSpace(text), "_", ""), 10, 64)
		if err != nil || count < 0 {
			return v.errorf("%s cannot be %q; it must be %s", v.key, text, want)
		}
		*target = count
		return nil
	})
}
