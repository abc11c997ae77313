// Package digest measures a change. It turns git's listings into totals, per-file counts and risks, reads
// patches into hunks, and decides whether a review covered its pull request.
//
// Everything here is pure: no process, file, clock or network. No input makes a change look smaller than it is:
// a line that cannot be understood stays in the digest, and a report that cannot be validated is an error.
package digest
