package treemap_test

import (
	"math"
	"testing"

	"pgregory.net/rapid"

	"everyline/bot/web/treemap"
)

func TestPartsTileTheBoxByWeight(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const slack = 1e-3
		weights := rapid.SliceOfN(rapid.Float64Range(1, 100_000), 1, 60).Draw(t, "weights")
		var total float64
		for _, weight := range weights {
			total += weight
		}
		parts := treemap.Divide(treemap.Box{W: 1000, H: 300}, weights)
		for i, a := range parts {
			if want := weights[i] / total * 300_000; !(math.Abs(a.W*a.H-want) < slack) || a.X+a.W > 1000+slack || a.Y+a.H > 300+slack {
				t.Fatalf("part %d is %v, for an area of %v", i, a, want)
			}
			for _, b := range parts[:i] {
				if min(a.X+a.W, b.X+b.W)-max(a.X, b.X) > slack && min(a.Y+a.H, b.Y+b.H)-max(a.Y, b.Y) > slack {
					t.Fatalf("%v overlaps %v", a, b)
				}
			}
		}
	})
}
