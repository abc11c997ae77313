// Package llm talks to one model at an OpenAI-compatible endpoint, over Chat Completions or Responses.
//
// A [Client] is safe for concurrent use, and a process should have only one, because it holds the pacing state.
// It promises:
//
//   - Nothing is sent that was not asked for: no output limit, and no sampling parameter unless it is set.
//     Responses requests ask the provider not to store them.
//   - A reply can always be appended to its conversation. Reasoning and signatures go back as they came; cut-off
//     calls, missing ids, empty messages and unanswered calls are repaired on the way out.
//   - A model that refuses a request for what it wants of reasoning and signatures is sent it again as it wants.
//   - A reply to a prompt that the server demonstrably shortened is never returned: the call fails with
//     [ErrShortened]. The evidence is the server's own token count, so a small loss can pass unnoticed.
//   - Requests stay within the concurrency and the tokens a minute, obey Retry-After together, and take turns
//     between owners.
//   - Retries are bounded. Every failure is the context's error, [ErrOverflow], [ErrShortened], a
//     [*RateLimitError] or an [*Error], and none contains the key.
package llm
