package secrets

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"fmt"
	seeded "math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"pgregory.net/rapid"

	"everyline/digest"
)

// random makes the secrets when the tests run, so that this file holds none.
func random(seed uint64, n int) string {
	const letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
	source, text := seeded.New(seeded.NewPCG(seed, 1)), make([]byte, n)
	for i := range text {
		text[i] = letters[source.IntN(len(letters))]
	}
	return string(text)
}

func b64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func wrapped(text string) (lines string) {
	for line := range slices.Chunk([]byte(text), 76) {
		lines += string(line) + "\n"
	}
	return lines
}

func wide(text string, order binary.AppendByteOrder) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		out = order.AppendUint16(out, unit)
	}
	return string(out)
}

func longToken(seed uint64) string {
	part := base64.RawURLEncoding.EncodeToString
	return "ghs_12345_" + part([]byte(`{"alg":"ES256","typ":"JWT"}`)) + "." + part([]byte(`{"iss":"github","aud":"installation"}`)) + "." + random(seed, 86)
}

func newKey(t *testing.T) string {
	t.Helper()
	key, err := rsa.GenerateKey(rand.Reader, 1024)
	if err != nil {
		t.Fatal(err)
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		t.Fatal(err)
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
}

var token = "ghp_" + random(1, 36)

func places(hits []Hit) (found []string) {
	for _, hit := range hits {
		found = append(found, fmt.Sprintf("%s:%d", hit.Rule, hit.Line))
	}
	return found
}

func TestWhatAChangeAdds(t *testing.T) {
	t.Parallel()
	key, password := newKey(t), random(2, 24)
	line := "const upload = \"" + token + "\"\n"
	for name, c := range map[string]struct{ path, before, after, want string }{
		"token":                     {"a.go", "", "package a\n" + line, "github-pat:2"},
		"private key":               {"notes.txt", "", "\n\n" + key, "private-key:3"},
		"key without its end":       {"notes.txt", "", key[:300], "private-key:1"},
		"long installation token":   {"a", "", longToken(3), "github-app-token:1"},
		"generic":                   {"a.py", "", "db_password = '" + password + "'", "generic-api-key:1"},
		"allow comment":             {"a.go", "", token + " // gitleaks:allow", "github-pat:1"},
		"allowed path":              {"node_modules/logo.png", "", token, "github-pat:1"},
		"allowed line":              {"a", "", "api_key = " + password + " # --mount=type=secret,", "generic-api-key:1"},
		"binary":                    {"a.bin", "", "\x89PNG\x00\xff\nsecret=" + password + "\x00\x01", "generic-api-key:2"},
		"UTF-16 LE":                 {"a.ps1", "", wide("é first\r\n"+token, binary.LittleEndian), "github-pat:2"},
		"UTF-16 BE":                 {"a.ps1", "", wide("first\n"+token+"語", binary.BigEndian), "github-pat:2"},
		"base64":                    {"a", "", "\nBasic " + b64("x-access-token:"+token), "github-pat:2"},
		"wrapped base64":            {"a", "", wrapped(b64(key)), "private-key:1"},
		"far into one line":         {"a.js", "", strings.Repeat("var key=1;", 5000) + token, "github-pat:1"},
		"rule for one kind of file": {"main.tf", "", `password = "` + strings.ToLower(password[:9]) + `"`, "hashicorp-tf-password:1"},
		"key store":                 {"id.p12", "", "\x30\x82", "pkcs12-file:0"},
		"in the path":               {token + ".txt", "", "x", "github-pat:0"},
		"already there":             {"a.go", line, "// moved down\n" + line, ""},
		"already on an edited line": {"a.go", line, "var renamed = \"" + token + "\"\n", ""},
		"copied to another line":    {"a.go", line, "// " + token + "\n" + line, "github-pat:1"},
		"replaced":                  {"a.go", line, strings.Replace(line, token, "ghp_"+random(4, 36), 1), "github-pat:1"},
		"another key in its place":  {"a.pem", key, newKey(t), "private-key:1"},
		"removed":                   {"a.go", line, "package a\n", ""},
		"placeholder":               {"a.yml", "", "token: ${{ secrets.GITHUB_TOKEN }}\napi_key: your_api_key_here\n", ""},
		"checksum":                  {"go.sum", "", "golang.org/x/oauth2 v0.1.0 h1:" + random(5, 43) + "=\n", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var before []byte
			if c.before != "" {
				before = []byte(c.before)
			}
			hits := New().ScanChange(digest.Path(c.path), before, []byte(c.after))
			if got := strings.Join(places(hits), " "); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
			if shown, _ := json.Marshal(hits); strings.Contains(string(shown), token) || strings.Contains(string(shown), `"own"`) {
				t.Errorf("the hits are %s", shown)
			}
		})
	}
}

