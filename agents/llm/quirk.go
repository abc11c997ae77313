package llm

import (
	"errors"
	"regexp"
)

// quirks is a set of demands that some models make of a request, and others refuse. No name tells which model makes
// them, so each is learnt from its first refusal.
type quirks uint32

const (
	// noEncryption is a model that refuses to be asked for encrypted reasoning, because it has none.
	noEncryption quirks = 1 << iota
	// staleReasoning is encrypted reasoning that the provider cannot read back, as after a change of account.
	staleReasoning
	// needsSignature and needsReasoning are models that want those on every earlier turn, even another model's.
	needsSignature
	needsReasoning

	// ofTheModel are those that hold for every later call. The others hold for one conversation.
	ofTheModel = noEncryption | needsSignature | needsReasoning
)

var quirkWords = map[quirks]*regexp.Regexp{
	noEncryption:   anyOf(`encrypted content is not supported`),
	staleReasoning: anyOf(`encrypted content.*could not be (verified|decrypted)`),
	needsSignature: anyOf(`missing a .?thought_signature`),
	needsReasoning: anyOf(`reasoning_content.*must be passed back`, `missing .?reasoning_content`, `reasoning_content is missing`),
}

func (q quirks) has(quirk quirks) bool { return q&quirk != 0 }

// quirksOf returns the demands that a refusal makes.
func quirksOf(err error) (found quirks) {
	if failure, ok := errors.AsType[*Error](err); ok && failure.Cause == BadRequest {
		for quirk, words := range quirkWords {
			if words.MatchString(failure.Message) {
				found |= quirk
			}
		}
	}
	return found
}
