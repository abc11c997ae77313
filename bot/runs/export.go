package runs

import (
	"context"
	"io"
	"slices"

	"everyline/agents/secrets"
	"everyline/bot/task"
	"everyline/executor/snapshot"
	"everyline/ledger"
)

// Export writes a task's tree as ledger.Export does. It also withholds what is a secret only by its file's name or
// place: all the contents of a task whose candidate is in quarantine, and saved workspaces with such a file.
func Export(ctx context.Context, l *ledger.Ledger, w io.Writer, id ledger.TaskID, include []ledger.Class, scanner secrets.Scanner) (ledger.Archive, error) {
	suspect := func(change snapshot.Change) bool {
		return change.New.Exists() && len(scanner.ScanChange(change.Path, nil, []byte{0})) > 0
	}
	return l.Export(ctx, w, id, ledger.Export{Include: include, Hide: scanner.Hide, Sensitive: func(log []ledger.Event) []ledger.Class {
		candidates, err := task.Candidates.In(log)
		if err != nil || slices.ContainsFunc(candidates, func(c task.Candidate) bool { return len(c.Held()) > 0 }) {
			return []ledger.Class{ledger.Artifact, ledger.Expendable, ledger.Transcript}
		}
		saves, err := present(task.Saves, log)
		if err != nil || slices.ContainsFunc(saves, func(s task.Saved) bool { return slices.ContainsFunc(s.Candidate.Changes(), suspect) }) {
			return []ledger.Class{ledger.Expendable}
		}
		return nil
	}})
}
