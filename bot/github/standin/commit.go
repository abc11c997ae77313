package standin

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"everyline/digest"
)

// Edit is a change to a tree other than writing a regular file.
type Edit struct{ command string }

// Delete removes a file or a folder.
func Delete(path string) Edit { return Edit{"D " + quote(path) + "\n"} }

// Rename moves a file or a folder.
func Rename(from, to string) Edit { return Edit{"R " + quote(from) + " " + quote(to) + "\n"} }

// Executable writes a file with the executable bit.
func Executable(path, content string) Edit { return put("100755", path, content) }

// Symlink writes a symbolic link.
func Symlink(path, target string) Edit { return put("120000", path, target) }

// Submodule points a path at a commit of another repository.
func Submodule(path string, commit digest.ObjectID) Edit {
	return Edit{fmt.Sprintf("M 160000 %s %s\n", commit, quote(path))}
}

func put(mode, path, content string) Edit {
	return Edit{fmt.Sprintf("M %s inline %s\ndata %d\n%s\n", mode, quote(path), len(content), content)}
}

func quote(path string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(path) + `"`
}

// Commit pushes one commit to a branch: first the edits, then the files, by path. Its parent is from, a branch or a
// commit id, even if that rewrites the branch. With an empty from it is the branch's tip, or none for a new branch.
//
// Open pull requests from the branch follow it. As on GitHub, the base commit that a pull request reports moves
// only when its head does.
func (r *Repo) Commit(branch, from string, files map[string]string, edits ...Edit) (digest.ObjectID, error) {
	defer r.server.lock()()
	var parents []digest.ObjectID
	if from == "" && r.refs[refOf(branch)] != "" {
		from = branch
	}
	if from != "" {
		parent, err := r.resolve(from)
		if err != nil {
			return "", err
		}
		parents = append(parents, parent)
	}
	edits = slices.Clone(edits)
	for _, path := range slices.Sorted(maps.Keys(files)) {
		edits = append(edits, put("100644", path, files[path]))
	}
	return r.commit(branch, "Update "+branch, parents, edits)
}

// Merge pushes a commit that merges other, a branch or a commit id, into branch. A conflict is an error.
func (r *Repo) Merge(branch, other string) (digest.ObjectID, error) {
	defer r.server.lock()()
	ours, err := r.resolve(branch)
	if err != nil {
		return "", err
	}
	theirs, err := r.resolve(other)
	if err != nil {
		return "", err
	}
	return r.merge(branch, "Merge "+other+" into "+branch, ours, theirs)
}

// Import pushes every branch of a local repository, by force.
func (r *Repo) Import(dir string) error {
	defer r.server.lock()()
	if _, err := r.git("", "fetch", "--quiet", "--no-tags", "--", dir, "+refs/heads/*:refs/heads/*"); err != nil {
		return err
	}
	return r.reloadRefs()
}

func (r *Repo) merge(branch, message string, ours, theirs digest.ObjectID) (digest.ObjectID, error) {
	tree, err := r.gitID("", "merge-tree", "--write-tree", string(ours), string(theirs))
	if err != nil {
		return "", fmt.Errorf("%s does not merge cleanly into %s: %w", theirs.Short(), ours.Short(), err)
	}
	return r.commit(branch, message, []digest.ObjectID{ours, theirs}, []Edit{{fmt.Sprintf("M 040000 %s \"\"\n", tree)}})
}

func (r *Repo) commit(branch, message string, parents []digest.ObjectID, edits []Edit) (digest.ObjectID, error) {
	r.clock++
	var stream strings.Builder
	fmt.Fprintf(&stream, "commit %s\nmark :1\ncommitter %s <%[2]s@example.com> %d +0000\ndata %d\n%s\n",
		refOf(branch), Author, r.clock, len(message), message)
	for i, parent := range parents {
		fmt.Fprintf(&stream, "%s %s\n", []string{"from", "merge"}[min(i, 1)], parent)
	}
	for _, edit := range edits {
		stream.WriteString(edit.command)
	}
	stream.WriteString("\nget-mark :1\n")
	id, err := r.gitID(stream.String(), "fast-import", "--quiet", "--force")
	if err != nil {
		return "", err
	}
	r.refs[refOf(branch)], r.commits[id] = id, true
	return id, r.movePulls()
}
