package markdown_test

import (
	"slices"
	"strings"
	"testing"

	"everyline/bot/render/markdown"
)

// ticks lets a case write ' for a backtick.
func ticks(s string) string { return strings.ReplaceAll(s, "'", "`") }

func checkCases(t *testing.T, f func(string) string, cases [][2]string) {
	t.Helper()
	for _, c := range cases {
		if got := f(ticks(c[0])); got != ticks(c[1]) {
			t.Errorf("%q\n got %q\nwant %q", ticks(c[0]), got, ticks(c[1]))
		}
	}
}

func TestProseKeepsOrdinaryMarkdown(t *testing.T) {
	for _, text := range []string{
		"",
		"The **lock** is *not* held, so max_size (see 'a | b') is stale & wrong.\nSecond line.\n\nNext: ***both***, **a *b* c**.",
		"Steps:\n\n1. one\n2. two\n   - inner\n   - '@inner'\n\n> quoted",
		"- a\n\n  '''go\n  if x {\n  \treturn \"@y\" // #1\n\n  }\n  '''\n\n- b",
		"''''\n'''\n<b>\n'''\n''''",
		"这是**重要**的",
	} {
		checkCases(t, markdown.Prose, [][2]string{{text, text}})
	}
}

func TestProse(t *testing.T) {
	checkCases(t, markdown.Prose, [][2]string{
		{"Ask @someone, or (@org/team).", "Ask '@someone', or ('@org/team')."},
		{"&#64;someone and \\@someone", "'&#64;someone' and '\\@someone'"},
		{"Fixes #12, o/r#3 and GH-4", "Fixes '#12', 'o/r#3' and 'GH-4'"},
		{"![chart](http://example.test/p.png)", `!\[chart\]('http://example.test/p.png')`},
		{"see https://example.test/__init__.py.", "see 'https://example.test/__init__.py'."},
		{"List<T> and <!-- everyline:end -->", "List&lt;T> and &lt;!-- everyline:end -->"},
		{"[a]: b", `\[a\]: b`},
		{"## Why *now*\r\ntext\r\n---", "**Why _now_**\n\ntext\n\n___"},
		{"$x$ and $'y'$", "'$x$' and '$y$'"},
		{"a*b*c, src/*.go or lib/*.go, __init__", `a\*b\*c, src/\*.go or lib/\*.go, \_\_init\_\_`},
		{`\d+\.go and \*`, `\\d+\\.go and \*`},
		{"make \\\nall", "make \\\\\nall"},
		{"agent:review\nAgent: stop\n/lgtm", "'agent:review'\n'Agent:' stop\n'/lgtm'"},
		{"'''suggestion\nx\n'''", "'suggestion'\n\n'''\nx\n'''"},
		{"'''mermaid\nx", "'mermaid'\n\n'''\nx\n'''"},
		{"'''\n/approve\n'''", "> '''\n> /approve\n> '''"},
		{"    indented", "'''\nindented\n'''"},
		{"a\u202eb '\x1b'", `a\\u202eb '\x1b'`},
		{strings.Repeat(">", 20) + " deep", strings.Repeat("> ", 8) + "deep"},
		{strings.Repeat(">", 35) + " deeper", strings.Repeat("> ", 8) + `\>>> deeper`},
	})
}

