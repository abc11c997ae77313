// Package treemap divides a rectangle into parts whose areas follow their weights, each as near to a square as it can be.
package treemap

// Box is a rectangle.
type Box struct{ X, Y, W, H float64 }

// Inset returns the box without a margin, which it narrows if the box is too small for it.
func (b Box) Inset(margin float64) Box {
	x, y := min(margin, b.W/6), min(margin, b.H/6)
	return Box{b.X + x, b.Y + y, b.W - 2*x, b.H - 2*y}
}

// Divide returns a part for each weight, in their order. Weights must be positive, and look best in descending order.
func Divide(free Box, weights []float64) []Box {
	var left float64
	for _, weight := range weights {
		left += weight
	}
	parts := make([]Box, 0, len(weights))
	for len(weights) > 0 {
		n, sum := row(weights, free.W*free.H/left, min(free.W, free.H))
		share, along := min(sum/left, 1), 0.0
		for _, weight := range weights[:n] {
			if free.W >= free.H {
				parts = append(parts, Box{free.X, free.Y + along*free.H, share * free.W, weight / sum * free.H})
			} else {
				parts = append(parts, Box{free.X + along*free.W, free.Y, weight / sum * free.W, share * free.H})
			}
			along += weight / sum
		}
		if free.W >= free.H {
			free.X, free.W = free.X+share*free.W, (1-share)*free.W
		} else {
			free.Y, free.H = free.Y+share*free.H, (1-share)*free.H
		}
		weights, left = weights[n:], left-sum
	}
	return parts
}

// row returns how many of the weights go along a side before one more would make them less square, and their sum.
func row(weights []float64, scale, side float64) (n int, sum float64) {
	least, most, best := weights[0], weights[0], 0.0
	for _, weight := range weights {
		least, most = min(least, weight), max(most, weight)
		depth := (sum + weight) * scale / side
		worst := max(most*scale/(depth*depth), depth*depth/(least*scale))
		if n > 0 && worst > best {
			break
		}
		n, sum, best = n+1, sum+weight, worst
	}
	return n, sum
}
