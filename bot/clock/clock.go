// Package clock has the two operations on time that the standard library lacks.
package clock

import (
	"context"
	"time"
)

// Sleep waits, but no longer than ctx lasts. It returns why ctx ended, if it has.
func Sleep(ctx context.Context, d time.Duration) error {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
