package retrysql_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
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
