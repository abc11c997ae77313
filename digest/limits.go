package digest

// The largest change that is taken on. Each is several times what the largest real pull requests bring.
const (
	MostFiles = 100_000
	MostDepth = 128 // names in one path
	// MostLines and MostBytes bound the diffs that are read, together. Excluded and summarized files do not count.
	MostLines = 3_000_000
	MostBytes = 128 << 20
)

// TooLarge refuses a change for being past a limit. The message completes "Review not posted: ".
func TooLarge(message string) *Refusal {
	return &Refusal{Cause: CauseLimit, Message: message, Remedy: "Split the change, or name generated and data files in review.exclude."}
}
