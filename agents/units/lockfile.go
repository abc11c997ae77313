package units

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"everyline/agents/report"
	"everyline/digest"
)

// noteNewHosts finds the download hosts that a lockfile names now and did not before: the one thing in such a file
// that a reader would have been looking for.
func noteNewHosts(ctx context.Context, repo Repo, f *report.File) error {
	before, err := repo.Blob(ctx, f.Old.Blob)
	if err != nil {
		return err
	}
	after, err := repo.Blob(ctx, f.New.Blob)
	if err != nil {
		return err
	}
	known, named := hosts(f.Path, string(before)), hosts(f.Path, string(after))
	f.NewHosts = slices.DeleteFunc(slices.Sorted(maps.Keys(named)), func(host string) bool { return known[host] })
	if len(f.NewHosts) == 0 {
		f.Reason += "; no new download host"
	} else {
		f.Reason += "; download hosts new to the file: " + strings.Join(f.NewHosts, ", ")
	}
	return nil
}

// unescape undoes the spellings by which JSON can disguise an address.
var unescape = strings.NewReplacer(`\/`, "/", `\u002f`, "/", `\u002F`, "/", `\u003a`, ":", `\u003A`, ":", `\u0040`, "@")

var scpAddress = regexp.MustCompile(`\bgit@([\w.-]+\.[A-Za-z]+):`)

func upTo(s, ends string) string {
	if at := strings.IndexAny(s, ends); at >= 0 {
		return s[:at]
	}
	return s
}

func hosts(p digest.Path, text string) map[string]bool {
	found := map[string]bool{}
	add := func(authority string) {
		// What precedes an "@" is a user, however much it looks like a host. But some clients end the host at a
		// backslash, so an authority with one is named whole.
		if authority = strings.TrimRight(authority, `\`); !strings.Contains(authority, `\`) {
			authority = authority[strings.LastIndexByte(authority, '@')+1:]
		}
		if host := upTo(authority, " \t'"); host != "" {
			found[digest.Visible(strings.ToLower(host))] = true
		}
	}
	for line := range strings.Lines(unescape.Replace(text)) {
		if strings.HasSuffix(p.Base(), ".sum") { // Go names a module by its host, with no scheme
			add(upTo(line, "/ \r\n"))
		}
		for _, rest := range strings.Split(line, "://")[1:] {
			// A space or an apostrophe may end the address, or be part of its user.
			authority := upTo(rest, "/?#\"\r\n")
			add(authority)
			add(upTo(authority, " \t'"))
		}
		if strings.Contains(line, "git@") {
			for _, match := range scpAddress.FindAllStringSubmatch(line, -1) {
				add(match[1])
			}
		}
	}
	return found
}
