package preview

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"
	"testing"
)

func seed(f *testing.F, write func(io.Writer) error) []byte {
	var out bytes.Buffer
	if err := write(&out); err != nil {
		f.Fatal(err)
	}
	return out.Bytes()
}

func FuzzList(f *testing.F) {
	tarred := seed(f, func(w io.Writer) error {
		archive := tar.NewWriter(w)
		return errors.Join(archive.WriteHeader(&tar.Header{Name: "../é", Typeflag: tar.TypeSymlink, Linkname: "/etc"}), archive.Close())
	})
	f.Add(tarred)
	f.Add(seed(f, func(w io.Writer) error {
		packed := gzip.NewWriter(w)
		_, err := packed.Write(tarred)
		return errors.Join(err, packed.Close())
	}))
	f.Add(seed(f, func(w io.Writer) error {
		archive := zip.NewWriter(w)
		_, err := archive.Create("a/b")
		return errors.Join(err, archive.Close())
	}))
	f.Fuzz(func(t *testing.T, data []byte) {
		content, err := Read(bytes.NewReader(data))
		if err != nil || content.Size != int64(len(data)) {
			t.Fatalf("%d bytes were measured as %d: %v", len(data), content.Size, err)
		}
		if archive := List(content); archive != nil {
			for i, e := range archive.Entries {
				if i >= mostEntries || max(len(e.Name), len(e.Link)) > longestValue+len("…") {
					t.Fatalf("entry %d passes a bound: %v", i, e)
				}
			}
		}
	})
}

// FuzzKeys holds that a text equals itself, and that a comparison finds as much in either direction.
func FuzzKeys(f *testing.F) {
	f.Add([]byte(`{"a": {"b": 1, "c": [1, 2]}}`), []byte(`{"a.b": null, "": []}`))
	f.Add([]byte("a: &x !t [1]\nb: *x\n---\n? [k]\n: v\n"), []byte("- |\n  text\n- <<: {a: 1}\n"))
	f.Fuzz(func(t *testing.T, a, b []byte) {
		forth, moreForth, err := Keys(a, b)
		back, moreBack, errBack := Keys(b, a)
		if !errors.Is(err, errBack) || len(forth) > mostKeyChanges || len(forth)+moreForth != len(back)+moreBack {
			t.Fatalf("one way gives %v (%v), and the other %v (%v)", forth, err, back, errBack)
		}
		if same, _, _ := Keys(a, a); len(same) > 0 {
			t.Fatalf("a text differs from itself: %v", same)
		}
	})
}

// FuzzPicture holds that any bytes give ErrUnfit, or a PNG of bounded size.
func FuzzPicture(f *testing.F) {
	canvas := image.NewRGBA(image.Rect(0, 0, 3, 2))
	small := seed(f, func(w io.Writer) error { return png.Encode(w, canvas) })
	f.Add(small)
	f.Add(seed(f, func(w io.Writer) error { return gif.Encode(w, canvas, nil) }))
	f.Add(seed(f, func(w io.Writer) error { return jpeg.Encode(w, canvas, nil) }))
	f.Add([]byte("RIFF\x1a\x00\x00\x00WEBPVP8L\x0d\x00\x00\x00\x2f\x00\x00\x00\x10\x07\x10\x11\x11\x88\x88\xfe\x07\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if size, drawable := Dimensions(data); drawable && size.X*size.Y > 1<<20 {
			t.Skip("it is within the bounds, and only slow")
		}
		for _, draw := range []func([]byte) ([]byte, error){Picture, func(after []byte) ([]byte, error) { return Difference(small, after) }} {
			drawn, err := draw(data)
			if errors.Is(err, ErrUnfit) {
				continue
			}
			if config, unread := png.DecodeConfig(bytes.NewReader(drawn)); err != nil || unread != nil || max(config.Width, config.Height) > longestSide {
				t.Fatalf("drew %v: %v, %v", config, err, unread)
			}
		}
	})
}

// FuzzOutline feeds in what poppler might be made to print.
func FuzzOutline(f *testing.F) {
	f.Add([]byte(`<page/><outline><item page="2">A &amp; b</item><outline><item>c</item></outline></outline>`))
	f.Fuzz(func(t *testing.T, text []byte) {
		for i, h := range headings(text) {
			if i >= mostHeadings || h.Depth < 1 || max(len(h.Title), len(h.Page)) > longestValue+len("…") {
				t.Fatalf("heading %d passes a bound: %v", i, h)
			}
		}
	})
}
