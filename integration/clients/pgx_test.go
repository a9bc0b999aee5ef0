package clients_test

import (
	"testing"

	pgxv4 "github.com/jackc/pgx/v4"
	poolv4 "github.com/jackc/pgx/v4/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/integration/clients/internal/expect"
	"github.com/retry/retry/integration/servers"
)

func raise(state string) string { return "DO $$ BEGIN RAISE SQLSTATE '" + state + "'; END $$" }

func TestPostgresStates(t *testing.T) {
	t.Parallel()
	pool := openPool(t, dsn(servers.StartPostgres(t).Addr),
		"CREATE TABLE t (id int)",
		"CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'refused'; END $$",
		"CREATE TRIGGER guard BEFORE INSERT ON t EXECUTE FUNCTION refuse()")
	do := func(statement string) error { return errOf(pool.Exec(t.Context(), statement)) }

	judged(t, permanent, "P0001", do("INSERT INTO t VALUES (1)"))
	judged(t, permanent, "P0002", do("DO $$ DECLARE n int; BEGIN SELECT id INTO STRICT n FROM t; END $$"))
	judged(t, permanent, "P0004", do("DO $$ BEGIN ASSERT false; END $$"))
	// Behind a pooler, the name is taken on one of the server's connections only.
	judged(t, unknown, "42P05", do("PREPARE twice AS SELECT 1; PREPARE twice AS SELECT 1"))

	for _, state := range []string{"40003", "08007"} {
		err := do(raise(state))
		expect.OutcomeUnknown(t, err)
		assert.Equal(t, transient, retry.Policy{RetryOutcomeUnknown: true}.ClassOf(err))
	}
}

func TestPgxVersion4(t *testing.T) {
	t.Parallel()
	ctx, server := t.Context(), servers.StartPostgres(t)
	judged(t, permanent, "cannot parse", errOf(pgxv4.Connect(ctx, "host=127.0.0.1 port=none")))
	judged(t, permanent, "28P01", errOf(pgxv4.Connect(ctx, servers.PostgresDSN(server.Addr, servers.User, "wrong"))))
	judged(t, transient, "connection refused", errOf(pgxv4.Connect(ctx, dsn(servers.FreeAddr(t)))))

	conn, err := pgxv4.Connect(ctx, dsn(server.Addr))
	require.NoError(t, err)
	judged(t, permanent, "no rows", conn.QueryRow(ctx, "SELECT 1 WHERE false").Scan(new(int)))
	judged(t, transient, "40001", errOf(conn.Exec(ctx, raise("40001"))))
	require.NoError(t, conn.Close(ctx))
	judged(t, dropped, "conn closed", errOf(conn.Exec(ctx, "SELECT 1")))

	pool, err := poolv4.Connect(ctx, dsn(server.Addr))
	require.NoError(t, err)
	pool.Close()
	judged(t, permanent, "closed pool", pool.Ping(ctx))
}
