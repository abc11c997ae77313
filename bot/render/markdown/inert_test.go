package markdown_test

import (
	"flag"
	"fmt"
	"html"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	extast "github.com/yuin/goldmark/extension/ast"
	goldhtml "github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/text"
	"pgregory.net/rapid"

	"everyline/bot/command"
	"everyline/bot/render/markdown"
)

func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	m.Run()
}

var fragments = []string{
	" ", " ", " ", "\n", "\n", "\n\n", "\n\n", "\r\n", "\r", "\t", "  ", "    ", "\u00a0", "word", "a", "é", "語", "12", ".", ",", ":", ";",
	"@", "@someone", "@org/team", "&#64;someone", "&commat;x", `\@someone`, "#", "#12", "o/r#12", "GH-", "gh-12", "&num;12", "&", "amp",
	"http://example.test/a_b", "www.", "example.test", "me@example.test", "<http://example.test>", "![", "[", "]", "](", "(", ")", "[x]: /y", "[^1]",
	"<", ">", "<img src=x>", "<!--", "-->", "<details>", "<pre>", "<!-- everyline:end -->", "$", "$$", ":shipit:",
	"*", "**", "_", "__", "~~", "`", "``", "```", "~~~", "```suggestion\n", "```mermaid\n", "```go\n", `\`, "|", "\n|-|-|\n", "-", "\n---\n", "\n===\n",
	"\n- ", "\n  - ", "\n1. ", "\n7) ", "\n> ", "> ", "- ", "+ ", "\n# ", "[ ] ", "agent:review", "\nagent:stop", "Agent: help", "/lgtm", "\n/approve\n",
	"\x00", "\x1b[31m", "\u202e", "\u2066", "\ufeff", "\xff",
}

// hostile draws from all fragments, or from only a few, so that those nest and repeat.
func hostile() *rapid.Generator[string] {
	return rapid.Custom(func(t *rapid.T) string {
		pool := fragments
		if rapid.Bool().Draw(t, "few") {
			pool = append(rapid.SliceOfN(rapid.SampledFrom(fragments), 3, 8).Draw(t, "pool"), "\n", " ", "\t", "- ", "> ", "```", "*", "@x")
		}
		return strings.Join(rapid.SliceOfN(rapid.SampledFrom(pool), rapid.IntRange(1, 60).Draw(t, "length"), 60).Draw(t, "parts"), "")
	})
}

var (
	// GitHub's e-mail addresses, unlike goldmark's, cannot reach into a code span.
	linkify = extension.NewLinkify(extension.WithLinkifyEmailRegexp(regexp.MustCompile(`^[\w.+-]+@[\w-]+\.[\w.-]*\w`)))
	github  = goldmark.New(
		goldmark.WithExtensions(linkify, extension.Table, extension.Strikethrough, extension.TaskList, extension.Footnote),
		goldmark.WithRendererOptions(goldhtml.WithUnsafe()),
	)
	liveText     = regexp.MustCompile(`(?i)@\w|#\d|gh-\d|://|www\.\w|\$`)
	slashCommand = regexp.MustCompile(`(?m)^\s*/[a-z]+(\s|$)`)
	element      = regexp.MustCompile(`(?s)<code.*?</code>|<[^>]*>`)
	tag          = regexp.MustCompile(`<[^>]*>`)
)

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func render(t failer, body string) string {
	var out strings.Builder
	if err := github.Convert([]byte(body), &out); err != nil {
		t.Fatalf("render %q: %v", body, err)
	}
	return out.String()
}

// shown returns the text that a reader sees.
func shown(t failer, body string) string {
	return html.UnescapeString(tag.ReplaceAllString(render(t, body), ""))
}

// requireInert fails if GitHub would act on anything in body, or if body would swallow what follows it.
func requireInert(t failer, body string, alsoAllowed ...ast.NodeKind) {
	t.Helper()
	allowed := append([]ast.NodeKind{
		ast.KindDocument, ast.KindParagraph, ast.KindTextBlock, ast.KindText, ast.KindEmphasis, ast.KindCodeSpan,
		ast.KindFencedCodeBlock, ast.KindList, ast.KindListItem, ast.KindBlockquote, ast.KindThematicBreak,
	}, alsoAllowed...)
	source := []byte(body)
	_ = ast.Walk(github.Parser().Parse(text.NewReader(source)), func(node ast.Node, _ bool) (ast.WalkStatus, error) {
		if !slices.Contains(allowed, node.Kind()) {
			t.Fatalf("%q holds a %s", body, node.Kind())
		}
		if fence, ok := node.(*ast.FencedCodeBlock); ok && slices.Contains([]string{"suggestion", "mermaid", "math"}, string(fence.Language(source))) {
			t.Fatalf("%q holds a %s block", body, fence.Language(source))
		}
		return ast.WalkContinue, nil
	})
	if live := liveText.FindString(html.UnescapeString(element.ReplaceAllString(render(t, body), " "))); live != "" {
		t.Fatalf("%q shows %q outside code", body, live)
	}
	if commands := command.Parse(body); commands != nil {
		t.Fatalf("%q gives %v", body, commands)
	}
	if got := markdown.Markers(body+"\n\n"+markdown.Marker("end", "ours"), "end"); !slices.Equal(got, []string{"ours"}) {
		t.Fatalf("markers in and after %q: %q", body, got)
	}
}

// letters keeps what no rewriting may lose or reorder.
func letters(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || strings.ContainsRune("@$<[]|&/", r) {
			return r
		}
		return -1
	}, s)
}

// shownWithLanguages adds each fence's language to what a reader sees.
func shownWithLanguages(t failer, body string) string {
	return html.UnescapeString(tag.ReplaceAllString(strings.ReplaceAll(render(t, body), `<code class="language-`, ""), ""))
}

