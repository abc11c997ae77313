package ledger

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"
	"time"
)

// The behaviour of a Ledger is tested on both stores, by package ledgertest.

func TestTaskIDsSortByCreation(t *testing.T) {
	at := time.Now()
	var ids []TaskID
	for _, step := range []time.Duration{0, 0, -time.Hour, time.Millisecond, 0} {
		ids = append(ids, newTaskID(at.Add(step)))
	}
	if !slices.IsSorted(ids) {
		t.Errorf("not in order: %q", ids)
	}
	if !regexp.MustCompile(`^[0-9a-z]{24}$`).MatchString(string(ids[0])) {
		t.Errorf("ID %q", ids[0])
	}
}

func TestIncompressibleChunksStayWithinTheLimit(t *testing.T) {
	data := make([]byte, 2*maxChunk)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	chunks, err := cutChunks(data, math.MaxInt64)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range chunks {
		if len(c.Data) > maxChunk {
			t.Errorf("a chunk of %d bytes", len(c.Data))
		}
	}
}

func TestFormatOneIsReadable(t *testing.T) {
	task, err := decodeTask(Row{
		ID: "t", Status: Waiting, Queued: true,
		Header: []byte(`{"v":1,"created":"2026-01-02T03:04:05Z","key":"d","kind":"review","lane":"work","repo":"o/r",` +
			`"subject":"o/r#1","world":"live","budget":9,"request":{"pull":1},"added_later":true}`),
		Summary: []byte(`{"v":1,"updated":"2026-01-02T03:04:06Z","spent":2,"wait_until":"2026-01-02T04:00:00Z","wait_reason":"quota"}`),
	})
	if err != nil {
		t.Fatal(err)
	}
	got, err := json.Marshal(task)
	const want = `{"task":"t","key":"d","kind":"review","lane":"work","repo":"o/r","subject":"o/r#1","world":"live",` +
		`"budget":9,"request":{"pull":1},"status":"waiting","created":"2026-01-02T03:04:05Z","updated":"2026-01-02T03:04:06Z",` +
		`"wait_until":"2026-01-02T04:00:00Z","wait_reason":"quota","spent":2}`
	if err != nil || string(got) != want {
		t.Errorf("got %s, %v\nwant %s", got, err, want)
	}
}
