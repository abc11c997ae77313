// Package github is everyline's only contact with GitHub's API: App authentication, the REST and GraphQL calls
// that tasks make, and webhook parsing. Every result is one of this package's own small types.
//
// It promises that:
//
//   - An App's token is minted for one repository and for the permissions of the call at hand. Tokens are kept in
//     memory only, never follow a redirect to another host, and never appear in an error.
//   - Every request has a time-out. A read is retried after a 5xx or a network failure. A write is sent again only
//     when GitHub has said that it had no effect; after any other failure the caller must look before repeating it.
//   - A token that is refused within seconds of its minting is tried again, as it reaches GitHub's servers late.
//   - A rate limit of a few seconds is waited out. A longer one is a [*RateLimitError], and until it ends every
//     call of the same installation fails at once, without a request.
//   - A list is whole, or says that it is not. GitHub pages by position, so an item that leaves a list of several pages
//     while it is read can hide another.
//   - A webhook is decoded only after its SHA-256 signature has been verified.
//
// Everything here is safe for concurrent use.
package github
