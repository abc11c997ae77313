package digest_test

import (
	"encoding/json"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"everyline/digest"
)

func TestPathForms(t *testing.T) {
	for _, c := range []struct{ path, shown, stored string }{
		{"src/café x.go", "src/café x.go", "src/café x.go"},
		{"a\nb", `"a\nb"`, "a\nb"},
		{"a\u202eb", `"a\u202eb"`, "a\u202eb"},
		{`"q"`, `"\"q\""`, `"q"`},
		{`a\xff`, `a\xff`, `a\xff`},
		{"a\xff", `"a\xff"`, `"a\xff"`},
		{`"a\xff"`, `"\"a\\xff\""`, `"\"a\\xff\""`},
	} {
		equal(t, "shown", digest.Path(c.path).String(), c.shown)
		var stored string
		data, _ := json.Marshal(digest.Path(c.path))
		equal(t, "error", json.Unmarshal(data, &stored), nil)
		equal(t, "stored", stored, c.stored)
	}
}

func TestPathSurvivesJSONAndDisplay(t *testing.T) {
	piece := rapid.SampledFrom([]string{`"`, `"`, `\`, `\x`, "ff", "\xff", "\xfe", "\ufffd", "é", "\n", "/"})
	rapid.Check(t, func(t *rapid.T) {
		p := digest.Path(strings.Join(rapid.SliceOf(piece).Draw(t, "pieces"), ""))
		var back digest.File
		data, _ := json.Marshal(digest.File{Path: p, OldPath: p})
		if err := json.Unmarshal(data, &back); err != nil || back.Path != p || back.OldPath != p {
			t.Fatalf("%s came back from %s as %+v, %v", p, data, back, err)
		}
		if got := digest.ParsePath(p.String()); got != p {
			t.Fatalf("%s was read as %s", p, got)
		}
	})
}

func TestVisible(t *testing.T) {
	for text, want := range map[string]string{
		"a\tb é 日本 ❤\ufe0f\r\nc\r": "a\tb é 日本 ❤\ufe0f\r\nc\r",
		"# note\rrun()":            `# note\x0drun()`,
		"\x00a\x1b[2K\xff\x7f":     `\x00a\x1b[2K\xff\x7f`,
		"a\x00\x00\x00\x00\x00b":   `a\x00{5}b`,
		"a\u202eb\u200b\u2028":     `a\u202eb\u200b\u2028`,
		"\u3164=\ufe01\U000e0100":  `\u3164=\ufe01\U000e0100`,
	} {
		equal(t, "visible", digest.Visible(text), want)
	}
}
