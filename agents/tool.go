package agents

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/google/jsonschema-go/jsonschema"

	"everyline/agents/llm"
	"everyline/prompts"
)

// Tool is something that the model may call on its way to a submission.
type Tool struct {
	spec func() *spec
	run  func(ctx context.Context, arguments json.RawMessage) (string, error)
}

// Name returns the name by which the model calls the tool.
func (t Tool) Name() string { return t.spec().Name }

// Call runs the tool as the model would, and returns what the model would see.
func (t Tool) Call(ctx context.Context, arguments string) (string, error) {
	return runCall(ctx, []Tool{t}, t.Name(), arguments)
}

// fatalError is a failure of ours that the model can do nothing about. Any other error of a tool is a reply to it.
type fatalError struct{ error }

func (e fatalError) Unwrap() error { return e.error }

// Fatal marks a tool's error as one that ends the conversation. It returns nil for nil.
func Fatal(err error) error {
	if err == nil {
		return nil
	}
	return fatalError{err}
}

// NewTool makes the tool of that name in package prompts. It is for tools that act, and so cannot be asked for a
// second page: run must keep its text within the window's PageChars.
func NewTool[A any](name string, run func(context.Context, A) (string, error)) Tool {
	return Tool{loadSpec(name), func(ctx context.Context, raw json.RawMessage) (string, error) {
		var arguments A
		if err := json.Unmarshal(raw, &arguments); err != nil {
			return "", err
		}
		text, err := run(ctx, arguments)
		return Clip(text, MaxToolChars-len("…")), err
	}}
}

// newTool makes a tool whose text, of any length, is served in pages.
func newTool[A any](s func() *spec, pageChars int, run func(context.Context, A) (string, error)) Tool {
	return Tool{s, func(ctx context.Context, raw json.RawMessage) (string, error) {
		var arguments A
		var paging struct{ Page int }
		if err := errors.Join(json.Unmarshal(raw, &arguments), json.Unmarshal(raw, &paging)); err != nil {
			return "", err
		}
		text, err := run(ctx, arguments)
		if err != nil {
			return "", err
		}
		return page(text, cmp.Or(paging.Page, 1), pageChars)
	}}
}

func runCall(ctx context.Context, tools []Tool, name, arguments string) (string, error) {
	at := slices.IndexFunc(tools, func(t Tool) bool { return t.Name() == name })
	if at < 0 {
		return "Error: there is no such tool.", nil
	}
	var text string
	raw, err := tools[at].spec().check(cmp.Or(arguments, "{}"))
	if err == nil {
		text, err = tools[at].run(ctx, raw)
	}
	if _, fatal := errors.AsType[fatalError](err); fatal || ctx.Err() != nil {
		return "", cmp.Or(context.Cause(ctx), err)
	}
	if err != nil {
		return "Error: " + Clip(err.Error(), mostErrorChars), nil
	}
	return text, nil
}

const mostErrorChars = 400

// page returns one page of a text. Put end to end, the pages without their last line are the text.
func page(text string, number, size int) (string, error) {
	if len(text) <= size && number == 1 {
		return text, nil
	}
	const footerRoom = 80
	var pages []string
	for text != "" {
		piece := prefix(text, max(size-footerRoom, utf8.UTFMax))
		if end := strings.LastIndexByte(piece, '\n'); len(piece) < len(text) && end > len(piece)/2 {
			piece = piece[:end+1]
		}
		pages, text = append(pages, piece), text[len(piece):]
	}
	switch {
	case number > len(pages):
		return "", fmt.Errorf("the last page is %d", max(len(pages), 1))
	case number == len(pages):
		return fmt.Sprintf("%s\n[page %d of %d]", pages[number-1], number, len(pages)), nil
	}
	return fmt.Sprintf("%s\n[page %d of %d; call again with page %d for more]", pages[number-1], number, len(pages), number+1), nil
}

// prefix returns at most size bytes of a text, in whole characters.
func prefix(text string, size int) string {
	if size = max(size, 0); len(text) <= size {
		return text
	}
	for back := 1; back < utf8.UTFMax && size > 0 && !utf8.RuneStart(text[size]); back++ {
		size--
	}
	return text[:size]
}

// Clip shortens a text to about size bytes, and shows that it did.
func Clip(text string, size int) string {
	if len(text) <= size {
		return text
	}
	return prefix(text, size) + "…"
}

// spec is a tool as the model is told of it.
type spec struct {
	llm.Tool
	schema *jsonschema.Resolved
}

// loadSpec reads a tool's embedded schema on first use. A broken one is a fault of the build.
func loadSpec(name string) func() *spec {
	return sync.OnceValue(func() *spec {
		var schema jsonschema.Schema
		// The fields are kept raw, as models answer in the order in which properties are listed.
		var fields map[string]json.RawMessage
		text := prompts.Tool(name)
		err := errors.Join(json.Unmarshal(text, &schema), json.Unmarshal(text, &fields))
		delete(fields, "description")
		parameters, failure := json.Marshal(fields)
		resolved, invalid := schema.Resolve(nil)
		if err := errors.Join(err, failure, invalid); err != nil {
			panic(fmt.Sprintf("schema of tool %s: %v", name, err))
		}
		return &spec{llm.Tool{Name: name, Description: schema.Description, Schema: parameters}, resolved}
	})
}

// check validates a call's arguments, and returns them compacted.
func (s *spec) check(arguments string) (json.RawMessage, error) {
	var value jsonValue
	if err := json.Unmarshal([]byte(arguments), &value); err != nil {
		return nil, err
	}
	dropNulls(value)
	if err := s.schema.Validate(value); err != nil {
		return nil, errors.New(Clip(err.Error(), mostErrorChars))
	}
	var compact bytes.Buffer
	err := json.Compact(&compact, []byte(arguments))
	return compact.Bytes(), err
}

// jsonValue is decoded JSON of unknown shape, as the validator takes it.
type jsonValue = any

// dropNulls removes null properties, which is how many models leave an optional one out.
func dropNulls(value jsonValue) {
	switch value := value.(type) {
	case map[string]jsonValue:
		maps.DeleteFunc(value, func(_ string, property jsonValue) bool {
			dropNulls(property)
			return property == nil
		})
	case []jsonValue:
		for _, item := range value {
			dropNulls(item)
		}
	}
}
