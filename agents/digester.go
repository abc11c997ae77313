package agents

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"regexp"

	"everyline/digest"
	"everyline/executor/gitrepo"
)

// DigestRefusal is why a digest was not made. The set is closed, so that logs never carry what the caller wrote.
type DigestRefusal string

// The reasons for refusing a digest.
const (
	RefusedOptionLike DigestRefusal = "option_like_base"
	RefusedUnknown    DigestRefusal = "unknown_base"
	RefusedOutside    DigestRefusal = "base_outside_target"
	RefusedGitFailure DigestRefusal = "git_failed"
)

var errOutside = errors.New("that commit is not part of the change; leave base out for the whole of it")

// Digester measures one pinned change, or the later part of it.
type Digester struct {
	Repo   *gitrepo.Repo
	Target digest.Range
	Record func(context.Context, digest.Report) error // puts a report on the ledger
	Log    *slog.Logger
}

// Measure digests the range from the merge base with base to the target's head; an empty base means the whole
// target. A cut listing gives an incomplete report and no digest. Any other failure is an error and no report.
func (d Digester) Measure(ctx context.Context, base string) (digest.Digest, digest.Report, error) {
	report := digest.Report{Base: cmp.Or(base, string(d.Target.Base)), Target: d.Target}
	var measured digest.Digest
	var err error
	if report.Range, err = d.rangeFrom(ctx, report.Base); err == nil {
		measured, err = d.Repo.Digest(ctx, report.Range)
	}
	switch {
	case err == nil:
		report.Complete, report.Totals = true, &measured.Totals
	case errors.Is(err, gitrepo.ErrCut):
		report.Reason = "git's listing was cut, so the totals are not known"
	default:
		if ctx.Err() == nil {
			d.Log.WarnContext(ctx, "review_digest_refused", "reason", refusalOf(err), "target", d.Target.String())
		}
		return digest.Digest{}, digest.Report{}, err
	}
	return measured, report, nil
}

var headName = regexp.MustCompile(`^(?:HEAD|@)([~^]|$)`)

func (d Digester) rangeFrom(ctx context.Context, base string) (digest.Range, error) {
	if base == string(d.Target.Base) {
		return d.Target, nil
	}
	// The repository's own HEAD is not the pinned one.
	commit, err := d.Repo.Resolve(ctx, headName.ReplaceAllString(base, string(d.Target.Head)+"${1}"))
	if err != nil {
		return digest.Range{}, err
	}
	rng, err := d.Repo.Range(ctx, commit, d.Target.Head)
	if err != nil {
		return digest.Range{}, err
	}
	shared, err := d.Repo.Range(ctx, d.Target.Base, rng.Base)
	if err == nil && shared.Base != d.Target.Base {
		err = errOutside
	}
	return rng, err
}

func refusalOf(err error) DigestRefusal {
	switch {
	case errors.Is(err, gitrepo.ErrOptionLike):
		return RefusedOptionLike
	case errors.Is(err, gitrepo.ErrUnknownRevision):
		return RefusedUnknown
	case errors.Is(err, errOutside), errors.Is(err, gitrepo.ErrNoMergeBase):
		return RefusedOutside
	}
	return RefusedGitFailure
}
