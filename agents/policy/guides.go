package policy

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"everyline/digest"
)

const (
	agentsFile digest.Path = "AGENTS.md"
	claudeFile digest.Path = "CLAUDE.md"

	maxImportDepth = 5
	maxImports     = 100 // files that Load reads only because they are imported
	// maxGuide is how much of one file is looked at: more than the share of any window that instructions get.
	maxGuide = 2 << 20
)

// guides holds the instruction files and the files that they import.
type guides map[digest.Path]guide

type guide struct {
	text    string // without the import lines that were followed
	imports []digest.Path
}

// loadGuides takes the folders' instruction files from files, and reads their imports, one batch for each level.
func loadGuides(ctx context.Context, src source, folders []digest.Path, files texts) (guides, error) {
	level := texts{}
	for _, folder := range folders {
		for _, file := range []digest.Path{join(folder, agentsFile), join(folder, claudeFile)} {
			if text, ok := files[file]; ok {
				level[file] = text
			}
		}
	}
	all := maps.Clone(level)
	for depth, room := 0, maxImports; depth < maxImportDepth && len(level) > 0; depth++ {
		var wanted []digest.Path
		for _, file := range slices.Sorted(maps.Keys(level)) {
			for _, target := range parseGuide(file, level[file], func(target digest.Path) bool { return src.exists[target] }).imports {
				if _, known := all[target]; !known && len(wanted) < room && !slices.Contains(wanted, target) {
					wanted = append(wanted, target)
				}
			}
		}
		room -= len(wanted)
		var err error
		if level, err = src.read(ctx, wanted); err != nil {
			return nil, err
		}
		maps.Copy(all, level)
	}
	loaded := make(guides, len(all))
	for file, text := range all {
		loaded[file] = parseGuide(file, text, func(target digest.Path) bool { _, ok := all[target]; return ok })
	}
	return loaded, nil
}

// parseGuide takes out the lines, outside fenced code, that consist of "@" and the relative path of an available file.
func parseGuide(file digest.Path, text string, available func(digest.Path) bool) guide {
	var g guide
	var kept strings.Builder
	fence := ""
	if len(text) > maxGuide {
		text = text[:maxGuide] + "\n[shortened]"
	}
	for line := range strings.Lines(text) {
		trimmed := strings.TrimSpace(line)
		switch {
		case fence != "":
			if strings.HasPrefix(trimmed, fence) && strings.Trim(trimmed, fence[:1]) == "" {
				fence = ""
			}
		case strings.HasPrefix(trimmed, "~~~"), strings.HasPrefix(trimmed, "```") && !strings.Contains(strings.TrimLeft(trimmed, "`"), "`"):
			fence = trimmed[:len(trimmed)-len(strings.TrimLeft(trimmed, trimmed[:1]))]
		case strings.HasPrefix(trimmed, "@") && !path.IsAbs(trimmed[1:]):
			if target := digest.Path(path.Join(string(file.Dir()), trimmed[1:])); available(target) {
				g.imports = append(g.imports, target)
				continue
			}
		}
		kept.WriteString(line)
	}
	g.text = strings.ToValidUTF8(strings.TrimSpace(kept.String()), "\uFFFD")
	return g
}

// walk visits the file and then what it imports, skipping files already seen.
func (g guides) walk(file digest.Path, seen map[digest.Path]bool, visit func(file digest.Path, text string)) {
	guide, ok := g[file]
	if !ok || seen[file] {
		return
	}
	seen[file] = true
	visit(file, guide.text)
	for _, target := range guide.imports {
		g.walk(target, seen, visit)
	}
}