func checkProse(t failer, input string) {
	out := markdown.Prose(input)
	requireInert(t, out)
	if slashCommand.MatchString(out) || markdown.Terminal(out) != out {
		t.Fatalf("Prose(%q) = %q holds a slash command or a hidden character", input, out)
	}
	if got, want := letters(shownWithLanguages(t, out)), letters(markdown.Terminal(strings.ReplaceAll(input, "\r\n", "\n"))); got != want {
		t.Fatalf("Prose(%q) = %q shows %q, want %q", input, out, got, want)
	}
}

func checkLine(t failer, input string) {
	line := markdown.Line(input)
	if strings.ContainsAny(line, "\r\n") || slashCommand.MatchString(line) {
		t.Fatalf("Line(%q) = %q", input, line)
	}
	if got, want := letters(shown(t, line)), letters(markdown.Terminal(strings.ReplaceAll(input, "\r\n", "\n"))); got != want {
		t.Fatalf("Line(%q) = %q shows %q, want %q", input, line, got, want)
	}
	if line == "" {
		return
	}
	requireInert(t, fmt.Sprintf("%s\n\n- %[1]s %s\n- **%[1]s** %[1]s", line, markdown.Code(input)))
	if bold := render(t, "**"+line+"**"); !strings.HasPrefix(bold, "<p><strong>") || !strings.HasSuffix(bold, "</strong></p>\n") {
		t.Fatalf("Line(%q) = %q in bold is %q", input, line, bold)
	}
	table := fmt.Sprintf("| a | b | c |\n|-|-|-|\n| %s | %[1]s | last |", line)
	requireInert(t, table, extast.KindTable, extast.KindTableHeader, extast.KindTableRow, extast.KindTableCell)
	if !strings.Contains(render(t, table), "<td>last</td>\n</tr>") {
		t.Fatalf("%q lost its last cell", table)
	}
}

func checkFence(t failer, input string) {
	fence := markdown.Fence("go", input)
	requireInert(t, fence)
	if utf8.ValidString(input) && !strings.Contains(input, "\x00") && !strings.Contains(input, strings.Repeat("`", 255)) {
		if got := shown(t, fence); got != input+"\n" && got != input+"\n\n" {
			t.Fatalf("Fence(%q) shows %q", input, got)
		}
	}
}

func checkSplit(t failer, input string, limit int) {
	prose := markdown.Prose(input)
	var all strings.Builder
	for _, part := range markdown.Split(prose, limit) {
		requireInert(t, part)
		all.WriteString(shown(t, part))
	}
	if got, want := letters(all.String()), letters(shown(t, prose)); got != want {
		t.Fatalf("the parts of %q at %d show %q, want %q", prose, limit, got, want)
	}
	for _, body := range []string{prose, input} {
		for _, part := range markdown.Split(body, limit) {
			if len(part) > limit || part == "" || utf8.ValidString(body) && !utf8.ValidString(part) {
				t.Fatalf("Split(%q, %d) has the part %q", body, limit, part)
			}
		}
	}
}

func TestHostileTextStaysText(t *testing.T) {
	for name, check := range map[string]func(failer, string){"Prose": checkProse, "Line": checkLine, "Fence": checkFence} {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) { check(t, hostile().Draw(t, "text")) }))
	}
	t.Run("Split", rapid.MakeCheck(func(t *rapid.T) {
		checkSplit(t, hostile().Draw(t, "text"), rapid.IntRange(32, 120).Draw(t, "limit"))
	}))
}

func FuzzTextStaysText(f *testing.F) {
	f.Add(strings.Join(fragments, ""), uint8(0))
	f.Add(strings.Join(fragments, " "), uint8(40))
	f.Add("- a\n\n  ```go\n  @x\n  ```\n> **b** `c`", uint8(0))
	f.Fuzz(func(t *testing.T, input string, extra uint8) {
		checkProse(t, input)
		checkLine(t, input)
		checkFence(t, input)
		checkSplit(t, input, 32+int(extra))
	})
}

// costly are texts that take an unbounded parser quadratic time, or cubic: minutes, for the lists.
var costly = map[string]string{
	"emphasis": strings.Repeat("**a_ ", 13_000),
	"quotes":   strings.Repeat(">", 65_000),
	"lists":    strings.Repeat("- ", 16_000) + "a" + strings.Repeat("\n", 32_000),
}

func TestCostlyMarkupHidesNoMarkerAndLosesNoText(t *testing.T) {
	for name, markup := range costly {
		if got := markdown.Markers(markup+"\n\n"+markdown.Marker("end", "ours"), "end"); !slices.Equal(got, []string{"ours"}) {
			t.Errorf("markers after %s: %q", name, got)
		}
		if prose := markdown.Prose(markup + "\n\n@x"); letters(prose) != letters(markup+"@x") || !strings.HasSuffix(prose, "`@x`") {
			t.Errorf("%s became %.80q", name, prose)
		}
	}
}

// FuzzMarker holds that any value comes back from its marker, and that a marker in code or a quotation is none.
func FuzzMarker(f *testing.F) {
	f.Add("a -->\n<b> %41 é\xff ")
	f.Add("")
	f.Fuzz(func(t *testing.T, value string) {
		marker := markdown.Marker("kind", value)
		body := strings.Join([]string{"> " + marker, "```", marker, "```", markdown.Prose(marker), markdown.Marker("kinder", value), marker}, "\r\n\r\n")
		if got := markdown.Markers(body, "kind"); !slices.Equal(got, []string{value}) {
			t.Fatalf("%q has the markers %q", body, got)
		}
	})
}
