package web

import (
	"archive/tar"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"

	"everyline/bot/runs"
	"everyline/bot/task"
	"everyline/bot/web/preview"
	"everyline/digest"
	"everyline/executor/snapshot"
	"everyline/ledger"
)

var errNotKept = &problem{Status: http.StatusGone, Title: "Not kept", Text: "It has expired, or the archive that it came from left it out."}

// contents is what a candidate holds, indexed so that one file costs no more in a large candidate than in a small one.
type contents struct {
	patch []byte
	files map[snapshot.Sum][]byte
	// sections are the patch's parts from their index lines on, by the shortest abbreviations that git writes there.
	sections map[digest.BlobPair][][]byte
}

// contentsEvent returns the record of a candidate's contents. The task that approves or releases one has it from the
// task that made it.
func (v visit) contentsEvent(rec *record) (ledger.Event, error) {
	c, err := rec.shownCandidate()
	if err != nil {
		return ledger.Event{}, err
	}
	event, found := c.ContentsIn(rec.Events)
	if !found {
		maker, err := v.record(c.Task)
		if err != nil && !errors.Is(err, errNotFound) {
			return event, err
		}
		if err == nil && homeOf(maker.Task) == homeOf(rec.Task) {
			event, found = c.ContentsIn(maker.Events)
		}
	}
	if !found || event.Gap != nil {
		return event, errNotKept
	}
	return event, nil
}

func (v visit) contents(rec *record) (*contents, error) {
	return rec.contents.get(func() (*contents, error) {
		event, err := v.contentsEvent(rec)
		if err != nil {
			return nil, err
		}
		recorded, err := runs.Latest(task.CandidateContents, []ledger.Event{event})
		if recorded == nil {
			return nil, cmp.Or[error](err, errNotKept)
		}
		return indexContents(*recorded)
	})
}

func indexContents(recorded task.Contents) (*contents, error) {
	c := &contents{patch: recorded.Patch, files: map[snapshot.Sum][]byte{}, sections: map[digest.BlobPair][][]byte{}}
	// No file's name or line can begin like a header or an index line.
	for section := range bytes.SplitSeq(recorded.Patch, []byte("\ndiff --git ")) {
		if _, index, found := bytes.Cut(section, []byte("\nindex ")); found {
			key := shortest(idsOf(index))
			c.sections[key] = append(c.sections[key], index)
		}
	}
	rest := bytes.NewReader(recorded.Files)
	for archive := tar.NewReader(rest); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return c, nil
		} else if err != nil {
			return nil, fmt.Errorf("read the contents of a candidate: %w", err)
		}
		data := recorded.Files[len(recorded.Files)-rest.Len():]
		c.files[snapshot.Sum(header.Name)] = data[:min(max(header.Size, 0), int64(len(data)))]
	}
}

// idsOf returns the abbreviated ids that follow "index ".
func idsOf(index []byte) digest.BlobPair {
	if end := bytes.IndexAny(index, " \n"); end >= 0 {
		index = index[:end]
	}
	before, after, _ := bytes.Cut(index, []byte(".."))
	return digest.BlobPair{Old: digest.ObjectID(before), New: digest.ObjectID(after)}
}

// abbreviated writes ids as git does at some length, with zeros for a side that does not exist.
func abbreviated(pair digest.BlobPair, length int) digest.BlobPair {
	cut := func(id digest.ObjectID) digest.ObjectID {
		id = cmp.Or(id, digest.ObjectID(bytes.Repeat([]byte("0"), length)))
		return id[:min(len(id), length)]
	}
	return digest.BlobPair{Old: cut(pair.Old), New: cut(pair.New)}
}

func shortest(pair digest.BlobPair) digest.BlobPair { return abbreviated(pair, 4) }

// between returns the hunks that the patch has between two contents. Git's abbreviations of their ids were unique when
// it wrote them.
func (c *contents) between(pair digest.BlobPair) (patch digest.Patch, found bool, err error) {
	for _, index := range c.sections[shortest(pair)] {
		ids := idsOf(index)
		if ids.Old != abbreviated(pair, len(ids.Old)).Old || ids.New != abbreviated(pair, len(ids.New)).New {
			continue
		}
		if bytes.Contains(index, []byte("\nGIT binary patch\n")) {
			return nil, true, errOnlyRaw
		}
		patch, err = digest.ParsePatch(string(index))
		return patch, true, err
	}
	return nil, false, nil
}

// file returns one content, after checking it against its sum.
func (c *contents) file(sum snapshot.Sum) (preview.Content, error) {
	content, err := preview.Read(bytes.NewReader(c.files[sum]))
	if err == nil && content.Sum != string(sum) {
		err = fmt.Errorf("content %s of a candidate is missing or damaged", sum)
	}
	return content, err
}
