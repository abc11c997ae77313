package policy

import (
	"reflect"

	"github.com/google/jsonschema-go/jsonschema"
)

// Schema returns the JSON Schema of the settings file, for editors. It is generated from Settings.
func Schema() (*jsonschema.Schema, error) {
	schema, err := jsonschema.For[Settings](&jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[Severity]():  enum(Severities()),
		reflect.TypeFor[Effort]():    enum(efforts),
		reflect.TypeFor[When]():      enum(whens),
		reflect.TypeFor[Approval]():  enum(approvals),
		reflect.TypeFor[Workspace](): enum(workspaces),
	}})
	if err != nil {
		return nil, err
	}
	instruction := schema.Properties["review"].Properties["instructions"].Items
	loosen(schema)
	instruction.Types, instruction.Required = []string{"object", "string"}, []string{"text"}
	schema.Schema, schema.Title = "http://json-schema.org/draft-07/schema#", "everyline settings"
	return schema, nil
}

func enum[T ~string](values []T) *jsonschema.Schema {
	schema := &jsonschema.Schema{Type: "string"}
	for _, value := range values {
		schema.Enum = append(schema.Enum, string(value))
	}
	return schema
}

// loosen makes a schema take what the file's reader takes: no key is required, a mapping may be empty, and a single
// value is a list of one.
func loosen(s *jsonschema.Schema) {
	s.Required = nil
	for _, property := range s.Properties {
		loosen(property)
	}
	switch {
	case s.Items != nil:
		loosen(s.Items)
		item := s.Items
		*s = jsonschema.Schema{Description: s.Description, AnyOf: []*jsonschema.Schema{{Types: []string{"array", "null"}, Items: item}, item}}
	case s.Type == "object":
		s.Type, s.Types = "", []string{"object", "null"}
	case s.Type == "integer":
		s.Minimum = new(0.0)
	}
}
