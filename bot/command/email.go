package command

import (
	"regexp"
	"strings"
	"sync"
)

// replyHeader matches what mail programs write above the message that is being answered.
var replyHeader = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?im)^ *(?:` +
		`-{2,} *(?:original message|forwarded message|reply message|ursprüngliche nachricht|message d'origine|mensaje original) *-{2,}` +
		`|begin forwarded message:` +
		`|(?:_{10,}\n+)?\**(?:from|von|de|van) ?:.+\n\**(?:sent|date|to|gesendet|datum|envoyé|enviado(?: el)?|verzonden) ?:.+` +
		`|(?:on|am|le|el|op|em|il) .*\d(?:.*|.*\n.*)(?:wrote|schrieb.*|a écrit|escribió|schreef.*|escreveu|ha scritto)[ \x{A0}]?:` +
		`) *$`)
})

// replyEnd returns where the author's own words end: at the quoted tail of an e-mail reply, or else at the end.
func replyEnd(body string, layout layout) int {
	for _, header := range replyHeader().FindAllStringIndex(body, -1) {
		if !layout.code.contain(header[1]-1) && !answersBelowQuote(body[header[1]:]) {
			return header[0]
		}
	}
	return len(body)
}

// answersBelowQuote reports whether text opens with lines quoted by ">" and then goes on without them.
func answersBelowQuote(text string) bool {
	quoted := false
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, ">") {
			quoted = true
		} else if line != "" {
			return quoted
		}
	}
	return false
}
