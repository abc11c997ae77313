//go:build !linux

package executor

// limitMemory does nothing: only Linux can set another process's limits.
func limitMemory(int, uint64) {}
