package snapshot

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"everyline/digest"
)

// FuzzCandidate gives each record the id that it needs, as anyone can who writes an archive. One that is then accepted
// is read back the same, and names only paths inside a working tree and outside its .git.
func FuzzCandidate(f *testing.F) {
	id, sum := strings.Repeat("1", 40), strings.Repeat("2", 64)
	for _, path := range []string{"a/b", "../a", ".git/config", `\"\\xff\"`} {
		f.Add(fmt.Sprintf(`{"format":1,"commit":"%s","base":"%[1]s","target":"%[1]s","changes":[`+
			`{"path":"%[3]s","new":{"mode":"120000","size":1,"blob":"%[1]s","link":"x","sha256":"%[2]s"}},`+
			`{"path":"z","old":{"mode":"100644","size":0,"blob":"%[1]s"}}]}`, id, sum, path))
	}
	f.Fuzz(func(t *testing.T, stored string) {
		var r record
		if json.Unmarshal([]byte(stored), &r) != nil {
			return
		}
		r.ID = r.hash()
		data, _ := json.Marshal(r)
		var c Candidate
		if json.Unmarshal(data, &c) != nil {
			return
		}
		if !reflect.DeepEqual(c.record, r) {
			t.Fatalf("%+v is read back as %+v", r, c.record)
		}
		seen := map[digest.Path]bool{}
		for _, change := range c.Changes() {
			p := string(change.Path)
			if seen[change.Path] || !filepath.IsLocal(p) || filepath.Clean(p) != p || slices.Contains(strings.Split(strings.ToLower(p), "/"), ".git") {
				t.Fatalf("%s is accepted", change.Path)
			}
			seen[change.Path] = true
		}
	})
}

// FuzzImport holds that whatever is imported, the cache has nothing but contents under their own hashes.
func FuzzImport(f *testing.F) {
	from, file := NewCache(f.TempDir()), File{Mode: digest.Regular, Sum: Sum(fmt.Sprintf("%x", sha256.Sum256([]byte("text"))))}
	if from.create() != nil || from.store(file.Sum, strings.NewReader("text")) != nil {
		f.Fatal("the seed was not stored")
	}
	seed, _ := from.Export([]Change{{New: file}})
	f.Add(seed)
	f.Add(bytes.Replace(seed, []byte("text"), []byte("evil"), 1))
	f.Fuzz(func(t *testing.T, exported []byte) {
		dir := t.TempDir()
		cache := NewCache(filepath.Join(dir, "cache"))
		if err := cache.Import(exported); bytes.Equal(exported, seed) && (err != nil || !cache.renew(File{Sum: file.Sum, Size: 4})) {
			t.Fatalf("a whole export was not imported: %v", err)
		}
		_ = filepath.WalkDir(dir, func(path string, entry os.DirEntry, _ error) error {
			if content, _ := os.ReadFile(path); !entry.IsDir() && path != cache.blob(Sum(fmt.Sprintf("%x", sha256.Sum256(content)))) {
				t.Errorf("%s holds %q", path, content)
			}
			return nil
		})
	})
}
