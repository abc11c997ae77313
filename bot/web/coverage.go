package web

import (
	"cmp"
	"fmt"
	"html"
	"html/template"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"everyline/bot/web/treemap"
	"everyline/digest"
)

// The map's measures, in the units of its drawing.
const (
	mapWidth, mapHeight = 1160, 280
	letterWidth         = 5.8
	captionHeight       = 15
	// smallestPatterned is the side below which a tile is plain: a pattern would not show, and is slow to paint.
	smallestPatterned = 9
)

// coverageMap is a whole change in one picture: a tile for each file, grouped by folder.
type coverageMap struct {
	Width, Height int
	Drawing       template.HTML
}

type folder struct {
	name   string
	files  []reviewFile
	weight float64
}

// weightOf keeps a file without changed lines on the map.
func weightOf(f reviewFile) float64 { return float64(max(f.Churn(), 1)) }

// foldersOf groups files by their first folder below the one that all share, heaviest first.
func foldersOf(files []reviewFile) []*folder {
	shared := ""
	for i, f := range files {
		if i == 0 {
			shared = string(f.Path)
		}
		for shared != "" && (!strings.HasSuffix(shared, "/") || !strings.HasPrefix(string(f.Path), shared)) {
			shared = shared[:strings.LastIndex(strings.TrimSuffix(shared, "/"), "/")+1]
		}
	}
	byName := map[string]*folder{}
	for _, f := range files {
		name := string(f.Path)[:len(shared)+strings.Index(string(f.Path)[len(shared):], "/")+1]
		if byName[name] == nil {
			byName[name] = &folder{name: name}
		}
		byName[name].files, byName[name].weight = append(byName[name].files, f), byName[name].weight+weightOf(f)
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b *folder) int { return cmp.Or(cmp.Compare(b.weight, a.weight), cmp.Compare(a.name, b.name)) })
}

// drawMap writes the SVG itself, as a template is slow for thousands of tiles.
func drawMap(files []reviewFile) coverageMap {
	var out strings.Builder
	folders := foldersOf(files)
	weights := make([]float64, len(folders))
	for i, f := range folders {
		weights[i] = f.weight
	}
	for i, box := range treemap.Divide(treemap.Box{W: mapWidth, H: mapHeight}, weights) {
		group := folders[i]
		slices.SortStableFunc(group.files, func(a, b reviewFile) int {
			return cmp.Or(cmp.Compare(b.Churn(), a.Churn()), cmp.Compare(a.Path, b.Path))
		})
		var sizes []float64
		for _, f := range group.files {
			sizes = append(sizes, weightOf(f))
		}
		for j, tile := range treemap.Divide(box.Inset(2), sizes) {
			drawTile(&out, tile.Inset(0.6), group.files[j])
		}
	}
	return coverageMap{mapWidth, mapHeight, template.HTML(out.String())}
}

func drawTile(out *strings.Builder, b treemap.Box, f reviewFile) {
	name, class := f.Path.String(), string(f.Shade)
	if max(b.W, b.H) < smallestPatterned {
		class += " plain"
	}
	fmt.Fprintf(out, `<a href="%s" tabindex="-1"><rect class="%s" x="%.1f" y="%.1f" width="%.1f" height="%.1f"/><title>%s: %s, +%d −%d</title>`,
		html.EscapeString(f.URL), html.EscapeString(class), b.X, b.Y, max(b.W, 0.1), max(b.H, 0.1),
		html.EscapeString(name), html.EscapeString(string(f.Shade)), f.Additions, f.Deletions)
	room := int((b.W - 10) / letterWidth)
	if base := tail(f.Path.Base(), room); base != "" && b.H >= captionHeight+4 {
		fmt.Fprintf(out, `<text x="%.1f" y="%.1f">%s</text>`, b.X+6, b.Y+captionHeight, html.EscapeString(base))
		if dir := tail(string(f.Path.Dir()), room); dir != "." && b.H >= 2*captionHeight+4 {
			fmt.Fprintf(out, `<text class="folder" x="%.1f" y="%.1f">%s</text>`, b.X+6, b.Y+2*captionHeight-2, html.EscapeString(dir))
		}
	}
	if f.Findings > 0 { // a line's cap stays round when the map is stretched
		fmt.Fprintf(out, `<path class="flag" d="M%.1f %.1fh.01"/>`, b.X+b.W-min(14, b.W/2), b.Y+b.H-min(11, b.H/2))
	}
	out.WriteString("</a>")
}

// tail returns as many of a path's last names as fit, which may be none.
func tail(path string, room int) string {
	for path != "" && utf8.RuneCountInString(digest.Path(path).String()) > room {
		_, path, _ = strings.Cut(path, "/")
	}
	if path == "" {
		return ""
	}
	return digest.Path(path).String()
}
