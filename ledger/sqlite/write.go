package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"time"

	"everyline/ledger"
)

// mostAtOnce is how many writes may share a transaction.
const mostAtOnce = 128

// writer makes a Store's writes on one connection, in order of arrival. Those that are waiting share a transaction,
// and so one sync of the disk; each is still made or refused whole, and by itself.
type writer struct {
	conn       *sql.Conn
	statements map[string]*sql.Stmt
	pending    chan *change
	stopped    chan struct{}
	stop       func() // returns once the writes in progress have
}

// change is one write.
type change struct {
	apply  func(txn) error
	erases bool
	err    error
	done   chan struct{}
}

func startWriter(conn *sql.Conn) *writer {
	w := &writer{conn: conn, statements: map[string]*sql.Stmt{}, pending: make(chan *change), stopped: make(chan struct{})}
	var running sync.WaitGroup
	w.stop = sync.OnceFunc(func() {
		close(w.stopped)
		running.Wait()
		for _, statement := range w.statements {
			_ = statement.Close()
		}
		_ = conn.Close() // this only gives it back to the pool
	})
	running.Go(w.run)
	return w
}

// write returns once a change is on disk. Only the wait for its turn can be cancelled.
func (w *writer) write(ctx context.Context, apply func(txn) error) error {
	return w.submit(ctx, &change{apply: apply})
}

// erase is write for a change that deletes what must not stay behind in the write-ahead log.
func (w *writer) erase(ctx context.Context, apply func(txn) error) error {
	return w.submit(ctx, &change{apply: apply, erases: true})
}

func (w *writer) submit(ctx context.Context, c *change) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	c.done = make(chan struct{})
	select {
	case w.pending <- c:
		<-c.done
		return c.err
	case <-ctx.Done():
		return ctx.Err()
	case <-w.stopped:
		return ledger.ErrClosed
	}
}

func (w *writer) run() {
	for {
		select {
		case <-w.stopped:
			return
		case first := <-w.pending:
			w.finish(w.gather(first))
		}
	}
}

func (w *writer) gather(batch ...*change) []*change {
	for len(batch) < mostAtOnce {
		select {
		case c := <-w.pending:
			batch = append(batch, c)
		default:
			return batch
		}
	}
	return batch
}

func (w *writer) finish(batch []*change) {
	err, erased := w.commit(batch), false
	if err != nil {
		_ = w.exec(`ROLLBACK`) // SQLite has already rolled back if this fails
	}
	for _, c := range batch {
		if err != nil {
			c.err = err // a refusal may rest on an earlier write of the batch, which is now undone
		}
		if c.erases && c.err == nil && !erased {
			w.emptyLog()
			erased = true
		}
		close(c.done)
	}
}

// emptyLog hardly waits for readers, as it holds up every writer. If one keeps the log, later writes overwrite it.
func (w *writer) emptyLog() {
	const patience = 20 * time.Millisecond
	_, _ = w.conn.ExecContext(context.Background(), fmt.Sprintf(`PRAGMA busy_timeout = %d; PRAGMA wal_checkpoint(TRUNCATE)`, patience.Milliseconds()))
	_, _ = w.conn.ExecContext(context.Background(), fmt.Sprintf(`PRAGMA busy_timeout = %d`, busyTimeout.Milliseconds()))
}

func (w *writer) commit(batch []*change) error {
	if err := w.exec(`BEGIN IMMEDIATE`); err != nil {
		return err
	}
	for _, c := range batch {
		if err := w.exec(`SAVEPOINT change`); err != nil {
			return err
		}
		if c.err = c.apply(txn{w, time.Now().UnixMilli()}); c.err != nil {
			if err := w.exec(`ROLLBACK TO change`); err != nil {
				return errors.Join(c.err, err)
			}
		}
		if err := w.exec(`RELEASE change`); err != nil {
			return err
		}
	}
	return w.exec(`COMMIT`)
}

func (w *writer) exec(query string) error {
	_, err := txn{writer: w}.Exec(query)
	return err
}

// statement compiles each query once.
func (w *writer) statement(query string) (statement *sql.Stmt, err error) {
	if statement = w.statements[query]; statement == nil {
		if statement, err = w.conn.PrepareContext(context.Background(), query); err == nil {
			w.statements[query] = statement
		}
	}
	return statement, err
}

// txn is a write in progress, with the time at which its turn came.
type txn struct {
	writer *writer
	now    int64
}

func (tx txn) Exec(query string, args ...any) (sql.Result, error) {
	statement, err := tx.writer.statement(query)
	if err != nil {
		return nil, err
	}
	return statement.Exec(args...)
}

func (tx txn) Query(query string, args ...any) (*sql.Rows, error) {
	return tx.writer.conn.QueryContext(context.Background(), query, args...)
}

func (tx txn) QueryRow(query string, args ...any) *sql.Row {
	statement, err := tx.writer.statement(query)
	if err != nil { // only database/sql can make a Row that holds an error
		return tx.writer.conn.QueryRowContext(context.Background(), query, args...)
	}
	return statement.QueryRow(args...)
}
