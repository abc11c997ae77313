package snapshot

import (
	"cmp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"everyline/digest"
	"everyline/executor/gitrepo"
)

// view is a folder of the workspace: what it holds itself, over what shows through of a folder of the base.
type view struct {
	path    digest.Path
	own     *folder // nil if all of it is the base's
	through bool
	origin  digest.Path // the base's folder, which is path unless the folder was moved
}

// names returns the names that can differ from the base, in order.
func (v view) names(base *Base) []string {
	var names []string
	if v.own != nil {
		for name := range v.own.kinds {
			names = append(names, name)
		}
	}
	if !v.through || v.origin != v.path {
		children := base.listing.Children(v.path)
		if v.through {
			children = append(children, base.listing.Children(v.origin)...)
		}
		for _, child := range children {
			_, name := gitrepo.Split(child.Path)
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// node is what the workspace has at a path.
type node struct {
	path digest.Path
	name string
	kind kind
	own  bool // it is in parent.own, and not just the base's
	// origin is the path of the base that lies under it; empty if none does.
	origin digest.Path
	parent view
}

func (v view) node(base *Base, name string) node {
	n := node{path: gitrepo.Join(v.path, name), name: name, parent: v}
	if v.through {
		n.origin = gitrepo.Join(v.origin, name)
	}
	if v.own != nil {
		n.kind, n.own = v.own.kinds[name]
	}
	if n.kind == whiteout {
		n.kind = absent
	}
	if n.own || n.origin == "" || base.held[n.origin] == UnsafeName {
		return n
	}
	switch e, _ := base.listing.Lookup(n.origin); e.Mode {
	case gitrepo.Folder, digest.Submodule:
		n.kind = directory
	case digest.Symlink:
		n.kind = link
	case digest.Regular, digest.Executable:
		n.kind = regular
	}
	return n
}

// mode tells links from the rest.
func (n node) mode() digest.Mode {
	if n.kind == link {
		return digest.Symlink
	}
	return digest.Regular
}

func (n node) size(base *Base) int64 {
	if !n.own {
		return base.file(n.origin).Size
	}
	stat, _ := n.parent.own.lstat(n.name)
	return stat.Size
}

// enter returns the view of a folder. The caller must close its own part.
func (n node) enter(base *Base, overlay bool) (view, error) {
	inner := view{path: n.path, origin: n.origin}
	if n.own {
		var err error
		if inner.own, err = n.parent.own.enter(n.name); err != nil || !overlay {
			return inner, err
		}
		opaque, _, err := inner.own.overlayMark("opaque")
		if err == nil {
			inner.origin, err = n.redirected(inner.own.handle)
		}
		if err != nil {
			inner.own.close()
			return view{}, err
		}
		if opaque == "y" {
			inner.origin = ""
		}
	}
	inner.through = inner.origin != "" && base.hasFolder(inner.origin) && base.held[inner.origin] == ""
	return inner, nil
}

// redirected returns the path of the base that lies under a node, which an overlay records when the node is moved: from
// the top if it starts with a slash, or else as another name in the same folder.
func (n node) redirected(h *handle) (digest.Path, error) {
	to, set, err := h.overlayMark("redirect")
	switch {
	case !set:
		return n.origin, err
	case strings.HasPrefix(to, "/"):
		return digest.Path(to[1:]), nil
	case n.parent.through:
		return gitrepo.Join(n.parent.origin, to), nil
	}
	return "", nil
}

// overlayMark reads one of an overlay's attributes: a trusted one for a mount by root, or else a user one.
func (h *handle) overlayMark(name string) (string, bool, error) {
	if value, set, err := h.attribute("trusted.overlay." + name); set || err != nil {
		return value, set, err
	}
	return h.attribute("user.overlay." + name)
}

// open returns a file's or link's content. The caller must close it.
func (n node) open(base *Base, overlay bool) (*content, error) {
	if !n.own {
		return base.content(n.origin)
	}
	if n.kind == link {
		target, err := n.parent.own.readlink(n.name)
		return linkContent(digest.Path(target)), err
	}
	h, err := n.parent.own.open(n.name, unix.S_IFREG)
	if err != nil {
		return nil, err
	}
	c := &content{File: File{Mode: digest.Regular, Size: h.stat.Size}, bytes: h, close: h.close}
	if h.stat.Mode&unix.S_IXUSR != 0 {
		c.Mode = digest.Executable
	}
	if !overlay {
		return c, nil
	}
	// With metacopy, a file whose mode or name alone has changed leaves its bytes below.
	_, hollow, err := h.overlayMark("metacopy")
	if !hollow && err == nil {
		return c, nil
	}
	defer c.close()
	origin, unknown := n.redirected(h)
	if err := cmp.Or(err, unknown); err != nil {
		return nil, err
	}
	below, err := base.content(origin)
	if err == nil {
		below.Mode = c.Mode
	}
	return below, err
}
