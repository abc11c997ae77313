package web

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/util"

	"everyline/bot/github"
	"everyline/bot/render"
	"everyline/digest"
	"everyline/executor/snapshot"
	"everyline/ledger"
)

//go:embed templates static
var embedded embed.FS

// mostOutput is how many bytes of one output or argument are shown.
const mostOutput = 16 << 10

// frame is what surrounds a page.
type frame struct {
	Title string
	Login github.Login
	// Live, if set, has the browser ask for the page again for as long as it is set. It names the version that is shown.
	Live string
	Task *heading

	status int
}

// show answers with a template: in its frame, or alone if the page's script asked for a part.
func show[T any](v visit, f frame, name string, data T) error {
	var out bytes.Buffer
	templates, whole := v.templates(), !v.wantsPart()
	if f.Login = v.Login; whole {
		if err := templates.ExecuteTemplate(&out, "top", f); err != nil {
			return err
		}
	}
	if err := templates.ExecuteTemplate(&out, name, data); err != nil {
		return err
	}
	if whole {
		out.WriteString("</main></body></html>\n")
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(cmp.Or(f.status, http.StatusOK))
	_, _ = v.w.Write(out.Bytes())
	return nil
}

func (v visit) wantsPart() bool { return v.r.Header.Get("Everyline-Part") != "" }

func serveStatic(w http.ResponseWriter, r *http.Request) {
	content, err := embedded.ReadFile("static/" + r.PathValue("name"))
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("ETag", fmt.Sprintf(`"%.8x"`, sha256.Sum256(content)))
	http.ServeContent(w, r, r.PathValue("name"), time.Time{}, bytes.NewReader(content))
}

func (p *Pages) parseTemplates() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"root":   func() string { return p.root },
		"page":   func(id ledger.TaskID) string { return p.root + pageOf(id) },
		"github": p.onGitHub,
		"text":   p.text, "prose": p.prose, "output": p.output,
		"count": digest.Count, "comma": humanize.Comma, "ago": humanize.Time, "state": stateOf, "subject": subjectOf,
		"number":  func(n int) string { return humanize.Comma(int64(n)) },
		"size":    func(n int64) string { return humanize.IBytes(uint64(max(n, 0))) },
		"instant": func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
		"clock":   func(t time.Time) string { return t.UTC().Format(time.TimeOnly) },
		"doubts":  render.Doubts, "checked": render.CheckResult,
		"short": short,
		"words": func(n snapshot.Notice) string { return strings.ReplaceAll(string(n), "_", " ") },
	}).ParseFS(embedded, "templates/*.html"))
}

func pageOf(id ledger.TaskID) string {
	return strings.TrimSuffix("/runs/"+url.PathEscape(string(id)), "/")
}

// onGitHub returns an address only if it is on our GitHub.
func (p *Pages) onGitHub(address string) string {
	if !strings.HasPrefix(address, p.engine.Endpoints.Server+"/") {
		return ""
	}
	return address
}

// text makes someone else's words fit to show: with no secret, and no character that cannot be seen.
func (p *Pages) text(words string) string { return digest.Visible(p.engine.Site.Secrets.Hide(words)) }

// output is text, cut to its beginning and its end. Secrets are hidden first, as a cut one would not be recognized.
func (p *Pages) output(words string) string {
	if words = p.text(words); len(words) <= mostOutput {
		return words
	}
	return strings.ToValidUTF8(fmt.Sprintf("%s\n\n[%s left out]\n\n%s",
		words[:mostOutput/2], humanize.IBytes(uint64(len(words)-mostOutput)), words[len(words)-mostOutput/2:]), "")
}

// line is text, on one line of bounded length.
func (p *Pages) line(words string) string {
	const most = 240
	if words = strings.Join(strings.Fields(p.text(words)), " "); len(words) > most {
		return strings.ToValidUTF8(words[:most], "") + "…"
	}
	return words
}

// inert knows paragraphs, lists and code. Links, images and HTML are not part of its grammar, and so stay text.
var inert = sync.OnceValue(func() goldmark.Markdown {
	return goldmark.New(goldmark.WithRendererOptions(html.WithHardWraps()), goldmark.WithParser(parser.NewParser(
		parser.WithBlockParsers(
			util.Prioritized(parser.NewListParser(), 1), util.Prioritized(parser.NewListItemParser(), 2), util.Prioritized(parser.NewCodeBlockParser(), 3),
			util.Prioritized(parser.NewFencedCodeBlockParser(), 4), util.Prioritized(parser.NewParagraphParser(), 5)),
		parser.WithInlineParsers(util.Prioritized(parser.NewCodeSpanParser(), 1)))))
})

func (p *Pages) prose(markdown string) (template.HTML, error) {
	var out strings.Builder
	err := inert().Convert([]byte(p.output(markdown)), &out)
	return template.HTML(digest.Visible(out.String())), err // an entity can name an invisible character
}

// with returns the request's address with some parameters, given as names and values, changed. An empty value removes one.
func (v visit) with(pairs ...string) string {
	query := v.r.URL.Query()
	for i := 0; i+1 < len(pairs); i += 2 {
		if query.Set(pairs[i], pairs[i+1]); pairs[i+1] == "" {
			query.Del(pairs[i])
		}
	}
	return strings.TrimSuffix(v.root+v.r.URL.EscapedPath()+"?"+query.Encode(), "?")
}

// choice is one of a row of links.
type choice struct {
	link
	Current bool
}

var longHash = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\b([0-9a-f]{10})[0-9a-f]{22,}\b`) })

// short abbreviates the hashes in an input's value.
func short(value string) string { return cmp.Or(longHash().ReplaceAllString(value, "$1"), "none") }