func TestOurOwnCredentials(t *testing.T) {
	t.Parallel()
	key, minted, webhook := newKey(t), longToken(6), "correct horse battery"
	scanner := New(key, webhook, "", "short").With(minted)
	lines := strings.Split(key, "\n")
	for name, text := range map[string]string{
		"a phrase":          "it is " + webhook + ".",
		"in an address":     "?s=correct+horse+battery",
		"in hexadecimal":    hex.EncodeToString([]byte(webhook)),
		"the key":           key,
		"one line of it":    lines[9],
		"on one line":       strings.Join(lines[1:len(lines)-2], ""),
		"encoded":           wrapped(b64(key)),
		"the token":         minted,
		"its signature":     minted[len(minted)-45:],
		"as git sends it":   b64("x-access-token:" + minted),
		"among binary data": b64(strings.Repeat("\xff\x00", 200) + minted),
		"as UTF-16":         wide(webhook, binary.LittleEndian),
	} {
		hits := scanner.ScanText("body", text)
		if len(hits) == 0 || slices.ContainsFunc(hits, func(h Hit) bool { return !h.Own || h.Rule != OwnRule }) {
			t.Errorf("%s: %+v", name, hits)
		}
		if hidden := scanner.Hide(text); len(scanner.ScanText("body", hidden)) > 0 || strings.Contains(hidden, lines[9][:12]) {
			t.Errorf("%s is hidden as %q", name, hidden)
		}
	}
	for _, theirs := range []string{newKey(t), longToken(7)} {
		if hits := scanner.ScanText("body", theirs); len(hits) != 1 || hits[0].Own {
			t.Errorf("someone else's credential gives %+v", hits)
		}
	}
	if hits := scanner.ScanText("body", "a short text"); hits != nil {
		t.Errorf("plain text gives %+v", hits)
	}
}

func TestAnIDFollowsTheSecret(t *testing.T) {
	t.Parallel()
	id := func(path digest.Path, text string) string { return New().ScanChange(path, nil, []byte(text))[0].ID }
	first := id("a", token)
	if len(first) != 8 || first != id("a", "\n\n"+token) || first == id("b", token) || first == id("a", "ghp_"+random(8, 36)) {
		t.Errorf("the id %q is not that of its secret and path", first)
	}
}

func TestHide(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"naïve \xff text":                            "naïve \xff text",
		"é " + token + ", then " + token + ".":       "é [hidden], then [hidden].",
		"key:\n" + newKey(t) + "done":                "key:\n[hidden]\ndone",
		"use " + longToken(9) + " now":               "use [hidden] now",
		"api_key = \"" + random(10, 30) + "\"\nnext": "api_key = \"[hidden]\"\nnext",
	} {
		if got := New().Hide(text); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestATokenIsFoundAmongAnyBytes(t *testing.T) {
	t.Parallel()
	forms := []string{token, wide(token, binary.LittleEndian), wide(token, binary.BigEndian), " " + b64(token) + " "}
	rapid.Check(t, func(t *rapid.T) {
		noise := rapid.SliceOfN(rapid.SampledFrom([]byte("\x00\x00\n\xffaZ9=-_ ")), 0, 200)
		text := string(noise.Draw(t, "before")) + rapid.SampledFrom(forms).Draw(t, "form") + string(noise.Draw(t, "after"))
		if New().ScanText("a", text) == nil || strings.Contains(strings.ReplaceAll(New().Hide(text), "\x00", ""), token) {
			t.Fatal("the token went unnoticed")
		}
	})
}

func TestEveryRuleCompiles(t *testing.T) {
	t.Parallel()
	if n := len(rules().Rules); n < 200 {
		t.Fatalf("there are %d rules", n)
	}
	for _, r := range rules().Rules {
		patterns := []pattern{r.Regex, r.Path}
		for _, a := range append(slices.Clone(r.Allowlists), rules().Allowlist) {
			patterns = append(patterns, a.Regexes...)
		}
		for _, p := range patterns {
			if p.compiled != nil && p.compiled().MatchString("") {
				t.Errorf("%s has a pattern that matches nothing at all: %s", r.ID, p.compiled())
			}
		}
		if r.Regex.compiled != nil && len(r.Keywords) == 0 {
			t.Errorf("%s has no keyword, so it is never tried", r.ID)
		}
	}
}

func TestOurOwnLockFileIsClean(t *testing.T) {
	t.Parallel()
	sums, err := os.ReadFile("../../go.sum")
	if hits := New().ScanChange("go.sum", nil, sums); err != nil || hits != nil {
		t.Errorf("got %+v, %v", hits, err)
	}
}

func BenchmarkScanSource(b *testing.B) {
	source, err := os.ReadFile("rules.go")
	if err != nil {
		b.Fatal(err)
	}
	source = slices.Repeat(source, 100)
	scanner := New(longToken(1))
	b.SetBytes(int64(len(source)))
	for b.Loop() {
		scanner.ScanChange("a.go", nil, source)
	}
}
