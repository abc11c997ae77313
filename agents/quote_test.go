package agents

import (
	"fmt"
	"testing"

	"everyline/digest"
	"everyline/executor/gitrepo/gittest"
)

func quotable(t *testing.T) *pinned {
	const kept = "func f() {\n\tcheck(user, role)\n\treturn nil\n}\n"
	return pinChange(t,
		files{"old.go": kept + "lock.Acquire()\n", "other.go": "if err := validate(x); err != nil {\n\treturn err\n}\n"},
		files{"old.go": gittest.Gone, "a.go": kept + "return nil\n", "list.md": "- item\nitem\nitem\nitem\n"})
}

func TestOccurrences(t *testing.T) {
	p := quotable(t)
	for _, c := range [][3]string{
		{"a.go", "check( user,role )\r\n  return nil", "a.go RIGHT 2-3 whole;"},
		{"a.go", " 2 \tcheck(user, role)\n 3 \treturn nil", "a.go RIGHT 2-3 whole;"},
		{"a.go", "user, role", "a.go RIGHT 2-2;"},
		{"a.go", "return nil", "a.go RIGHT 3-3 whole;a.go RIGHT 5-5 whole changed;"},
		{"old.go", "-5 lock.Acquire()", "a.go LEFT 5-5 whole changed;"},
		{"other.go", "return err", "other.go RIGHT 2-2 whole;"},
		{"list.md", "- item", "list.md RIGHT 1-1 whole changed;"},
		{"list.md", "item\nitem", "list.md RIGHT 1-2 changed;list.md RIGHT 2-3 whole changed;list.md RIGHT 3-4 whole changed;"},
		{"a.go", "check(user, admin)", ""},
		{"a.go", " \n", ""},
		{"absent.go", "return nil", ""},
	} {
		found, err := p.Occurrences(t.Context(), digest.Path(c[0]), c[1])
		noError(t, err)
		got := ""
		for _, q := range found {
			got += fmt.Sprintf("%s %s %d-%d", q.Path, q.Side, q.Line, q.EndLine)
			got += map[bool]string{true: " whole"}[q.Whole] + map[bool]string{true: " changed"}[q.Changed] + ";"
		}
		equal(t, c[1], got, c[2])
	}

	found, err := p.Occurrences(t.Context(), "a.go", "return nil")
	noError(t, err)
	equal(t, "the line named", Likeliest(found, 3).Text(), "\treturn nil")
	equal(t, "else the changed one, though further", Likeliest(found, 2).Line, 5)
}

func TestOnlyRealSourceRefutes(t *testing.T) {
	p := quotable(t)
	for quote, want := range map[string]bool{
		"check(user,  role)": true,
		"lock.Acquire()":     true, // at the base
		"1 if err := validate(x); err != nil {\n2 \treturn err": true, // in a file that nobody named
		"if err := validate(x); err != nil {\n\treturn nil":     false,
		"check(user, admin)": false,
		"":                   false,
		"}":                  false,
		"return":             false,
		"+1234 return":       false,
		"check(\x00user)":    false,
	} {
		held, err := p.Holds(t.Context(), quote, "", "a.go")
		noError(t, err)
		equal(t, quote, held, want)
	}
}
