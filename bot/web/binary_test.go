package web_test

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"image/png"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"everyline/executor/sandbox/sandboxtest"
)

// picture returns a PNG with a bar of that length.
func picture(bar int) string {
	canvas := image.NewRGBA(image.Rect(0, 0, 320, 200))
	draw.Draw(canvas, canvas.Rect, image.NewUniform(color.RGBA{230, 240, 250, 255}), image.Point{}, draw.Src)
	draw.Draw(canvas, image.Rect(20, 80, 20+bar, 120), image.NewUniform(color.RGBA{30, 90, 160, 255}), image.Point{}, draw.Src)
	var out bytes.Buffer
	check(png.Encode(&out, canvas))
	return out.String()
}

func zipped(names ...string) string {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, name := range names {
		must(must(archive.Create(name)).Write([]byte(name)))
	}
	check(archive.Close())
	return out.String()
}

// document has two pages and an outline. Poppler rebuilds the table of offsets that it lacks.
const document = "%PDF-1.4\n%\x00\n" + `1 0 obj <</Type/Catalog/Pages 2 0 R/Outlines 5 0 R>> endobj
2 0 obj <</Type/Pages/Kids[3 0 R 4 0 R]/Count 2>> endobj
3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 200 280]/Contents 7 0 R>> endobj
4 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 200 280]>> endobj
5 0 obj <</Type/Outlines/First 6 0 R/Last 6 0 R/Count 1>> endobj
6 0 obj <</Title(Rates <b>& fees)/Parent 5 0 R/Dest[4 0 R/Fit]>> endobj
7 0 obj <</Length 19>> stream
20 230 120 20 re f
endstream endobj
trailer <</Root 1 0 R>>
`

func TestBinariesHavePreviews(t *testing.T) {
	w := start(t)
	w.commit(files{"chart.png": picture(100)})
	const page = "<html>\x00<script>alert(1)</script>"
	review, c := w.review(files{
		"chart.png": picture(200), "bundle.zip": zipped("../up.sh", "lib/a.js"), "fake.png": page, "terms.pdf": document, "data.bin": "\x00\x01\x02",
	}), w.owner()

	chart := c.get(http.StatusOK, review+"/file?path=chart.png")
	w.contains(chart.text(), "Before", "After", "320 × 200", "Difference", fmt.Sprintf("SHA-256 %x", sha256.Sum256([]byte(picture(200)))), "Renderer 1")
	address := chart.find(`src="([^"]*view=difference)"`)
	difference := must(png.Decode(strings.NewReader(c.get(http.StatusOK, address).body)))
	for x, changed := range map[int]bool{50: false, 150: true, 250: false} {
		if r, g, _, _ := difference.At(x, 100).RGBA(); (r != g) != changed {
			t.Errorf("the pixel at %d is marked: %t", x, !changed)
		}
	}
	c.get(http.StatusNotFound, strings.Replace(address, "of=1", "of=0", 1))
	w.contains(c.read(review+"/file?path=bundle.zip"), "application/zip", "../up.sh", "lib/a.js")
	fake := c.get(http.StatusOK, review+"/file?path=fake.png")
	w.lacks(fake.body, "<script>alert", "/picture")
	w.contains(fake.text(), "text/html", `<html>\x00<script>alert(1)`)
	w.lacks(c.read(review+"/file?path=data.bin"), "reads as text", `\x01`)

	if _, err := exec.LookPath("pdftoppm"); err != nil {
		sandboxtest.Skip(t, "poppler-utils is not installed; `make test` installs it")
	}
	sandboxtest.Require(t)
	terms := c.get(http.StatusOK, review+"/file?path=terms.pdf")
	w.contains(terms.text(), "2 pages", "Rates <b>& fees 2")
	if sheet := must(png.Decode(strings.NewReader(c.get(http.StatusOK, terms.find(`src="([^"]*page=1[^"]*)"`)).body))); sheet.Bounds().Dy() != 900 {
		t.Errorf("the page is %v", sheet.Bounds())
	}
}
