package preview

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"everyline/digest"
)

const (
	mostStructured = 512 << 10
	longestKey     = 400
	mostKeyChanges = 300
)

// KeyChange is a value that differs between two documents. An empty side means that it is absent there.
type KeyChange struct{ Key, Before, After string }

// Structured reports whether a file's name says that it is JSON or YAML.
func Structured(name digest.Path) bool {
	return slices.Contains([]string{".json", ".yml", ".yaml"}, strings.ToLower(path.Ext(string(name))))
}

// Keys compares two JSON or YAML texts by their values, and returns the first differences and how many more there are.
// Aliases are never expanded. A text that does not parse, repeats a key or has one that is no scalar, gives ErrUnfit.
func Keys(before, after []byte) (changes []KeyChange, more int, err error) {
	var a, b leaves
	if err := errors.Join(a.read(before), b.read(after)); err != nil {
		return nil, 0, ErrUnfit
	}
	for _, key := range append(b.order, slices.DeleteFunc(a.order, func(key string) bool { return b.values[key] != "" })...) {
		if a.values[key] != b.values[key] {
			changes = append(changes, KeyChange{key, clip(a.values[key]), clip(b.values[key])})
		}
	}
	return changes[:min(len(changes), mostKeyChanges)], max(len(changes)-mostKeyChanges, 0), nil
}

// leaves is a text's scalars, by their paths.
type leaves struct {
	order  []string
	values map[string]string
	seen   map[string]bool // those of collections too
}

func (l *leaves) read(text []byte) error {
	if l.values, l.seen = map[string]string{}, map[string]bool{}; len(text) > mostStructured {
		return ErrUnfit
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for n, root := 1, ""; ; n, root = n+1, fmt.Sprintf("(document %d)", n+1) {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil && len(document.Content) > 0 {
			err = l.walk(root, document.Content[0])
		}
		if err != nil {
			return err
		}
	}
}

func (l *leaves) walk(key string, node *yaml.Node) error {
	if len(key) > longestKey || l.seen[key] {
		return ErrUnfit
	}
	l.seen[key] = true
	value := marksOf(node)
	if len(node.Content) == 0 {
		value += valueOf(node)
	}
	if value != "" {
		l.order, l.values[key] = append(l.order, key), strings.TrimSpace(value)
	}
	for i, child := range node.Content {
		name := fmt.Sprintf("%s[%d]", key, i)
		if node.Kind == yaml.MappingNode {
			if i%2 == 0 {
				continue
			}
			if node.Content[i-1].Kind != yaml.ScalarNode {
				return ErrUnfit
			}
			if name = node.Content[i-1].Value; name == "" || strings.ContainsAny(name, `.[("`) {
				name = strconv.Quote(name)
			}
			name = strings.TrimPrefix(key+"."+name, ".")
		}
		if err := l.walk(name, child); err != nil {
			return err
		}
	}
	return nil
}

// marksOf returns a node's anchor and explicit tag. Either can change what a document means.
func marksOf(node *yaml.Node) (marks string) {
	if node.Anchor != "" {
		marks = "&" + node.Anchor + " "
	}
	if node.Style&yaml.TaggedStyle != 0 {
		marks += node.Tag + " "
	}
	return marks
}

func valueOf(node *yaml.Node) string {
	switch {
	case node.Kind == yaml.AliasNode:
		return "*" + node.Value
	case node.Kind == yaml.MappingNode:
		return "{}"
	case node.Kind == yaml.SequenceNode:
		return "[]"
	case node.ShortTag() == "!!null":
		return "null"
	case node.ShortTag() == "!!str" || node.Style&yaml.TaggedStyle != 0 || strings.TrimSpace(node.Value) == "":
		return strconv.Quote(node.Value)
	}
	return node.Value
}
