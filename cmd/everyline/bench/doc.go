// Package bench holds the benchmarks of the built program: each command, each trigger, and the server under load.
//
// They run real processes against a local GitHub and a scripted model, on generated repositories. Unless a benchmark
// says otherwise the model answers at once, so that a time is the program's own.
package bench
