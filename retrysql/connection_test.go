package retrysql_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retrysql"
)

// dyingDriver hides that its connection has died until the second BEGIN.
type dyingDriver struct{ fakeDriver }

func (d *dyingDriver) Connect(context.Context) (driver.Conn, error) { return d, nil }

func (d *dyingDriver) Begin() (driver.Tx, error) {
	if d.rollbacks > 0 {
		return nil, driver.ErrBadConn
	}
	return d, nil
}

func TestLoneConnectionFoundDeadAtBeginStillShowsWhy(t *testing.T) {
	conn, err := sql.OpenDB(&dyingDriver{}).Conn(t.Context())
	require.NoError(t, err)

	err = retrysql.Tx(t.Context(), instant(), conn, nil, func(context.Context, *sql.Tx) error { return stateError("57P01") })

	assert.ErrorIs(t, err, stateError("57P01"))
	assert.ErrorContains(t, err, "after 2 attempts")
	assert.Equal(t, retry.ClassDropped, retry.Classify(err), "to an enclosing loop")
}

func TestLoneConnectionOutlivesADropElsewhere(t *testing.T) {
	conn, err := sql.OpenDB(&fakeDriver{}).Conn(t.Context())
	require.NoError(t, err)

	err = retrysql.Tx(t.Context(), instant(), conn, nil, func(context.Context, *sql.Tx) error { return io.EOF })

	assert.ErrorContains(t, err, "after 5 attempts")
}

// countingDriver counts its connections, and fails every BEGIN on the first ones.
type countingDriver struct {
	fakeDriver
	opened, bad int
	err         error
}

type badConnection struct {
	*fakeDriver
	err error
}

func (c badConnection) Begin() (driver.Tx, error) { return nil, c.err }

func (d *countingDriver) Connect(context.Context) (driver.Conn, error) {
	if d.opened++; d.opened <= d.bad {
		return badConnection{&d.fakeDriver, d.err}, nil
	}
	return &d.fakeDriver, nil
}

func TestTxLeavesAConnectionOnlyIfNoRetryOnItCanWork(t *testing.T) {
	for text, opened := range map[string]int{
		"Error 1047 (08S01): WSREP has not yet prepared node for application use": 2,
		"Error 1047: Unknown command":        2,
		"Error 1213 (40001): Deadlock found": 1,
	} {
		d := &countingDriver{bad: 1, err: errors.New(text)}
		db := sql.OpenDB(d)
		assert.Equal(t, opened == 2, retrysql.Tx(t.Context(), instant(), db, nil, nothing) == nil, text)
		assert.Equal(t, opened, d.opened, text)
		require.NoError(t, db.Close())
	}
}
