package policy

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"

	"everyline/digest"
)

func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	m.Run()
}

type memoryTree struct {
	files   texts
	batches [][]digest.Path
	readErr error
}

func (m *memoryTree) Paths(context.Context) ([]digest.Path, error) {
	return slices.Collect(maps.Keys(m.files)), nil
}

func (m *memoryTree) Read(_ context.Context, paths []digest.Path) (map[digest.Path][]byte, error) {
	m.batches = append(m.batches, paths)
	contents := map[digest.Path][]byte{}
	for _, path := range paths {
		contents[path] = []byte(m.files[path])
	}
	return contents, m.readErr
}

func load(t testing.TB, files texts, changed ...digest.Path) *Policy {
	t.Helper()
	p, err := Load(t.Context(), &memoryTree{files: files}, changed)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestLoadReadsOnlyWhatBearsOnTheChange(t *testing.T) {
	tree := &memoryTree{files: texts{
		settingsFile: "", "AGENTS.md": "@docs/style.md", "CLAUDE.md": "@AGENTS.md", "docs/style.md": "", "a/b/x.go": "",
		"a/.gitattributes": "", "a/b/AGENTS.md": "", "a/b/c/AGENTS.md": "", "other/.gitattributes": "",
	}}
	if _, err := Load(t.Context(), tree, []digest.Path{"a/b/x.go"}); err != nil {
		t.Fatal(err)
	}
	want := [][]digest.Path{{settingsFile, "AGENTS.md", "CLAUDE.md", "a/.gitattributes", "a/b/AGENTS.md"}, {"docs/style.md"}}
	if !reflect.DeepEqual(tree.batches, want) {
		t.Errorf("read %q, want %q", tree.batches, want)
	}
}

func TestFailedReadIsNotAnEmptyPolicy(t *testing.T) {
	tree := &memoryTree{files: texts{settingsFile: ""}, readErr: errors.New("broken mirror")}
	if _, err := Load(t.Context(), tree, nil); !errors.Is(err, tree.readErr) {
		t.Errorf("got %v", err)
	}
}

func TestExcludesNamesTheRule(t *testing.T) {
	want := map[digest.Path]string{
		"vendor/a.go": "review.exclude: vendor/**", "api/a.pb.go": "linguist-generated", "api/own/a.pb.go": "",
		"lib/a.js": "linguist-vendored", "main.go": "",
	}
	p := load(t, texts{
		settingsFile:             "review:\n  exclude: vendor/**",
		".gitattributes":         "\ufeff*.pb.go linguist-generated\r\nlib/** linguist-vendored=true\r\n",
		"api/own/.gitattributes": "* linguist-generated=false",
	}, slices.Collect(maps.Keys(want))...)
	for path, rule := range want {
		if got, ok := p.Excludes(path); got != rule || ok != (rule != "") {
			t.Errorf("%s: got %q, %v; want %q", path, got, ok, rule)
		}
	}
}

func BenchmarkFiveThousandPaths(b *testing.B) {
	files := texts{settingsFile: "review:\n  exclude: [vendor, '*.{pb,gen}.go', '**/testdata/**', /dist/, 'docs/**/*.svg']", "AGENTS.md": "Be brief."}
	for i := range 100 {
		files[attributesFile] += fmt.Sprintf("*.x%d linguist-generated\nthird/p%[1]d/** linguist-vendored\n", i)
	}
	var changed []digest.Path
	for i := range 5000 {
		changed = append(changed, digest.Path(fmt.Sprintf("src/area%d/package%d/file%d.go", i%20, i%500, i)))
	}
	for b.Loop() {
		p := load(b, files, changed...)
		for _, path := range changed {
			p.Excludes(path)
		}
		p.Instructions(changed)
	}
}
