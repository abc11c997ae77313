package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"everyline/digest"
)

const (
	// mostContent is the most that is read whole at once. GitHub takes no larger file.
	mostContent = 100 << 20
	// mostListing leaves each of digest.MostFiles a path of 250 bytes.
	mostListing = 64 << 20
	// A few small objects can name millions of files or lines, and git holds them all before it prints anything.
	diffMemory = 1 << 30
	diffTime   = 10 * time.Minute
)

// unmeasurable refuses a change of which there can be no digest, so that no exclusion would help.
func unmeasurable(message string) *digest.Refusal {
	return &digest.Refusal{Cause: digest.CauseLimit, Message: message, Remedy: "Split the change."}
}

func tooDeep(message string) *digest.Refusal {
	return &digest.Refusal{Cause: digest.CauseLimit, Message: message, Remedy: "Nest the folders less deeply."}
}

func tooLong(name string) *digest.Refusal {
	return &digest.Refusal{
		Cause: digest.CauseLimit, Message: fmt.Sprintf("%s is past the %s that can be read at once", name, humanize.IBytes(mostContent)),
		Remedy: "Make the file smaller or, if it is data, name it in review.exclude.",
	}
}

// diffing runs a comparison within the limits on git's time and memory, and words the passing of either as a refusal.
func (r *Repo) diffing(ctx context.Context, compare func(context.Context, git) error) error {
	late := unmeasurable(fmt.Sprintf("git needs more than %.0f minutes to compare the files", diffTime.Minutes()))
	ctx, cancel := context.WithTimeoutCause(ctx, diffTime, late)
	defer cancel()
	g := r.own
	g.memory = diffMemory
	err := compare(ctx, g)
	if failure, ok := errors.AsType[*Error](err); ok {
		// xdiff does not say why it gives up.
		for _, words := range []string{"out of memory", "cannot allocate memory", "unable to generate diff"} {
			if strings.Contains(strings.ToLower(failure.Stderr), words) {
				return unmeasurable(fmt.Sprintf("git needs more than %s of memory to compare the files", humanize.IBytes(diffMemory)))
			}
		}
		if failure.Crashed || strings.Contains(failure.Stderr, "maximum allowed tree depth") {
			return tooDeep("git cannot compare the files, as happens when folders are thousands deep")
		}
	}
	return err
}
