package integration_test

import (
	"context"
	"database/sql"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/integration/proxy"
	"github.com/retry/retry/retrysql"
	"github.com/retry/retry/retrytest"
)

// The manual's SQL is here, where there is a PostgreSQL to run it.

func shop(t *testing.T) (database, *sql.DB) {
	t.Parallel()
	d := startDatabase(t, "pgx")
	return d, d.open("CREATE TABLE orders (id int PRIMARY KEY)", "CREATE TABLE stock (id int, n int)", "INSERT INTO stock VALUES (7, 10)")
}

func TestManualTransaction(t *testing.T) {
	_, db := shop(t)
	ctx, item := t.Context(), 7

	opts := &sql.TxOptions{Isolation: sql.LevelSerializable}
	err := retrysql.Tx(ctx, retry.Policy{}, db, opts, func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, "UPDATE stock SET n = n - 1 WHERE id = $1", item)
		return err
	})

	require.NoError(t, err)
	assert.Equal(t, 9, number(t, db, "SELECT n FROM stock"))
}

func TestManualTransactionThatIsSafeToRepeat(t *testing.T) {
	d, _ := shop(t)
	db := d.openAt(d.tamperOnce("COMMIT", proxy.LoseReply).Addr)
	ctx, policy, order, item := t.Context(), instant(), 1, 7

	policy.RetryOutcomeUnknown = true
	err := retrysql.Tx(ctx, policy, db, nil, func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `
			WITH fresh AS (INSERT INTO orders VALUES ($1) ON CONFLICT DO NOTHING RETURNING id)
			UPDATE stock SET n = n - 1 WHERE id = $2 AND EXISTS (SELECT FROM fresh)`, order, item)
		return err
	})

	require.NoError(t, err)
	assert.Equal(t, 9, number(t, db, "SELECT n FROM stock"))
	assert.Len(t, policy.Clock.(*retrytest.Clock).Waits(), 1, "it was repeated")
}
