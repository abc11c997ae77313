package preview_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"image"
	"image/color"
	"image/png"
	"strings"
	"testing"

	"everyline/bot/web/preview"
)

func TestKeys(t *testing.T) {
	bomb := "a0: &a0 [x, x]\n"
	for i := 1; i < 60; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
	}
	for _, c := range []struct{ before, after, want string }{
		{`{"a": {"b": 1, "c": [1, 2]}}`, "{\n\t\"a\": {\"c\": [1], \"b\": \"1\"}\n}", `[{a.b 1 "1"} {a.c[1] 2 }]`},
		{"a: 1\n---\nb.c: x\n", "a: 1 # why\n---\nb.c:\n", `[{(document 2)."b.c" "x" null}]`},
		{bomb, bomb + "z: {}", "[{z  {}}]"},
		{"a: 1", "a: 1\na: 2", "unfit"},
		{"a: 1", "a: {b: 1}\na: {c: 2}", "unfit"},
		{"a: !Ref x", "a: !Sub x", `[{a !Ref "x" !Sub "x"}]`},
		{"a: &x [1]\nb: &y [2]\nc: *x", "a: &y [1]\nb: &x [2]\nc: *x", "[{a &x &y} {b &y &x}]"},
		{"a: 1", "a: [", "unfit"},
		{"a: 1", strings.Repeat("[", 100_000), "unfit"},
	} {
		changes, _, err := preview.Keys([]byte(c.before), []byte(c.after))
		got := fmt.Sprint(changes)
		if errors.Is(err, preview.ErrUnfit) {
			got = "unfit"
		}
		if got != c.want {
			t.Errorf("%.40q: %s, want %s", c.after, got, c.want)
		}
	}
}

func TestAnArchiveIsListedUpToABound(t *testing.T) {
	var out bytes.Buffer
	packed := gzip.NewWriter(&out)
	archive := tar.NewWriter(packed)
	var err error
	for i := range 600 {
		err = errors.Join(err, archive.WriteHeader(&tar.Header{Name: fmt.Sprint("../", i), Typeflag: tar.TypeSymlink, Linkname: "/etc"}))
	}
	err = errors.Join(err, archive.Close(), packed.Close())
	content, unread := preview.Read(&out)
	if list := preview.List(content); err != nil || unread != nil || len(list.Entries) != 500 || !list.Partial || list.Entries[1].Link != "/etc" {
		t.Errorf("%v, %v, %v", list, err, unread)
	}
}

func TestAHugeContentIsOnlyMeasured(t *testing.T) {
	content, err := preview.Read(strings.NewReader("%PDF-" + strings.Repeat(" ", preview.MostBytes)))
	if err != nil || content.Size != preview.MostBytes+5 || content.Type != "application/pdf" || content.IsPDF() {
		t.Errorf("%d bytes of %s, %v", content.Size, content.Type, err)
	}
}

func TestImagesAreBounded(t *testing.T) {
	if _, err := preview.Picture([]byte("GIF89a\xff\xff\xff\xff\x00\x00\x00")); !errors.Is(err, preview.ErrUnfit) {
		t.Errorf("an image of four billion pixels gave %v", err)
	}
	// These are headers of 3,000 by 3,000 pixels, in 8 and 16 bits a channel.
	for depth, want := range map[byte]bool{8: true, 16: false} {
		chunk := []byte{'I', 'H', 'D', 'R', 0, 0, 0x0b, 0xb8, 0, 0, 0x0b, 0xb8, depth, 6, 0, 0, 0}
		header := binary.BigEndian.AppendUint32(append([]byte("\x89PNG\r\n\x1a\n\x00\x00\x00\x0d"), chunk...), crc32.ChecksumIEEE(chunk))
		if size, drawable := preview.Dimensions(header); size.X != 3000 || drawable != want {
			t.Errorf("%v in %d bits is drawable: %t", size, depth, drawable)
		}
	}
	var before, after bytes.Buffer
	canvas := image.NewGray(image.Rect(0, 0, 4800, 8))
	err := png.Encode(&before, canvas)
	canvas.SetGray(2401, 1, color.Gray{1})
	err = errors.Join(err, png.Encode(&after, canvas))
	drawn, undrawn := preview.Difference(before.Bytes(), after.Bytes())
	difference, unread := png.Decode(bytes.NewReader(drawn))
	if err := errors.Join(err, undrawn, unread); err != nil {
		t.Fatal(err)
	}
	if difference.Bounds().Dx() != 1200 || difference.At(600, 0) == difference.At(601, 0) {
		t.Errorf("one changed pixel was lost in %v", difference.Bounds())
	}
}
