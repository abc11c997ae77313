package digest

import (
	"path"
	"slices"
	"strings"
	"unicode"
)

// Risk is a reason to look at a file twice. The rules over-flag on purpose: a false flag costs a glance.
type Risk string

// The risks, in the order in which they are listed.
const (
	RiskMigration      Risk = "migration"
	RiskAuth           Risk = "auth"
	RiskInfrastructure Risk = "infrastructure"
	RiskInstructions   Risk = "agent_instructions"
	RiskLockfile       Risk = "lockfile"
	RiskDeletion       Risk = "deletion"
	RiskLarge          Risk = "large"
	RiskExecutable     Risk = "executable"
	RiskSymlink        Risk = "symlink"
	RiskSubmodule      Risk = "submodule"
)

// LargeChurn is the number of changed lines from which a file is flagged as large.
const LargeChurn = 300

// pathRule flags a path that matches any of its lists. All are compared in lower case.
type pathRule struct {
	risk       Risk
	fragments  []string // anywhere in "/" + path
	words      []string // as a whole word of the path: too short to be fragments
	extensions []string
}

var pathRules = []pathRule{
	{
		risk:       RiskMigration,
		fragments:  []string{"migration", "/migrate/", "schema", "/alembic/", "/flyway/", "/liquibase/"},
		extensions: []string{".sql", ".prisma", ".ddl", ".proto", ".avsc"},
	},
	{
		risk: RiskAuth,
		fragments: []string{
			"auth", "permission", "credential", "secret", "password", "passwd", "login", "session", "rbac", "security",
			"keystore", "apikey", "api_key", "sudoers", "codeowners", "/.env", ".env.", "/.npmrc", "/.pypirc", "/.netrc",
			"/.htaccess", "/.ssh/", "/id_rsa", "/id_ed25519",
		},
		words:      []string{"acl", "acls", "iam", "jwt", "sso", "saml", "oidc", "csrf", "crypto"},
		extensions: []string{".env", ".pem", ".key", ".p12", ".pfx", ".jks"},
	},
	{
		risk: RiskInfrastructure,
		fragments: []string{
			"/.github/workflows/", "/.github/actions/", "/.github/dependabot.", "/.gitlab-ci", "/.circleci/", "/.buildkite/",
			"/.travis.", "/.ci/", "/ci/", "jenkinsfile", "azure-pipelines", "cloudbuild", "/action.yml", "/action.yaml",
			"terraform", "dockerfile", "containerfile", "docker-compose", "/compose.y", "deploy", "/wrangler.", "/fly.toml",
			"/procfile", "/serverless.y", "/vercel.json", "/netlify.toml", "/.goreleaser", "/kubernetes/", "kustomization",
			"/ansible/", "/pulumi.", "cloudformation", "/nginx.conf", "/.gitattributes", "/.gitmodules",
		},
		words:      []string{"k8s", "helm", "infra"},
		extensions: []string{".tf", ".tfvars", ".hcl", ".bicep"},
	},
	{
		risk: RiskInstructions,
		fragments: []string{
			"/agents.md", "/claude.md", "/claude.local.md", "/gemini.md", "/skill.md", "/.claude/", "/.cursor/", "/.cursorrules",
			"/.windsurfrules", "/.clinerules", "/.mcp.json", "/.github/copilot-instructions.md", "/.github/instructions/",
			"/.github/everyline.",
		},
	},
}

var lockfiles = []string{
	"package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "pnpm-lock.yaml", "bun.lock", "bun.lockb", "deno.lock",
	"go.sum", "go.work.sum", "Gopkg.lock", "Cargo.lock", "Gemfile.lock", "composer.lock", "poetry.lock", "Pipfile.lock",
	"pdm.lock", "uv.lock", "pixi.lock", "conda-lock.yml", "mix.lock", "pubspec.lock", "Podfile.lock", "Package.resolved",
	"packages.lock.json", "paket.lock", "gradle.lockfile", "flake.lock", "conan.lock", "renv.lock", "MODULE.bazel.lock",
	".terraform.lock.hcl",
}

// IsLockfile reports whether a file has the exact name of a lockfile.
func IsLockfile(p Path) bool { return slices.Contains(lockfiles, p.Base()) }

// authors takes writers out of a path, so that "auth" finds only authentication and authorization.
var authors = strings.NewReplacer("authori", "auth", "author", "")

// PathRisks returns the risks that a path carries by its name alone.
func PathRisks(p Path) []Risk {
	var found []Risk
	lower := "/" + authors.Replace(strings.ToLower(string(p)))
	words, extension := pathWords(string(p)), path.Ext(lower)
	for _, rule := range pathRules {
		if slices.Contains(rule.extensions, extension) ||
			slices.ContainsFunc(rule.fragments, func(s string) bool { return strings.Contains(lower, s) }) ||
			slices.ContainsFunc(words, func(s string) bool { return slices.Contains(rule.words, s) }) {
			found = append(found, rule.risk)
		}
	}
	if IsLockfile(p) {
		found = append(found, RiskLockfile)
	}
	return found
}

// pathWords splits at punctuation and at the humps of camel case: "src/userACLStore.go" has "acl".
func pathWords(p string) []string {
	var spaced strings.Builder
	runes := []rune(p)
	for i, r := range runes {
		if i > 0 && unicode.IsUpper(r) && (unicode.IsLower(runes[i-1]) || i+1 < len(runes) && unicode.IsLower(runes[i+1])) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

func risks(f File) []Risk {
	found := append([]Risk{}, PathRisks(f.Path)...)
	flag := func(risk Risk, applies bool) {
		if applies && !slices.Contains(found, risk) {
			found = append(found, risk)
		}
	}
	if f.OldPath != "" {
		for _, risk := range PathRisks(f.OldPath) {
			flag(risk, true)
		}
	}
	flag(RiskDeletion, f.Status == Deleted)
	flag(RiskLarge, f.Churn() >= LargeChurn)
	flag(RiskExecutable, f.New.Mode == Executable && f.Old.Mode != Executable)
	flag(RiskSymlink, f.New.Mode == Symlink || f.Old.Mode == Symlink)
	flag(RiskSubmodule, f.New.Mode == Submodule || f.Old.Mode == Submodule)
	return found
}
