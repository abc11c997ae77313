package secrets

import (
	"bytes"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"
	"github.com/zricethezav/gitleaks/v8/config"

	"everyline/digest"
)

// genericRule is the one that takes any random-looking value of a key, token or password.
const genericRule = "generic-api-key"

// moreRules are in gitleaks' format: GitHub's long installation tokens, and a private key that has lost its last line.
const moreRules = `
[[rules]]
id = "github-app-token"
regex = '''gh[su]_[0-9]+_[\w-]{10,}(?:\.[\w-]+)*'''
entropy = 3
keywords = ["ghs_", "ghu_"]

[[rules]]
id = "private-key"
regex = '''-----BEGIN[ A-Z0-9_-]{0,100}PRIVATE KEY(?: BLOCK)?-----(?:(?:\s|\\[nr])+[A-Za-z0-9+/=]{32,})+'''
keywords = ["-----begin"]
`

// ruleFile is gitleaks' settings. Its own reader compiles every rule at once, and its detector brings in archive
// readers, a terminal library and a WebAssembly runtime, so only its rule set is used.
type ruleFile struct {
	Allowlist allowlist
	Rules     []*rule
}

type rule struct {
	ID          string
	Regex       pattern
	Path        pattern
	SecretGroup int
	Entropy     float64
	Keywords    []string
	Allowlists  []allowlist
}

// allowlist names what is no secret.
type allowlist struct {
	Condition   string
	RegexTarget string
	Regexes     []pattern
	Stopwords   []string
}

// pattern is a regular expression that is compiled at its first use.
type pattern struct{ compiled func() *regexp.Regexp }

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *pattern) UnmarshalText(text []byte) error {
	// A rule's optional start, a name's first characters, changes no secret and makes it many times slower.
	source := strings.Replace(string(text), `(?i)[\w.-]{0,50}?`, `(?i)`, 1)
	p.compiled = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(source) })
	return nil
}

var rules = sync.OnceValue(func() (file ruleFile) {
	if err := toml.Unmarshal([]byte(config.DefaultConfig+moreRules), &file); err != nil {
		panic("the built-in rules for secrets are malformed: " + err.Error())
	}
	return file
})

// byName returns the matches of the rules that need only a path.
func byName(path digest.Path) (found []match) {
	for _, r := range rules().Rules {
		if r.Regex.compiled == nil && r.Path.compiled().MatchString(string(path)) {
			found = append(found, match{rule: r.ID})
		}
	}
	return found
}

func findByRules(path digest.Path, text []byte) (found []match) {
	lower := bytes.ToLower(text)
	for _, r := range rules().Rules {
		windows := r.windows(lower)
		if len(windows) == 0 || r.Regex.compiled == nil || r.Path.compiled != nil && !r.Path.compiled().MatchString(string(path)) {
			continue
		}
		for _, w := range windows {
			for _, groups := range r.Regex.compiled().FindAllSubmatchIndex(text[w.start:w.end], -1) {
				start, end := r.secretIn(groups)
				m := match{rule: r.ID, secret: string(text[w.start+start : w.start+end]), start: w.start + start, end: w.start + end}
				if r.accepts(m, string(text[nameStart(text, w.start+groups[0]):w.start+groups[1]])) {
					found = append(found, m)
				}
			}
		}
	}
	return found
}

// nameStart goes back over what a pattern's optional start would have matched.
func nameStart(text []byte, at int) int {
	for least := max(at-50, 0); at > least && (text[at-1] == '.' || inBase64(text[at-1]) && text[at-1] != '+' && text[at-1] != '/'); {
		at--
	}
	return at
}

type window struct{ start, end int }

const (
	// A rule is tried this far to each side of a keyword, and on to the end of that word.
	reach       = 100
	longestWord = 8 << 10
	// These rules match over many lines.
	farReach = 16 << 10
)

var farRules = []string{"private-key", "kubernetes-secret-yaml", "curl-auth-header", "curl-auth-user"}

// windows returns the parts of a text that lie around the rule's keywords, in order and apart.
func (r *rule) windows(lower []byte) []window {
	before, after := reach, 2*reach
	if slices.Contains(farRules, r.ID) {
		before, after = 8*reach, farReach
	}
	var around []window
	for _, keyword := range r.Keywords {
		word, last := []byte(strings.ToLower(keyword)), window{}
		for from := 0; ; {
			at := bytes.Index(lower[from:], word)
			if at < 0 {
				break
			}
			at += from
			start := max(at-before, last.end)
			for start > max(last.end, at-longestWord) && lower[start-1] > ' ' {
				start--
			}
			end := max(min(at+after, len(lower)), last.end)
			for end < min(len(lower), at+longestWord) && lower[end] > ' ' {
				end++
			}
			last = window{start, end}
			around, from = append(around, last), at+len(word)
		}
	}
	slices.SortFunc(around, func(a, b window) int { return a.start - b.start })
	var windows []window
	for _, w := range around {
		if n := len(windows); n > 0 && w.start <= windows[n-1].end {
			windows[n-1].end = max(windows[n-1].end, w.end)
		} else {
			windows = append(windows, w)
		}
	}
	return windows
}

// secretIn picks the secret from a match: the rule's group, or the first that matched, or else all of it.
func (r *rule) secretIn(groups []int) (start, end int) {
	for i := max(r.SecretGroup, 1); 2*i < len(groups); i++ {
		if groups[2*i+1] > groups[2*i] {
			return groups[2*i], groups[2*i+1]
		}
	}
	return groups[0], groups[1]
}

// checksum is how lock files write a digest. gitleaks passes over those files by name, which would let anything by.
var checksum = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\bh1:[A-Za-z0-9+/]{43}=|\bsha(?:1|256|384|512)[-:=][A-Za-z0-9+/]{27,}`)
})

func (r *rule) accepts(m match, whole string) bool {
	if r.Entropy > 0 && entropy(m.secret) <= r.Entropy || r.ID == genericRule && checksum().MatchString(whole) {
		return false
	}
	allows := func(a allowlist) bool { return a.allows(m.secret, whole) }
	return !allows(rules().Allowlist) && !slices.ContainsFunc(r.Allowlists, allows)
}

// allows heeds only what is said of the match itself, and nothing about its path or the rest of its line.
func (a allowlist) allows(secret, whole string) bool {
	target := secret
	switch {
	case a.Condition == "AND", a.RegexTarget == "line":
		return false
	case a.RegexTarget == "match":
		target = whole
	}
	lower := strings.ToLower(secret)
	return slices.ContainsFunc(a.Stopwords, func(word string) bool { return strings.Contains(lower, word) }) ||
		slices.ContainsFunc(a.Regexes, func(p pattern) bool { return p.compiled().MatchString(target) })
}

// entropy is Shannon's, in bits for each byte.
func entropy(text string) (bits float64) {
	var counts [256]int
	for _, b := range []byte(text) {
		counts[b]++
	}
	for _, count := range counts {
		if share := float64(count) / float64(len(text)); count > 0 {
			bits -= share * math.Log2(share)
		}
	}
	return bits
}
