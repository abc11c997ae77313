package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"everyline/digest"
)

// Layers says where a workspace's files are.
type Layers struct {
	Lower string // Base.Dir under an overlay; empty for a copy. It is not read: the manifest stands for it.
	Upper string // the overlay's upper folder, or the copy
	// Setup lists the new files in Upper that setup wrote and nothing has touched since. They are no change.
	Setup []string
}

// Limits bound a capture. A field that is not positive takes its default. Delivered files and evidence are counted
// apart, so that neither crowds out the other.
type Limits struct {
	File    int64 // bytes in one changed file; 50 MiB
	Bytes   int64 // in all changed files; 100 MiB, so that their patch can be made
	Files   int   // added and modified; 10,000
	Counted int   // files of one excluded class whose size is looked up; 10,000
}

func (l Limits) orDefault() Limits {
	return Limits{
		cmp.Or(max(l.File, 0), 50<<20), cmp.Or(max(l.Bytes, 0), 100<<20), cmp.Or(max(l.Files, 0), 10_000), cmp.Or(max(l.Counted, 0), 10_000),
	}
}

// Measurement is all that differs between a base and a workspace. Each list is sorted by path.
type Measurement struct {
	Candidate Candidate   `json:"candidate"`
	Evidence  []Change    `json:"evidence,omitempty"` // new files whose contents are kept, and never delivered
	Excluded  []Exclusion `json:"excluded,omitempty"` // everything else that differs, and the evidence
	Findings  []Finding   `json:"findings,omitempty"`
}

// Complete reports whether the candidate has all that the rules would deliver. It does not if a limit was reached, or
// a file could not be read or did not hold still.
func (m Measurement) Complete() bool {
	return !slices.ContainsFunc(m.Excluded, func(e Exclusion) bool {
		return slices.Contains([]Reason{TooLarge, TooDeep, OverLimit, Unreadable, Changing}, e.Reason)
	})
}

// Capture measures a workspace against its base, and stores the changed contents in the base's cache. Under an overlay
// it looks only at what the upper folder names; in a copy it reads every file.
//
// Processes may be alive in the workspace. Each file is then measured as it was at some moment, or left out as
// Changing. A mode that keeps the owner from reading is widened for that moment.
func Capture(ctx context.Context, base *Base, layers Layers, rules Rules, limits Limits) (Measurement, error) {
	c := capture{
		base: base, overlay: layers.Lower != "", rules: rules, limits: limits.orDefault(), buffer: make([]byte, bufferSize),
		setup: make(map[digest.Path]bool, len(layers.Setup)),
		tally: tally{map[class]*Exclusion{}, map[Reason]int{}, map[digest.Path]*Finding{}},
	}
	for _, p := range layers.Setup {
		c.setup[digest.Path(p)] = true
	}
	m, err := c.run(ctx, layers.Upper)
	if err != nil {
		return Measurement{}, fmt.Errorf("measure the workspace: %w", err)
	}
	return m, nil
}

type capture struct {
	base    *Base
	overlay bool
	setup   map[digest.Path]bool
	rules   Rules
	limits  Limits
	buffer  []byte

	tally
	delivered, evidence kept
}

// kept is changes whose contents are stored.
type kept struct {
	changes []Change
	files   int
	bytes   int64
}

func (c *capture) run(ctx context.Context, upper string) (m Measurement, err error) {
	root, err := openRoot(upper)
	if err != nil {
		return m, err
	}
	defer root.close()
	if err := c.walk(ctx, view{own: root, through: c.overlay}, scope{}); err != nil {
		return m, err
	}
	m.Candidate, err = c.base.candidate(c.delivered.changes)
	if clash, ok := errors.AsType[*OverlapError](err); ok {
		m.Candidate, err = c.base.candidate(c.unblocked(clash.Paths))
	}
	m.Evidence = c.evidence.changes
	sortChanges(m.Evidence)
	m.Excluded, m.Findings = c.sorted()
	return m, err
}

// unblocked drops the additions that would replace something that stays, such as a folder with a submodule in it.
func (c *capture) unblocked(clashes []digest.Path) []Change {
	return slices.DeleteFunc(c.delivered.changes, func(change Change) bool {
		at := slices.IndexFunc(clashes, func(p digest.Path) bool { return within(change.Path, p) })
		if at < 0 || change.Old.Exists() {
			return false
		}
		c.exclude(class{clashes[at], Blocked}, change.New.Size)
		return true
	})
}

// walk compares a folder of the workspace with the base's at the same path. Either may not exist.
func (c *capture) walk(ctx context.Context, v view, s scope) error {
	for _, name := range v.names(c.base) {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if c.exhausted(v.path, s) {
			return nil
		}
		if err := c.visit(ctx, v.node(c.base, name), s); err != nil {
			return err
		}
	}
	return nil
}

