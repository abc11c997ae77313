package report

// Answer is a reply to a question about a change.
type Answer struct {
	Text      string     `json:"text"` // empty if nothing needed saying
	Citations []Citation `json:"citations,omitempty"`
	// Unfound is how many of the model's quotations are not in the source.
	Unfound int `json:"unfound,omitempty"`
}

// Citation is source that an answer rests on, as code found it.
type Citation struct {
	Place
	Quote string `json:"quote"`
}
