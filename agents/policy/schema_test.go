package policy

import (
	"encoding/json"
	"flag"
	"os"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/google/jsonschema-go/jsonschema"
)

var update = flag.Bool("update", false, "rewrite the published schema")

const published = "../../docs/everyline.schema.json"

func TestThePublishedSchemaIsCurrent(t *testing.T) {
	schema, err := Schema()
	if err != nil {
		t.Fatal(err)
	}
	want, _ := json.MarshalIndent(schema, "", "  ")
	if want = append(want, '\n'); *update {
		_ = os.WriteFile(published, want, 0o644)
	}
	if got, err := os.ReadFile(published); string(got) != string(want) {
		t.Errorf("it is out of date (%v); run go test ./agents/policy -update", err)
	}
}

func TestTheSchemaAgreesWithTheReader(t *testing.T) {
	var schema jsonschema.Schema
	data, _ := os.ReadFile(published)
	if err := json.Unmarshal(data, &schema); err != nil {
		t.Fatal(err)
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{
		sample, "review:", "review: {exclude: vendor/, instructions: [Be brief.]}", "review: {instructions: {paths: a, text: b}}",
		"reviews: {}", "review: {fail_on: grave}", "review: {auto: maybe}", "review: {daily_tokens: -1}", "review: {instructions: [{paths: a}]}",
		"describe: {when: sometimes}", "describe: never",
	} {
		var value any
		asJSON, err := yaml.YAMLToJSON([]byte(text))
		if err != nil || json.Unmarshal(asJSON, &value) != nil {
			t.Fatalf("%s: %v", text, err)
		}
		_, unread := loadSettings(texts{settingsFile: text})
		if invalid := resolved.Validate(value); (invalid == nil) != (unread == nil) {
			t.Errorf("%s\nschema: %v\nreader: %v", text, invalid, unread)
		}
	}
}
