package snapshot

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"everyline/digest"
)

// Role is what a file is for. It directs a reviewer's attention, and decides nothing.
type Role string

// The roles.
const (
	Behaviour     Role = "behaviour"
	Dependencies  Role = "dependencies"
	Configuration Role = "configuration"
	Migrations    Role = "migrations"
	Generated     Role = "generated"
	Tests         Role = "tests"
	Prose         Role = "prose"
)

// Roles returns the roles in the order in which a reviewer should meet them.
func Roles() []Role {
	return []Role{Behaviour, Dependencies, Configuration, Migrations, Generated, Tests, Prose}
}

// roleRule gives its role to a path that has one of its folders or names, in lower case.
type roleRule struct {
	role    Role
	folders []string
	names   []string // patterns
}

// The first rule that applies stands.
var roleRules = []roleRule{
	{role: Tests, folders: []string{"testdata", "fixtures", "__fixtures__", "__snapshots__"}},
	{role: Dependencies, folders: []string{"vendor", "third_party", "node_modules"}, names: []string{
		"go.mod", "go.work", "package.json", "cargo.toml", "gemfile", "*.gemspec", "composer.json", "pyproject.toml", "pipfile",
		"requirements*.txt", "requirements*.in", "constraints*.txt", "setup.py", "environment.yml", "pom.xml", "build.gradle",
		"build.gradle.kts", "libs.versions.toml", "mix.exs", "pubspec.yaml", "podfile", "package.swift", "*.csproj", "packages.config",
		"conanfile.*", "vcpkg.json", "flake.nix", "module.bazel", ".gitmodules",
	}},
	{role: Generated, folders: []string{"dist", "generated", "__generated__"}, names: digest.GeneratedNames()},
	{role: Tests, folders: []string{"test", "tests", "__tests__", "spec", "e2e"}, names: []string{
		"*_test.*", "test_*.py", "conftest.py", "*.test.*", "*.spec.*", "*_spec.rb", "*.snap", "*.golden",
	}},
	{role: Configuration, names: []string{"cmakelists.txt", "robots.txt", "agents.md", "claude.md"}},
	{role: Prose, names: []string{
		"*.md", "*.mdx", "*.markdown", "*.rst", "*.adoc", "*.txt", "readme", "license", "licence", "copying", "notice", "authors", "changelog",
	}},
	{role: Migrations, folders: []string{"migrations", "migration", "migrate", "alembic", "flyway", "liquibase"}, names: []string{
		"schema.sql", "schema.rb", "structure.sql", "*.prisma", "*.ddl", "v[0-9]*__*.sql",
	}},
	{role: Configuration, folders: []string{".github", ".circleci", ".buildkite"}, names: []string{
		"*.yml", "*.yaml", "*.toml", "*.ini", "*.cfg", "*.conf", "*.config", "*.json", "*.jsonc", "*.properties", "*.env", "*.tf",
		"*.tfvars", "*.hcl", "*.plist", "*.config.*", "*.mk", "*.cmake", "*.bazel", ".*", "dockerfile*", "*.dockerfile",
		"containerfile", "makefile", "justfile", "procfile", "jenkinsfile", "codeowners",
	}},
}

// headSize is how much of a file says whether it is generated, or binary.
const headSize = 8000

func roleOf(p digest.Path, head []byte) Role {
	if digest.IsLockfile(p) {
		return Dependencies
	}
	folders := strings.Split(strings.ToLower(string(p)), "/")
	folders, name := folders[:len(folders)-1], folders[len(folders)-1]
	named := func(pattern string) bool {
		matched, _ := path.Match(pattern, name)
		return matched
	}
	for _, rule := range roleRules {
		if slices.ContainsFunc(rule.names, named) || rule.role == Generated && markedGenerated(head) ||
			slices.ContainsFunc(folders, func(folder string) bool { return slices.Contains(rule.folders, folder) }) {
			return rule.role
		}
	}
	return Behaviour
}

func markedGenerated(head []byte) bool {
	top := bytes.ToLower(head[:min(len(head), 500)])
	return bytes.Contains(top, []byte("@generated")) || bytes.Contains(top, []byte("generated")) && bytes.Contains(top, []byte("do not edit"))
}
