package gitrepo

import (
	"context"

	"everyline/digest"
	"everyline/executor"
)

// Patch returns a range as git apply takes it, binary files too.
func (r *Repo) Patch(ctx context.Context, rng digest.Range) ([]byte, error) {
	return r.own.run(ctx, executor.Command{}, diffArgs(rng, "--binary")...)
}
