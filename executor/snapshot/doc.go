// Package snapshot measures what a run changed. A Base is where it started, Capture compares a workspace with it, and
// a Candidate is the immutable result that can be inspected, committed or applied to a checkout.
//
// Only path, type, executable bit and contents define a change; times never do. A workspace is untrusted: no link in
// it is followed, no special file opened, and nothing run. Whatever is left out is reported with a reason.
//
// A tree's identity is its git tree id, the hash over all its entries, so a base needs no hashing and the tree that
// is pushed can be compared with the candidate's target. A candidate's id also covers the SHA-256 of each new content.
//
// A Cache stores only what can be made again, from git or from the bytes of Cache.Export:
//
//	bases/1-TREE-BOOT/files    the tree's raw bytes; files that neighbouring bases share are hard links
//	bases/1-TREE-BOOT/listing  its entries
//	bases/1-TREE-BOOT/index    git's index of the files
//	bases/1-TREE-BOOT/size     their size in bytes
//	blobs/SHA256               a changed content, checked when read; kept for a day after it was last stored
//	locks/X                    held while a base whose tree id starts with X is made
//	tmp/                       what is being made or removed, and scratch repositories; kept for a day at most
//
// Everything arrives by rename and nothing is synced: BOOT names the machine's boot, so no base outlives a loss of
// power. A base is in use while a process holds a shared lock on its folder; of the others, only the most recently
// used are kept.
package snapshot
