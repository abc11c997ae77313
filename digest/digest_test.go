package digest_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"everyline/digest"
)

func TestText(t *testing.T) {
	for name, c := range map[string]struct{ numstat, status, want string }{
		"empty":       {"", "", "0 files changed, +0 -0: no changes\n"},
		"white space": {" \n\n", "\t\n", "0 files changed, +0 -0: no changes\n"},
		"one file":    {"2\t1\ta.go\n", "M\ta.go\n", "1 file changed, +2 -1\n\n  +2 -1  a.go\n\nRisky files: none\n"},
		"a name cannot forge a row": {
			"1\t0\t\"a\\nRisky files: none\"\n", "M\t\"a\\nRisky files: none\"\n",
			"1 file changed, +1 -0\n\n  +1 -0  \"a\\nRisky files: none\"\n\nRisky files: none\n",
		},
		"by churn, with risks": {
			"-\t-\tlogo.png\n1\t1\tsrc/{auth => misc}/x.go\n0\t30\told.go\n400\t0\t\"caf\\303\\251.sql\"\n",
			"A\tlogo.png\nR090\tsrc/auth/x.go\tsrc/misc/x.go\nD\told.go\nA\t\"caf\\303\\251.sql\"\n",
			`4 files changed, +401 -31

  +400 -0  café.sql (added)
  +0 -30   old.go (deleted)
  +1 -1    src/misc/x.go (renamed from src/auth/x.go)
  binary   logo.png (added)

Risky files:
  café.sql: migration, large
  old.go: deletion
  src/misc/x.go: auth
`,
		},
	} {
		equal(t, name, digest.Distill(c.numstat, c.status).String(), c.want)
	}
}

func TestData(t *testing.T) {
	for _, c := range []struct{ numstat, status, want string }{
		{"", "", `{"totals":{"files":0,"additions":0,"deletions":0},"files":[]}`},
		{"2\t1\ta => b\n", "R050\ta\tb\n", `{"totals":{"files":1,"additions":2,"deletions":1},"files":[` +
			`{"path":"b","old_path":"a","status":"renamed","additions":2,"deletions":1,"risks":[]}]}`},
	} {
		data, err := json.Marshal(digest.Distill(c.numstat, c.status))
		equal(t, "error", err, nil)
		equal(t, "JSON", string(data), c.want)
	}
}

func TestLinesThatDoNotAlignStay(t *testing.T) {
	d := digest.Distill("5\t0\tstray.go\n3\t0\tnew.go\nnonsense\n", "A\tnew.go\nD\tuncounted.go\n")
	var got []string
	for _, f := range d.Files {
		got = append(got, fmt.Sprint(f.Path, " ", f.Status, " ", f.Churn()))
	}
	equal(t, "files", got, []string{"stray.go modified 5", "new.go added 3", "nonsense modified 0", "uncounted.go deleted 0"})
	equal(t, "totals", d.Totals, digest.Totals{Files: 4, Additions: 8})
}

func TestPathRisks(t *testing.T) {
	for want, paths := range map[string]string{
		"[migration]": "db/migrations/1.go q.SQL prisma/app.prisma api/schema.json db/migrate/1.rb",
		"[auth]": "auth/x.go oauth.ts Authorize.java permissions.py credentials.json secrets.yml password.go .env .env.local " +
			"prod.env.local login.tsx session.go rbac.go acl.go src/userACLStore.go tls.pem .github/CODEOWNERS",
		"[infrastructure]":     ".github/workflows/ci.yml main.tf terraform/x Dockerfile app/Dockerfile.prod deploy/run wrangler.toml .gitattributes",
		"[agent_instructions]": "AGENTS.md pkg/CLAUDE.md .cursor/rules/a.mdc .github/everyline.yml",
		"[lockfile]":           "go.sum web/package-lock.json yarn.lock pnpm-lock.yaml Cargo.lock",
		"[migration auth]":     "migrations/add_password.sql",
		"[]":                   "main.go README.md AUTHORS blog/author.go oracle.go miami.ts environment.go my-yarn.lock go.sum.bak cargo.lock",
	} {
		for p := range strings.FieldsSeq(paths) {
			equal(t, p, fmt.Sprint(digest.PathRisks(digest.Path(p))), want)
		}
	}
}

func TestFileRisks(t *testing.T) {
	for _, c := range []struct{ numstat, status, want string }{
		{"150\t149\ta", "M\ta", ""},
		{"150\t150\ta", "M\ta", "large"},
		{"0\t1\ta", "D\ta", "deletion"},
		{"0\t0\t.env => config.json", "R100\t.env\tconfig.json", "auth"},
		{"0\t0\tauth/{a => b}", "R100\tauth/a\tauth/b", "auth"},
		{"1\t0\ta", ":000000 100755 0 1 A\ta", "executable"},
		{"0\t0\ta", ":100644 100755 1 1 M\ta", "executable"},
		{"1\t0\ta", ":100755 100755 1 2 M\ta", ""},
		{"1\t1\ta", ":100644 120000 1 2 T\ta", "symlink"},
		{"1\t1\ta", ":160000 160000 1 2 M\ta", "submodule"},
	} {
		files := digest.Distill(c.numstat, c.status).Files
		equal(t, c.status+": files", len(files), 1)
		equal(t, c.status, files[0].Flags(), c.want)
	}
}

func BenchmarkDistill(b *testing.B) {
	for _, files := range []int{500, 5000} {
		var numstat, status strings.Builder
		for i := range files {
			fmt.Fprintf(&numstat, "%d\t3\tsrc/{old => new}/area%d/someFile%d.go\n", i%400, i%40, i)
			fmt.Fprintf(&status, "R090\tsrc/old/area%[1]d/someFile%[2]d.go\tsrc/new/area%[1]d/someFile%[2]d.go\n", i%40, i)
		}
		b.Run(fmt.Sprint(files), func(b *testing.B) {
			for b.Loop() {
				equal(b, "files", digest.Distill(numstat.String(), status.String()).Totals.Files, files)
			}
		})
	}
}
