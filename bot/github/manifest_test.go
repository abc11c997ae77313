package github

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
)

// The scopes are read from the source, so that a new one cannot be left out of this test.
func TestManifestAsksForExactlyWhatTokensAreMintedWith(t *testing.T) {
	t.Parallel()
	sources, err := filepath.Glob("*.go")
	if err != nil {
		t.Fatal(err)
	}
	used := Permissions{}
	for _, source := range sources {
		text, err := os.ReadFile(source)
		if err != nil {
			t.Fatal(err)
		}
		for _, literal := range regexp.MustCompile(`\bscope\{[^}]+\}`).FindAllString(string(text), -1) {
			for _, pair := range regexp.MustCompile(`(\w+): +(read|write)`).FindAllStringSubmatch(literal, -1) {
				field, _ := reflect.TypeFor[scope]().FieldByName(pair[1])
				if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); used[Permission(name)] != "write" {
					used[Permission(name)] = Access(pair[2])
				}
			}
		}
	}
	delete(used, "statuses") // never written by the App

	manifest := AppManifest()
	if !reflect.DeepEqual(manifest.Permissions, used) {
		t.Errorf("app.yml asks for %v, and tokens are minted with %v", manifest.Permissions, used)
	}
	if manifest.Public {
		t.Error("the App is public")
	}
}
