package snapshot_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"everyline/digest"
	"everyline/executor/gitrepo"
	"everyline/executor/snapshot"
)

func TestACandidateTravelsToAnEmptyMachine(t *testing.T) {
	t.Parallel()
	w := newWorld(t, files{"a": "a\n", "gone": "x"})
	m := w.measure(`echo new >> a; cp a 'twin é'; rm gone; ln -s "$(printf 'odd\377')" link; touch "$(printf 'line\nbreak')"`)
	stored, err := json.Marshal(m)
	is(t, err, nil)
	contents, err := w.cache.Export(m.Candidate.Changes())
	is(t, err, nil)
	equal(t, "copies of one content", bytes.Count(contents, []byte("a\nnew\n")), 1)
	by := gitrepo.Authorship{Name: "bot <x>", Email: "bot@example.com", Time: time.Unix(1700000000, 5), Message: "Fix it"}
	want, err := w.base.Write(m.Candidate, by)
	is(t, err, nil)

	far := worldAt(t, w.repo.Clone(), w.base.Commit())
	var back snapshot.Measurement
	is(t, json.Unmarshal(stored, &back), nil)
	equal(t, "the measurement", back, m)
	_, err = far.base.Write(back.Candidate, by)
	is(t, err, snapshot.ErrNoContent)
	if far.cache.Import(bytes.Replace(contents, []byte("new"), []byte("bad"), 1)) == nil {
		t.Error("a damaged content was imported")
	}
	is(t, far.cache.Import(contents), nil)
	by.Time = by.Time.In(time.FixedZone("", 3600))
	got, err := far.base.Write(back.Candidate, by)
	is(t, err, nil)
	equal(t, "the commit", got, want)

	matches, err := far.base.Repo().Tree(got.Head).Search(t.Context(), gitrepo.Query{Pattern: "new", Within: "a"})
	is(t, err, nil)
	equal(t, "a search", matches, []gitrepo.Match{{Path: "a", Line: 2, Text: "new"}})
	_, err = far.checkout.Resolve(t.Context(), string(got.Head))
	is(t, err, gitrepo.ErrUnknownRevision)
}

func TestAStoredCandidateIsChecked(t *testing.T) {
	t.Parallel()
	c := newWorld(t, files{"a": "a"}).candidate("echo > b")
	stored, err := json.Marshal(c)
	is(t, err, nil)
	for _, edit := range []struct {
		from, to string
		want     error
	}{
		{`"format":1`, `"format":2`, snapshot.ErrFormat},
		{`"b"`, `"c"`, snapshot.ErrMalformed},
		{`"b"`, `".Git/config"`, snapshot.ErrMalformed},
		{"100644", "100755", snapshot.ErrMalformed},
		{string(c.Changes()[0].New.Sum), strings.Repeat("0", 64), snapshot.ErrMalformed},
	} {
		is(t, json.Unmarshal(bytes.Replace(stored, []byte(edit.from), []byte(edit.to), 1), new(snapshot.Candidate)), edit.want)
	}
	c.Changes()[0].Path = "other"
	changed(t, c, "added b")
}

func TestADamagedContentIsNoticedAndReplaced(t *testing.T) {
	t.Parallel()
	w := newWorld(t, files{"a": "a"})
	c := w.candidate("printf good > a")
	is(t, os.WriteFile(filepath.Join(w.dir, "blobs", string(c.Changes()[0].New.Sum)), []byte("evil"), 0o600), nil)
	_, err := w.base.Write(c, gitrepo.Authorship{})
	is(t, err, snapshot.ErrNoContent)
	before, after, err := w.base.Contents(w.candidate("printf good > a").Changes()[0])
	is(t, err, nil)
	equal(t, "both sides", string(before)+" "+string(after), "a good")
}

func TestRevert(t *testing.T) {
	t.Parallel()
	w := newWorld(t, files{"a": "a", "ab": "a", "gone": "x", "dir/b": "b"})
	c := w.candidate("echo > a; echo > ab; rm -r gone dir; echo > dir")
	for path, script := range map[digest.Path]string{
		"a":    "echo > ab; rm -r gone dir; echo > dir",
		"gone": "echo > a; echo > ab; rm -r dir; echo > dir",
		"dir":  "echo > a; echo > ab; rm gone",
	} {
		reverted, err := w.base.Revert(c, path)
		is(t, err, nil)
		equal(t, "without "+path.String(), reverted, w.candidate(script))
	}
	_, err := w.base.Revert(c, "dir/b")
	overlaps(t, err, "dir")
	_, err = w.base.Revert(c, "other")
	is(t, err, snapshot.ErrUnchanged)
}

