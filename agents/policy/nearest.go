package policy

import (
	"math"
	"strings"
)

// nearestKey returns the key, dotted if it is nested, that is most like name. Nested keys compete by their last
// part too, which finds a key written at too high a level.
func nearestKey(name string, fields []field) string {
	name = strings.ToLower(name)
	nearest, least := "", math.MaxInt
	var visit func(prefix string, fields []field)
	visit = func(prefix string, fields []field) {
		for _, f := range fields {
			if d := min(editDistance(name, f.key), editDistance(name, prefix+f.key)); d < least {
				nearest, least = prefix+f.key, d
			}
			visit(prefix+f.key+".", f.fields)
		}
	}
	visit("", fields)
	return nearest
}

// editDistance counts the bytes to insert and delete to turn a into b.
func editDistance(a, b string) int {
	common := make([]int, len(b)+1)
	for i := range len(a) {
		diagonal := 0
		for j := range len(b) {
			longest := max(common[j], common[j+1])
			if a[i] == b[j] {
				longest = diagonal + 1
			}
			diagonal, common[j+1] = common[j+1], longest
		}
	}
	return len(a) + len(b) - 2*common[len(b)]
}