func TestLine(t *testing.T) {
	checkCases(t, markdown.Line, [][2]string{
		{" \n\t", ""},
		{"Nil map in 'Load'\r\n\r\n  when **empty**", "Nil map in 'Load' when __empty__"},
		{"# 1. a | b", `\# 1. a \| b`},
		{"1. first", `1\. first`},
		{"'a|b'", `'a'\|'b'`},
		{`ends in \`, `ends in \\`},
	})
}

func TestCode(t *testing.T) {
	checkCases(t, markdown.Code, [][2]string{
		{"", "' '"},
		{"a|b", "'a|b'"},
		{"'a''", "''' 'a'' '''"},
		{" a ", "'  a  '"},
		{"a\r\nb\u202e\xff", `'a\r\nb\u202e\xff'`},
	})
}

func TestCodeStaysWithinWhatGitHubParses(t *testing.T) {
	var text strings.Builder
	for n := range 90 {
		text.WriteString(strings.Repeat("`", n) + " @x ")
	}
	code := markdown.Code(text.String())
	requireInert(t, code)
	if opener := len(code) - len(strings.TrimLeft(code, "`")); opener > 80 {
		t.Errorf("the span opens with %d backticks", opener)
	}
	long := strings.Repeat("`", 255)
	if got, want := markdown.Fence("", long+"`\n@x"), long+"\n    "+long+"`\n@x\n"+long; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestFenceInfo(t *testing.T) {
	for info, want := range map[string]string{"suggestion": "suggestion", "c++": "c++", "Mermaid": "", "go\n@x": "", "a`b": ""} {
		if got := markdown.Fence(info, "x\r\n"); got != "```"+want+"\nx\r\n```" {
			t.Errorf("Fence(%q) = %q", info, got)
		}
	}
}

func TestTerminal(t *testing.T) {
	checkCases(t, markdown.Terminal, [][2]string{
		{"plain é 👩\u200d💻\n\t", "plain é 👩\u200d💻\n\t"},
		{"\x1b]0;x\a\r\u009b\u202e\u2028\xff\U000e0041", `\x1b]0;x\a\r\u009b\u202e\u2028\xff\U000e0041`},
	})
}

func TestMarkers(t *testing.T) {
	marker := markdown.Marker("effect", "a1")
	if marker != "<!-- everyline:effect a1 -->" || markdown.Marker("begin", "") != "<!-- everyline:begin -->" {
		t.Fatalf("marker %q", marker)
	}
	for _, value := range []string{"", "a b", " a ", "-->", "x\n\ny", "100%", "é\xff", "--"} {
		if got := markdown.Markers("text\r\n"+markdown.Marker("effect", value)+"\r\n"+marker, "effect"); !slices.Equal(got, []string{value, "a1"}) {
			t.Errorf("%q came back as %q", value, got)
		}
	}
	for _, around := range []string{"text %", "% text", "% %", "> %", "- %", "    %", "```\n%\n```", "<div>\n%\n</div>", "<pre>\n\n%\n\n</pre>"} {
		if got := markdown.Markers(strings.ReplaceAll(around, "%", marker), "effect"); got != nil {
			t.Errorf("%q holds %q", around, got)
		}
	}
	if got := markdown.Markers(markdown.Marker("effects", "x"), "effect"); got != nil {
		t.Errorf("another kind gave %q", got)
	}
}

func TestSplit(t *testing.T) {
	for _, c := range []struct {
		name, text string
		limit      int
		want       []string
	}{
		{"blank", " \n", 40, nil},
		{"fits", "a\n\nb\n", 40, []string{"a\n\nb\n"}},
		{"blocks", "first paragraph\n\nsecond one\n\nand the third", 32, []string{"first paragraph\n\nsecond one", "and the third"}},
		{"items", "Files:\n\n1. first item\n2. second item\n3. third", 32, []string{"Files:\n\n1. first item", "2. second item\n3. third"}},
		{"fence", "'''go\n@line one\n@line two\n@line three\n'''", 32, []string{"'''go\n@line one\n@line two\n'''", "'''go\n@line three\n'''"}},
		{"suggestion", "'''suggestion\n" + strings.Repeat(strings.Repeat("x", 49)+"\n", 2) + "'''", 100,
			slices.Repeat([]string{"'''\n" + strings.Repeat("x", 49) + "\n'''"}, 2)},
		{"quote", "> the first line of it\n> agent:review is next", 40, []string{"> the first line of it", "> &#8203;agent:review is next"}},
		{"inline marker", "some words to fill the part <!-- everyline:end -->", 36, []string{"some words to fill the part", "&#8203;<!-- everyline:end -->"}},
		{"code span", "'" + strings.Repeat("@someone ", 4) + "end'", 32, []string{"'@someone @someone @some'", "'one @someone end'"}},
		{"fold", "before\n\n<details>\n\n" + strings.Repeat("- an item of the fold\n", 3) + "\n</details>\n\nafter", 70, []string{
			"before\n\n<details>\n\n- an item of the fold\n\n</details>",
			"<details>\n\n- an item of the fold\n- an item of the fold\n\n</details>", "after"}},
		{"no empty fold", strings.Repeat("a", 30) + "\n\n<details>\n\n" + strings.Repeat("b", 45) + "\n\n</details>", 70,
			[]string{strings.Repeat("a", 30), "<details>\n\n" + strings.Repeat("b", 45) + "\n\n</details>"}},
		{"runes", strings.Repeat("語", 12), 32, []string{strings.Repeat("語", 8), strings.Repeat("語", 4)}},
		{"table", "| a | b |\n|---|---|\n" + strings.Repeat("| some text | some more |\n", 4) + "\nafter", 80,
			[]string{"| a | b |\n|---|---|" + strings.Repeat("\n| some text | some more |", 2), "| a | b |\n|---|---|" + strings.Repeat("\n| some text | some more |", 2) + "\n\nafter"}},
	} {
		for i := range c.want {
			c.want[i] = ticks(c.want[i])
		}
		if got := markdown.Split(ticks(c.text), c.limit); !slices.Equal(got, c.want) {
			t.Errorf("%s\n got %q\nwant %q", c.name, got, c.want)
		}
	}
}
