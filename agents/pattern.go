package agents

import (
	"cmp"
	"regexp"
	"strings"
)

var (
	// patternToken is an escape, a bracket expression or the start of a group that captures nothing.
	patternToken = regexp.MustCompile(`\\.|\[\^?\]?(?:\[:\w+:\]|\\[^\]]|[^\]])*\]|\(\?:`)
	bareForms    = map[string]string{`\d`: "[0-9]", `\D`: "[^0-9]", `\t`: "\t", "(?:": "("}
	bracketForms = strings.NewReplacer(`\\`, `\\`, `\d`, "0-9", `\w`, "[:alnum:]_", `\s`, "[:space:]", `\t`, "\t")
)

// posix rewrites the Perl forms that models use from habit, and that git would silently fail to match.
func posix(pattern string) string {
	return patternToken.ReplaceAllStringFunc(pattern, func(token string) string {
		if token[0] == '[' {
			return bracketForms.Replace(token)
		}
		return cmp.Or(bareForms[token], token)
	})
}
