// Package doctor tries what the App depends on, and says how to mend what does not work.
//
// A check uses the real thing, changes nothing that lasts, and reports no secret. The caller makes the list.
package doctor

import (
	"context"
	"fmt"
	"iter"
	"slices"
)

// Status is how a check ended.
type Status string

// Only Failed keeps the App from working.
const (
	OK      Status = "ok"
	Warning Status = "warning"
	Failed  Status = "failed"
	Skipped Status = "skipped"
)

// Outcome is what a check found. A warning and a failure have a remedy.
type Outcome struct {
	Status Status `json:"status"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy,omitempty"`
}

// Pass returns the outcome of something that works.
func Pass(detail string) Outcome { return Outcome{Status: OK, Detail: detail} }

// Warn returns the outcome of something that works, with a risk.
func Warn(detail, remedy string) Outcome { return Outcome{Warning, detail, remedy} }

// Fail returns the outcome of something that does not work.
func Fail(detail, remedy string) Outcome { return Outcome{Failed, detail, remedy} }

// Name names a check.
type Name string

// Check is one thing to try.
type Check struct {
	Name  Name
	Needs Name // an earlier check, if any; when that failed or was skipped, this one is skipped
	Run   func(context.Context) Outcome
}

// Result is a check's outcome.
type Result struct {
	Check Name `json:"check"`
	Outcome
}

// Run yields the checks' results in order, each as it is known. It runs none of those named in skip.
func Run(ctx context.Context, checks []Check, skip []Name) iter.Seq[Result] {
	return func(yield func(Result) bool) {
		ended := map[Name]Status{}
		for _, check := range checks {
			outcome := Outcome{Status: Skipped}
			switch needed := ended[check.Needs]; {
			case slices.Contains(skip, check.Name):
				outcome.Detail = "as asked"
			case needed == Failed || needed == Skipped:
				outcome.Detail = fmt.Sprintf("needs %s", check.Needs)
			default:
				outcome = check.Run(ctx)
			}
			ended[check.Name] = outcome.Status
			if ctx.Err() != nil || !yield(Result{check.Name, outcome}) {
				return
			}
		}
	}
}

// before reports whether a version such as "2.39.5" is below major.minor. One that cannot be read is not.
func before(version string, major, minor int) bool {
	var got [2]int
	_, err := fmt.Sscanf(version, "%d.%d", &got[0], &got[1])
	return err == nil && slices.Compare(got[:], []int{major, minor}) < 0
}
