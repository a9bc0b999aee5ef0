package retrysql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"

	"github.com/retry/retry"
)

// oneConnection is *sql.Conn, or a type that embeds it.
type oneConnection interface {
	Raw(func(driverConn any) error) error
}

// onOneConnection returns the failure of an attempt, and ends the loop if the
// connection is of no further use. previous is the failure before it, or nil.
func onOneConnection(ctx context.Context, r result, previous error) error {
	switch {
	case ctx.Err() != nil:
		return noMoreAttempts(ctx, r.err)
	case retry.Classify(r.connErr) != retry.ClassDropped:
		return r.err
	case !r.began && previous != nil: // BEGIN tells only that it has broken, and not why
		return retry.Stop(fmt.Errorf("%w; then %w", previous, r.err))
	}
	return retry.Stop(r.err)
}

// noMoreAttempts makes the failure of an attempt whose ctx has ended stop every loop.
// database/sql then rolls back on a goroutine that nobody can wait for, and on the
// same connection the next BEGIN could overtake that.
func noMoreAttempts(ctx context.Context, err error) error {
	// A cancellation stops loops as the mark does, but a queue runs the job again.
	// Stop keeps this failure from being dropped in favour of the one before.
	if c := (cancelled{err}); ctx.Err() == context.Canceled && retry.Classify(c) == retry.ClassPermanent {
		return retry.Stop(c)
	}
	return retry.Permanent(err)
}

// cancelled is a failure that a cancellation caused, whatever the driver called it.
type cancelled struct{ err error }

func (c cancelled) Error() string      { return fmt.Sprint(c.err) }
func (c cancelled) Unwrap() error      { return c.err }
func (cancelled) Is(target error) bool { return target == context.Canceled }

// pool is *sql.DB, or a type that embeds it.
type pool interface {
	Conn(context.Context) (*sql.Conn, error)
	Stats() sql.DBStats
}

// closeIdle closes a pool's idle connections: they all have the fault of the
// last one, and may outnumber the attempts. In a pool so busy that
// none is idle it waits for one, or the stale ones would go round for ever.
func closeIdle(ctx context.Context, db Beginner) {
	p, ok := db.(pool)
	if !ok {
		return
	}
	for range max(1, p.Stats().Idle) {
		conn, err := p.Conn(ctx)
		if err != nil {
			return
		}
		_ = conn.Raw(func(any) error { return driver.ErrBadConn }) // which closes it, and keeps it out of the pool
	}
}

// rollBackLeftover ends the transaction that SQLite keeps open after it has refused
// a COMMIT. database/sql takes it for ended, and older drivers leave it at that.
// A pool hands out the connection that came back last, and on any other the
// statement fails without harm. If another goroutine takes that connection first,
// its statements land in the open transaction, with or without us: only the driver
// can prevent that, as the current ones do.
func rollBackLeftover(ctx context.Context, db Beginner) {
	if e, ok := db.(interface {
		ExecContext(context.Context, string, ...any) (sql.Result, error)
	}); ok {
		ctx, cancel := rollbackContext(ctx)
		defer cancel()
		_, _ = e.ExecContext(ctx, "ROLLBACK")
	}
}