// exhausted reports whether a folder has been counted far enough, and nothing in it could be kept.
func (c *capture) exhausted(p digest.Path, s scope) bool {
	if !s.discards() || !s.closed && (c.rules.Deliver != nil || c.rules.Evidence != nil || c.base.hasFolder(p)) {
		return false
	}
	e := c.classes[s.class]
	if e == nil || e.Files < c.limits.Counted {
		return false
	}
	e.AtLeast = true
	return true
}

func (c *capture) visit(ctx context.Context, n node, s scope) error {
	old := c.base.file(n.path)
	if n.path == ".git" || c.setup[n.path] && !old.Exists() {
		return nil
	}
	switch held := c.base.held[n.path]; {
	case s.closed, held == LFS:
	case held != "":
		if s = closedScope(n.path, held); n.kind == absent && held != UnsafeName {
			c.of(s.class)
		}
	case namesGit(n.name):
		s = closedScope(n.path, GitFolder)
	case tooDeep(n.path) && !s.discards():
		s = closedScope(n.path, TooDeep)
	case !safeEnd(n.path, n.mode()):
		s = closedScope(n.path, UnsafeName)
	}
	if s.closed {
		old = File{}
	}
	known := !s.closed && c.base.hasFolder(n.path)

	var err error
	if n.kind != regular && n.kind != link && old.Exists() {
		c.remove(n.path, old)
	}
	switch n.kind {
	case directory:
		err = c.descend(ctx, n, c.rules.narrow(s, n.path, true, known))
	case absent:
	default:
		err = c.excuse(n, s, c.file(n, old, s))
	}
	if err == nil && known && n.kind != directory {
		err = c.walk(ctx, view{path: n.path}, scope{})
	}
	return err
}

func (c *capture) descend(ctx context.Context, n node, s scope) error {
	if tooDeep(n.path) {
		c.of(s.class).AtLeast = true
		return nil
	}
	inner, err := n.enter(c.base, c.overlay)
	if err != nil {
		return c.excuse(n, s, err)
	}
	if inner.own != nil {
		defer inner.own.close()
	}
	return c.walk(ctx, inner, s)
}

// excuse turns a path's own trouble into an exclusion. The base's version of the path stays.
func (c *capture) excuse(n node, s scope, err error) error {
	_, ours := errors.AsType[storeError](err)
	reason := Changing
	switch {
	case ours:
		return err
	case errors.Is(err, fs.ErrPermission):
		reason = Unreadable
	case !errors.Is(err, errChanging):
		return err
	}
	if s.discards() && !c.base.hasFolder(n.path) && !c.base.file(n.path).Exists() {
		c.of(s.class).AtLeast = true
	} else {
		c.exclude(class{n.path, reason}, 0)
	}
	return nil
}

// storeError is a failure of the cache, which is never put down to the workspace.
type storeError struct{ error }

func (e storeError) Unwrap() error { return e.error }

func (c *capture) remove(p digest.Path, old File) {
	if c.base.held[p] == LFS {
		c.exclude(class{p, LFS}, 0)
		return
	}
	c.delivered.changes = append(c.delivered.changes, Change{Path: p, Old: old})
}

// file measures anything that is not a folder. s is the scope of the folder that holds it.
func (c *capture) file(n node, old File, s scope) error {
	if old.Exists() {
		s = scope{}
	} else {
		s = c.rules.narrow(s, n.path, false, false)
	}
	switch {
	case s.discards():
		c.count(n, s)
		return nil
	case n.kind == special:
		c.exclude(class{n.path, SpecialFile}, 0)
		return nil
	}
	content, err := n.open(c.base, c.overlay)
	if err != nil {
		return err
	}
	defer content.close()
	if same, err := content.equals(old, c.buffer); same || err != nil {
		return err
	}
	into, left := &c.delivered, Reason("")
	if s.evidence && !s.deliver {
		into = &c.evidence
	}
	switch {
	case into == &c.delivered && (c.base.held[n.path] == LFS || n.kind == regular && c.base.inLFS(n.path)):
		left = LFS
	case content.Size > c.limits.File:
		left = TooLarge
	case into.files >= c.limits.Files || into.bytes+content.Size > c.limits.Bytes:
		left = OverLimit
	}
	if c.note(s, content.Size); left != "" {
		if into == &c.evidence {
			left = EvidenceTooLarge
		}
		c.exclude(class{n.path, left}, content.Size)
		return nil
	}
	if err := content.store(c.base.cache, c.buffer); err != nil || content.same(old) {
		return err
	}
	into.changes = append(into.changes, Change{n.path, old, content.File})
	if into.files, into.bytes = into.files+1, into.bytes+content.Size; into == &c.evidence {
		c.exclude(class{n.path, Evidence}, content.Size)
	}
	return nil
}

// count adds a discarded file to its class, without opening it.
func (c *capture) count(n node, s scope) {
	var size int64
	if e := c.of(s.class); e.Files < c.limits.Counted {
		size = n.size(c.base)
	} else {
		e.AtLeast = true
	}
	c.exclude(s.class, size)
	c.note(s, size)
}
