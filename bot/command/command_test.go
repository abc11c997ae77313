package command

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

var given = map[string][]Command{
	"agent:review":                                                    {{Review, ""}},
	"AGENT:Review   o/r#12  \r":                                       {{Review, "o/r#12"}},
	"\ufeff   agent:stop\r\n":                                         {{Stop, ""}},
	"\u00a0agent:review\u00a0#12\u00a0":                               {{Review, "#12"}},
	"agent: review 12":                                                {{Review, "12"}},
	"agent:review.":                                                   {{Review, ""}},
	"agent:reviewer now":                                              {{Unknown, "reviewer"}},
	"agent:review-all":                                                {{Unknown, "review-all"}},
	"Thanks!\ragent:help\rBye":                                        {{Help, ""}},
	"agent:review\n---\nnotes":                                        {{Review, ""}},
	"agent:review\n===":                                               {{Review, ""}},
	"agent:review\n| a | b |\n|---|---|":                              {{Review, ""}},
	"> old\n\nagent:review":                                           {{Review, ""}},
	"```\nx\n```\nagent:review":                                       {{Review, ""}},
	"a ` tick\nagent:review":                                          {{Review, ""}},
	"*a\nagent:review\nb*":                                            {{Review, ""}},
	"<!-- <pre> -->\nagent:review":                                    {{Review, ""}},
	"<details><ul><li>x</details>\n\nagent:review":                    {{Review, ""}},
	"Use `<pre>` here.\nagent:review":                                 {{Review, ""}},
	"agent:review\nagent:REVIEW\nagent:review 2":                      {{Review, ""}, {Review, "2"}},
	"agent:ask .env is read where?":                                   {{Ask, ".env is read where?"}},
	"agent:waive: too large\r\nto read":                               {{Waive, "too large\nto read"}},
	"agent:dismiss\n\nIt is intended.":                                {{Dismiss, "It is intended."}},
	"agent:ask why\n```\nagent:stop\nFrom: a\nTo: b\n```\nagent:help": {{Ask, "why\n```\nagent:stop\nFrom: a\nTo: b\n```"}, {Help, ""}},
	"agent:ask why?\n\nOn Mon, 2 Mar 2026, Al <al@example.test>\nwrote:\n\n> agent:stop\n": {{Ask, "why?"}},
	"On 2 Mar 2026, Al wrote:\n> Ready?\n\nagent:review":                                   {{Review, ""}},
	"On line 12 this fails.\nagent:review\nOn 2 Mar 2026, Al wrote:\n> Ready?":             {{Review, ""}},
	"agent:help\n\n-----Original Message-----\nagent:review":                               {{Help, ""}},
}

var ignored = []string{
	"", "Looks good.", "Please run agent:review", "agent:", "agent:\nreview", "Agent: hello there", `\agent:review`,
	"> agent:review\n\nWhy was this run?", "> quoted\nagent:review", "- agent:review", "1. item\nagent:review", "- item\n\n  agent:review",
	"To start it, write:\n```\nagent:review\n```", "~~~\nagent:review", "    agent:review", "\tagent:review", "text\n    agent:review",
	"`agent:review`", "`one\nagent:review\ntwo`", "# agent:review", "[a\nagent:review](x)", "![a\nagent:review](x)", "[x]: /y '\nagent:review\n'",
	"a | b\n--|--\nagent:review | x", "agent:review | b\n--|--", "| a |\n|---|\nagent:review",
	"<!--\n\nagent:review\n\n-->", "a <!--\nagent:review\n-->", "<div>\nagent:review\n</div>", "<div><!--\n\nagent:review\n\n-->",
	"<pre>\n\nagent:review\n\n</pre>", "a <code>\nagent:review\n</code>", "<BLOCKQUOTE cite='>'>\n\nagent:review\n\n</blockquote>",
	"<blockquote><blockquote></blockquote>\n\nagent:review", "<details>\n\nagent:review\n\n</details>", "a <b title='\nagent:review\n'>",
	"Thanks\n\nOn Mon, 2 Mar 2026 at 10:00, Al wrote:\n\nagent:review",
	"Danke\n\nAm 02.03.2026 um 10:00 schrieb Al <al@example.test>:\nagent:review",
	"Thanks\r\n________________________________\r\nFrom: Al\r\nSent: Monday\r\n\r\nagent:review",
}

func TestGiven(t *testing.T) {
	for body, want := range given {
		if got := Parse(body); !slices.Equal(got, want) {
			t.Errorf("Parse(%q) = %q, want %q", body, got, want)
		}
	}
}

func TestIgnored(t *testing.T) {
	for _, body := range ignored {
		if got := Parse(body); got != nil {
			t.Errorf("Parse(%q) = %q", body, got)
		}
	}
}

func TestAtMostTen(t *testing.T) {
	var body strings.Builder
	for i := range 12 {
		fmt.Fprintf(&body, "agent:stop\nagent:ask %d\n", i)
	}
	if got := Parse(body.String()); len(got) != 10 || got[9] != (Command{Ask, "8"}) {
		t.Errorf("got %q", got)
	}
}

// costly are comments that take an unbounded parser quadratic time or memory.
var costly = map[string]string{
	"links":    strings.Repeat("[a](", 16_000),
	"emphasis": strings.Repeat("**a_ ", 13_000),
	"quotes":   strings.Repeat(">", 65_000),
	"lists":    strings.Repeat("- ", 16_000) + "a" + strings.Repeat("\n", 32_000),
	"table":    strings.Repeat("a|", 4_000) + "\n" + strings.Repeat("-|", 4_000) + strings.Repeat("\na", 16_000),
}

func TestCostlyMarkupHidesAndRevealsNothing(t *testing.T) {
	for name, markup := range costly {
		body := markup + "\n\n> agent:stop\n\n```\nagent:help\n```\n\nagent:review"
		if got := Parse(body); !slices.Equal(got, []Command{{Review, ""}}) {
			t.Errorf("after %s: %q", name, got)
		}
	}
	if got := Parse(strings.Repeat("> - ", 50) + "deep\nagent:stop"); got != nil {
		t.Errorf("the continuation of a deep quote gives %q", got)
	}
}

func BenchmarkCostlyMarkup(b *testing.B) {
	for name, markup := range costly {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				Parse(markup + "\n\nagent:review")
			}
		})
	}
}

func FuzzParse(f *testing.F) {
	for body := range given {
		f.Add(body)
	}
	for _, body := range ignored {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		commands := Parse(body)
		if len(commands) > maxCommands {
			t.Fatalf("%d commands", len(commands))
		}
		body = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(body)
		if got := Parse(strings.ReplaceAll(body, "\n", "\r\n")); !slices.Equal(got, commands) {
			t.Fatalf("with CRLF %q, without %q", got, commands)
		}
		fence := strings.Repeat("~", len(body)+3)
		for _, inert := range []string{"> " + strings.ReplaceAll(body, "\n", "\n> "), fence + "\n" + body + "\n" + fence} {
			if got := Parse(inert); got != nil {
				t.Fatalf("Parse(%q) = %q", inert, got)
			}
		}
	})
}
