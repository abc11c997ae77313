package sandbox

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"everyline/executor"
)

// Op is a kind of Edit.
type Op string

const (
	OpWrite  Op = "write"  // replaces whatever is there with a file
	OpLink   Op = "link"   // replaces whatever is there with a symbolic link
	OpDelete Op = "delete" // removes whatever is there, and the folders that this leaves empty
)

// Edit is one change to a workspace.
type Edit struct {
	Op         Op
	Path       string                        // clean, and from the workspace's root
	Executable bool                          // for OpWrite: mode 0755, not 0644
	Target     string                        // for OpLink
	Open       func() (io.ReadCloser, error) // for OpWrite
}

// Content returns an Edit.Open for bytes at hand.
func Content(data []byte) func() (io.ReadCloser, error) {
	return func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil }
}

// Lay is Sandbox.Lay for a workspace that has no sandbox running, as when a checkpoint is restored.
func (w *Workspace) Lay(ctx context.Context, edits []Edit) error {
	if len(edits) == 0 {
		return nil
	}
	return inSandbox(ctx, Config{Workspace: w}, func(s *Sandbox) error { return s.Lay(ctx, edits) })
}

// Lay makes edits from inside the sandbox, in order, and stops at the first that fails. It follows no link: where a
// path needs a folder, a link or file in the way is replaced.
func (s *Sandbox) Lay(ctx context.Context, edits []Edit) error {
	if len(edits) == 0 {
		return s.Err()
	}
	for _, edit := range edits {
		if !filepath.IsLocal(edit.Path) || edit.Path != path.Clean(edit.Path) || edit.Path == "." {
			return fmt.Errorf("lay files: %q is no clean path in the workspace", edit.Path)
		}
		if edit.Op == OpWrite && edit.Open == nil {
			return fmt.Errorf("lay files: %q has no content", edit.Path)
		}
	}
	reader, writer := io.Pipe()
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		writer.CloseWithError(sendEdits(writer, edits))
	}()
	result, err := s.Run(ctx, executor.Command{Argv: []string{helperPath, layName, Root}, Stdin: reader})
	_ = reader.Close()
	<-sent
	if result.ExitCode > 0 && len(result.Stderr) > 0 && (err == nil || errors.Is(err, io.ErrClosedPipe)) {
		err = errors.New(strings.TrimSpace(string(result.Stderr)))
	} else if err == nil && result.ExitCode != 0 {
		err = errors.New("killed")
	}
	if err != nil {
		return fmt.Errorf("lay files: %w", err)
	}
	return nil
}

// sendEdits encodes each edit and, after a write, its content in chunks of which the last is empty.
func sendEdits(to io.Writer, edits []Edit) error {
	encoder := gob.NewEncoder(to) // leaves out Open
	for _, edit := range edits {
		if err := encoder.Encode(edit); err != nil {
			return err
		}
		if edit.Op != OpWrite {
			continue
		}
		content, err := edit.Open()
		if err != nil {
			return fmt.Errorf("%s: %w", edit.Path, err)
		}
		_, err = io.Copy(chunkWriter{encoder}, content)
		if err := errors.Join(err, content.Close()); err != nil {
			return fmt.Errorf("%s: %w", edit.Path, err)
		}
		if err := encoder.Encode([]byte{}); err != nil {
			return err
		}
	}
	return nil
}

type chunkWriter struct{ encoder *gob.Encoder }

func (w chunkWriter) Write(p []byte) (int, error) {
	for chunk := range slices.Chunk(p, 1<<20) {
		if err := w.encoder.Encode(chunk); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

type chunkReader struct {
	decoder *gob.Decoder
	rest    []byte
}

func (r *chunkReader) Read(p []byte) (int, error) {
	if len(r.rest) == 0 {
		if err := r.decoder.Decode(&r.rest); err != nil {
			return 0, errors.New("the content was cut short")
		}
		if len(r.rest) == 0 {
			return 0, io.EOF
		}
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}

// runLay is the process that makes the edits.
func runLay(root string, from io.Reader) error {
	if os.Args[0] != helperPath {
		return errors.New("not in a sandbox")
	}
	if err := os.Chdir(root); err != nil {
		return err
	}
	decoder := gob.NewDecoder(bufio.NewReader(from))
	for {
		var edit Edit
		if err := decoder.Decode(&edit); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := edit.apply(&chunkReader{decoder: decoder}); err != nil {
			return fmt.Errorf("%s %s: %w", edit.Op, edit.Path, err)
		}
	}
}

func (e Edit) apply(content io.Reader) error {
	mode := fs.FileMode(0o644)
	if e.Executable {
		mode = 0o755
	}
	reached, err := enter(path.Dir(e.Path), e.Op == OpWrite || e.Op == OpLink)
	if err != nil {
		return err
	}
	switch e.Op {
	case OpWrite:
		return cmp.Or(removeTree(e.Path), createFile(e.Path, mode, content))
	case OpLink:
		return cmp.Or(removeTree(e.Path), os.Symlink(e.Target, e.Path))
	case OpDelete:
		if !reached {
			return nil
		}
		err := removeTree(e.Path)
		for dir := path.Dir(e.Path); dir != "." && os.Remove(dir) == nil; {
			dir = path.Dir(dir)
		}
		return err
	default:
		return errors.New("no such kind of edit")
	}
}

// enter makes the folders down to dir writable, and reports whether all of them are folders. With create, it sees to that.
func enter(dir string, create bool) (bool, error) {
	if dir != "." {
		if reached, err := enter(path.Dir(dir), create); !reached || err != nil {
			return false, err
		}
	}
	info, err := os.Lstat(dir)
	switch {
	case err == nil && info.IsDir() && info.Mode()&0o700 == 0o700:
		return true, nil
	case err == nil && info.IsDir():
		return true, os.Chmod(dir, info.Mode()|0o700)
	case create:
		return true, cmp.Or(os.RemoveAll(dir), os.Mkdir(dir, 0o755))
	default:
		return false, nil
	}
}
