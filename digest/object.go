package digest

import "strings"

// ObjectID is the full hexadecimal name of a git commit, tree or blob.
type ObjectID string

// Valid reports whether the id has the form of a SHA-1 or SHA-256 name.
func (id ObjectID) Valid() bool {
	return (len(id) == 40 || len(id) == 64) && strings.Trim(string(id), "0123456789abcdef") == ""
}

// Short returns the abbreviation that people read.
func (id ObjectID) Short() string { return string(id[:min(len(id), 7)]) }

// Range is an immutable change: everything between a merge base and a head commit.
type Range struct {
	Base ObjectID `json:"base"`
	Head ObjectID `json:"head"`
}

// Valid reports whether both ends name an object.
func (r Range) Valid() bool { return r.Base.Valid() && r.Head.Valid() }

func (r Range) String() string { return string(r.Base) + ".." + string(r.Head) }

// Side says which version of a file a line number counts in.
type Side string

// The sides, named as GitHub names them.
const (
	Old Side = "LEFT"
	New Side = "RIGHT"
)

// Totals is the size of a change.
type Totals struct {
	Files     int `json:"files"`
	Additions int `json:"additions"`
	Deletions int `json:"deletions"`
}
