package describe

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"everyline/agents"
	"everyline/agents/llm"
	"everyline/agents/units"
	"everyline/digest"
	"everyline/prompts"
)

// note is the arguments of submit_notes.
type note struct {
	Notes string `json:"notes"`
}

var submitNotes = agents.NewSubmission[note]("submit_notes")

// notes reads every unit, and returns notes on them all within room tokens.
func (r run) notes(ctx context.Context, parts []units.Unit, room int) (string, error) {
	var mu sync.Mutex
	done := 0
	notes, err := each(ctx, parts, func(ctx context.Context, unit units.Unit) (string, error) {
		text, err := r.read(ctx, unit, room, 0)
		mu.Lock()
		defer mu.Unlock()
		if done++; r.Progress != nil {
			r.Progress(done, len(parts)+1)
		}
		return text, err
	})
	// No note is longer than a quarter of the room, so each round leaves fewer.
	for err == nil && total(notes) > room {
		notes, err = each(ctx, batches(notes, room), func(ctx context.Context, batch string) (string, error) {
			return r.note(ctx, "condense notes", "## Notes on several parts\n\n"+batch, room)
		})
	}
	return strings.Join(notes, ""), err
}

func (r run) read(ctx context.Context, unit units.Unit, room, divisions int) (string, error) {
	label := fmt.Sprintf("notes on %s (%s)", unit.Parts[0].File.Path, digest.Count(len(unit.Parts), "file"))
	text, err := r.note(ctx, label, "## Your part of the diff\n\n"+unit.Text(), room)
	if !agents.TooMuch(err) || divisions == units.MostDivisions {
		return text, err
	}
	smaller := unit.Divide()
	if len(smaller) == 0 {
		return "", err
	}
	notes, err := each(ctx, smaller, func(ctx context.Context, part units.Unit) (string, error) {
		return r.read(ctx, part, room/len(smaller), divisions+1)
	})
	return strings.Join(notes, ""), err
}

func (r run) note(ctx context.Context, label, prompt string, room int) (string, error) {
	outcome, err := agents.Converse(ctx, r.runner, agents.Conversation[note]{Label: label, System: prompts.Notes + "\n" + prompts.Ground, Prompt: prompt, Submit: submitNotes})
	return agents.Quoted(outcome.Value.Notes, room/4) + "\n", err
}

// batches joins neighbouring notes into texts of about room tokens, at least two to a text.
func batches(notes []string, room int) []string {
	var joined []string
	used, count := 0, 0
	for _, text := range notes {
		size := llm.Estimate(text)
		if len(joined) == 0 || count >= 2 && used+size > room {
			joined, used, count = append(joined, ""), 0, 0
		}
		joined[len(joined)-1] += text
		used, count = used+size, count+1
	}
	return joined
}

// each holds a conversation for every item, side by side, and returns the answers in order.
func each[T any](ctx context.Context, items []T, answer func(context.Context, T) (string, error)) ([]string, error) {
	answers := make([]string, len(items))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(agents.ParallelConversations)
	for i, item := range items {
		group.Go(func() (err error) {
			answers[i], err = answer(ctx, item)
			return err
		})
	}
	return answers, group.Wait()
}
