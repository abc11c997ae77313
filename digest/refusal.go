package digest

// Cause is why a review has no verdict, or another task no result.
type Cause string

// The causes. The set is closed: logs, metrics and JSON carry these words.
const (
	CauseIncomplete   Cause = "digest_incomplete"
	CauseNotCanonical Cause = "digest_not_canonical"
	CauseMalformed    Cause = "digest_malformed"
	CauseFewerFiles   Cause = "fewer_files"
	CauseMissingPaths Cause = "missing_paths"
	CauseFewerLines   Cause = "fewer_lines"
	CauseSizeUnknown  Cause = "size_unknown"
	CauseUnread       Cause = "unread"
	CauseMoved        Cause = "moved"
	CauseBudget       Cause = "budget"
	CauseWindow       Cause = "window"
	CauseModel        Cause = "model"
	CauseSettings     Cause = "settings"
	CauseSandbox      Cause = "sandbox"
	CauseLimit        Cause = "limit"
	CauseSecret       Cause = "secret"
	CauseConflict     Cause = "conflict"
	CauseStopped      Cause = "stopped"
	CauseFailed       Cause = "failed"
)

// Refusal explains why there is no verdict, and what to do about it. Its text is safe to post.
type Refusal struct {
	Cause   Cause  `json:"cause"`
	Message string `json:"message"` // completes "Review not posted: "
	Remedy  string `json:"remedy"`
	Paths   []Path `json:"paths,omitempty"` // the files concerned
	// Settings is text to paste into the repository's settings file, where that would help.
	Settings string `json:"settings,omitempty"`
	// Output is what a command or a server said. Unlike the rest, it is untrusted.
	Output string `json:"output,omitempty"`
}

func (r *Refusal) Error() string { return r.Message + ". " + r.Remedy }