func TestAdopt(t *testing.T) {
	t.Parallel()
	w := newWorld(t, files{"a": "a", "b": "b"})
	const script = "echo > a; mkdir new; echo > new/file.psd"
	c := w.candidate(script)
	w.base = w.open(w.repo.Commit(files{"b": "theirs"}))
	_, err := w.base.Write(c, gitrepo.Authorship{})
	is(t, err, snapshot.ErrOtherBase)
	adopted, err := w.base.Adopt(c)
	is(t, err, nil)
	equal(t, "the candidate", adopted, w.candidate(script))
	equal(t, "the same id", adopted.ID() == c.ID(), false)

	_, err = w.open(w.repo.Commit(files{"a": "theirs", "new": "a file", ".gitattributes": "*.psd filter=lfs"})).Adopt(c)
	overlaps(t, err, "a", "new", "new/file.psd")
}

func TestMerge(t *testing.T) {
	t.Parallel()
	w := newWorld(t, files{"a": "a", "b": "b"})
	one, two, three := w.candidate("echo > a; echo > c"), w.candidate("echo > a; rm b"), w.candidate("echo 3 > b; mkdir c; echo > c/d")
	merged, err := w.base.Merge(one, two)
	is(t, err, nil)
	equal(t, "the merge", merged, w.candidate("echo > a; echo > c; rm b"))
	_, err = w.base.Merge(one, two, three)
	conflict, _ := errors.AsType[*snapshot.ConflictError](err)
	equal(t, "the conflicts", conflict, &snapshot.ConflictError{Conflicts: []snapshot.Conflict{
		{"b", []snapshot.ID{two.ID(), three.ID()}}, {"c", []snapshot.ID{one.ID(), three.ID()}},
	}})
}

func TestDeletionsThatLoosenAConstraintComeFirst(t *testing.T) {
	t.Parallel()
	w := newWorld(t, files{"a.go": "1", "ci.yml": "2", "db/migrate/1.rb": "3", "rbac.go": "4", "testdata/x": "5"})
	in, err := w.base.Inspect(t.Context(), w.candidate("rm -r *"))
	is(t, err, nil)
	var got []string
	for _, d := range in.Deletions {
		got = append(got, string(d.Path)+" "+string(d.Guard))
	}
	equal(t, "deletions", got, []string{"ci.yml configuration", "db/migrate/1.rb migration", "rbac.go access control", "testdata/x test or fixture", "a.go "})
}

func TestInspect(t *testing.T) {
	t.Parallel()
	w := newWorld(t, files{
		"run.sh": "cat conf/old.yml\ncat bold.yml\n", "conf/old.yml": "a: 1\n", "lib/util.ts": "export {}\n", "app.ts": "\nimport './lib/util'\n",
		"pkg/helper.py": "pass\n", "main.py": "helper = 1\nfrom pkg.helper import x\n",
		"doc/moved.md": "the same words\n", "index.md": "see doc/moved.md\nor new/moved.md\n",
	}, "seq 100 > edited.md; echo twin > twin.md")
	in, err := w.base.Inspect(t.Context(), w.candidate(`chmod +x run.sh; ln -s run.sh latest; head -c 600000 /dev/zero > z.bin
		mkdir new migrations; mv doc/moved.md new; mv edited.md e.md; echo 101 >> e.md; cp twin.md t1.md; mv twin.md t2.md
		rm conf/old.yml lib/util.ts pkg/helper.py; echo > go.sum; echo > a_test.go; echo > migrations/1.sql
		echo '// Code generated by a tool. DO NOT EDIT.' > api.go`))
	is(t, err, nil)
	var items, deletions []string
	for _, item := range in.Items[:11] {
		items = append(items, fmt.Sprint(item.Path, " ", item.Role, item.Notices))
	}
	equal(t, "the order", items, []string{
		"latest behaviour[link]", "run.sh behaviour[mode_changed new_executable]", "z.bin behaviour[large_binary]",
		"lib/util.ts behaviour[]", "pkg/helper.py behaviour[]", "go.sum dependencies[]", "conf/old.yml configuration[]",
		"migrations/1.sql migrations[]", "api.go generated[]", "a_test.go tests[]", "doc/moved.md prose[]",
	})
	equal(t, "renames", in.Renames, []snapshot.Rename{{"doc/moved.md", "new/moved.md", false}, {"edited.md", "e.md", true}, {"twin.md", "t1.md", true}})
	for _, d := range in.Deletions {
		deletions = append(deletions, fmt.Sprint(d.Path, " ", d.Size, d.References, d.Partial))
	}
	equal(t, "deletions", deletions, []string{
		"conf/old.yml 5 [{run.sh 1}] false", "doc/moved.md 15 [{index.md 1}] false", "edited.md 292 [] false",
		"lib/util.ts 10 [{app.ts 2}] false", "pkg/helper.py 5 [{main.py 2}] false", "twin.md 5 [] false",
	})
}
