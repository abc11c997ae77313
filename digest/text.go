package digest

import (
	"fmt"
	"strings"
)

// Count returns a number with its noun, in the plural unless it is one: "1 file", "41 files".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func (t Totals) String() string {
	return fmt.Sprintf("%s changed, +%d -%d", Count(t.Files, "file"), t.Additions, t.Deletions)
}

// Describe says what happened to the file, without its path or size: "renamed from a.go, mode 100644 to 100755".
func (f File) Describe() string {
	text := strings.ReplaceAll(string(f.Status), "_", " ")
	if f.OldPath != "" {
		text += " from " + f.OldPath.String()
	}
	if f.Old.Mode != f.New.Mode && f.Old.Mode != "" && f.New.Mode != "" {
		text += fmt.Sprintf(", mode %s to %s", f.Old.Mode, f.New.Mode)
	}
	return text
}

// Flags returns the file's risks as a list for reading.
func (f File) Flags() string {
	names := make([]string, len(f.Risks))
	for i, risk := range f.Risks {
		names[i] = strings.ReplaceAll(string(risk), "_", " ")
	}
	return strings.Join(names, ", ")
}

// String returns the digest as text: the totals, every file, and then the risky ones.
func (d Digest) String() string {
	if len(d.Files) == 0 {
		return d.Totals.String() + ": no changes\n"
	}
	sizes, width := make([]string, len(d.Files)), 0
	for i, f := range d.Files {
		sizes[i] = fmt.Sprintf("+%d -%d", f.Additions, f.Deletions)
		if f.Binary {
			sizes[i] = "binary"
		}
		width = max(width, len(sizes[i]))
	}
	var all, risky strings.Builder
	fmt.Fprintf(&all, "%s\n\n", d.Totals)
	for i, f := range d.Files {
		fmt.Fprintf(&all, "  %-*s  %s", width, sizes[i], f.Path)
		if what := f.Describe(); what != string(Modified) {
			fmt.Fprintf(&all, " (%s)", what)
		}
		all.WriteByte('\n')
		if len(f.Risks) > 0 {
			fmt.Fprintf(&risky, "  %s: %s\n", f.Path, f.Flags())
		}
	}
	if risky.Len() == 0 {
		return all.String() + "\nRisky files: none\n"
	}
	return all.String() + "\nRisky files:\n" + risky.String()
}
