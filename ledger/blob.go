package ledger

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
)

const (
	// maxInline is the most event data that is stored in the log itself.
	maxInline = 4 << 10
	// maxChunk bounds a stored chunk.
	maxChunk = 1 << 20
	// chunkInput leaves room for zstd's framing of data that does not compress.
	chunkInput = maxChunk - 1<<10
)

var errNoChunk = fmt.Errorf("%w: a chunk is missing", ErrCorrupt)

// The coders are pooled, not shared, so that an idle process holds none.
var encoders, decoders sync.Pool

func hashOf(data []byte) Hash {
	sum := sha256.Sum256(data)
	return Hash(hex.EncodeToString(sum[:]))
}

// sumsOf names the chunks that data would be cut into.
func sumsOf(data []byte) []Hash {
	var sums []Hash
	for piece := range slices.Chunk(data, chunkInput) {
		sums = append(sums, hashOf(piece))
	}
	return sums
}

// cutChunks compresses data in pieces, each named by the hash of its input.
// Each chunk's limit leaves room for those after it, so that a value that does
// not fit is refused at its first chunk.
func cutChunks(data []byte, limit int64) ([]Chunk, error) {
	encoder, ok := encoders.Get().(*zstd.Encoder)
	if !ok {
		var err error
		encoder, err = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
			zstd.WithWindowSize(maxChunk), zstd.WithLowerEncoderMem(true), zstd.WithEncoderCRC(false))
		if err != nil {
			return nil, err
		}
	}
	defer encoders.Put(encoder)

	var chunks []Chunk
	for piece := range slices.Chunk(data, chunkInput) {
		chunks = append(chunks, Chunk{Hash: hashOf(piece), Data: encoder.EncodeAll(piece, nil)})
	}
	for i := range slices.Backward(chunks) {
		chunks[i].Limit = limit
		limit -= int64(len(chunks[i].Data))
	}
	return chunks, nil
}

func (l *Ledger) joinChunks(ctx context.Context, hashes []Hash) ([]byte, error) {
	var data []byte
	for _, hash := range hashes {
		packed, err := l.store.Chunk(ctx, hash)
		if errors.Is(err, ErrNotFound) {
			return nil, fmt.Errorf("%w: %s", errNoChunk, hash)
		}
		if err != nil {
			return nil, err
		}
		piece, err := decompress(packed)
		if err != nil {
			return nil, fmt.Errorf("%w: chunk %s: %w", ErrCorrupt, hash, err)
		}
		if hashOf(piece) != hash {
			return nil, fmt.Errorf("%w: chunk %s", ErrDigest, hash)
		}
		data = append(data, piece...)
	}
	return data, nil
}

func decompress(packed []byte) ([]byte, error) {
	decoder, ok := decoders.Get().(*zstd.Decoder)
	if !ok {
		var err error
		decoder, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxChunk))
		if err != nil {
			return nil, err
		}
	}
	defer decoders.Put(decoder)
	return decoder.DecodeAll(packed, nil)
}
