package integration_test

import (
	"bytes"
	"context"
	"database/sql"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/retry/retry"
	"github.com/retry/retry/integration/servers"
	"github.com/retry/retry/retrytest"
)

// underEachLimit runs test with policies that give an attempt a context of its own.
func underEachLimit(t *testing.T, test func(*testing.T, retry.Policy)) {
	for name, p := range map[string]retry.Policy{
		"Budget":         {Budget: 2 * time.Minute},
		"AttemptTimeout": {AttemptTimeout: 2 * time.Minute, BeforeAttempt: retry.WithAttempt},
		"test clock":     {Budget: 2 * time.Minute, Clock: retrytest.NewClock()},
	} {
		t.Run(name, func(t *testing.T) { test(t, p) })
	}
}

// opened returns what fn opens, through DoValue.
func opened[T any](ctx context.Context, t *testing.T, p retry.Policy, fn func(context.Context) (T, error)) T {
	var attempt context.Context
	result, err := retry.DoValue(ctx, p, func(ctx context.Context) (T, error) { attempt = ctx; return fn(ctx) })
	require.NoError(t, err)
	require.NoError(t, attempt.Err(), "a small result may be read before the cancellation takes effect")
	return result
}

func TestResponseFromDoValueCanBeRead(t *testing.T) {
	t.Parallel()
	content := bytes.Repeat([]byte("x"), 5<<20)
	for _, major := range []int{1, 2} {
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(content) }))
		server.EnableHTTP2 = major == 2
		server.StartTLS()
		defer server.Close()
		underEachLimit(t, func(t *testing.T, p retry.Policy) {
			resp := opened(t.Context(), t, p, func(ctx context.Context) (*http.Response, error) {
				req, err := http.NewRequestWithContext(ctx, http.MethodGet, server.URL, nil)
				require.NoError(t, err)
				return server.Client().Do(req)
			})
			defer resp.Body.Close()
			n, err := io.Copy(io.Discard, resp.Body)
			require.NoError(t, err)
			assert.EqualValues(t, len(content), n)
			assert.Equal(t, major, resp.ProtoMajor)
		})
	}
}

func TestRowsAndTransactionsFromDoValueWork(t *testing.T) {
	t.Parallel()
	const thousand = "SELECT repeat('x', 1000) FROM generate_series(1, 1000)"
	d := startDatabase(t, "pgx")
	db := d.open(createLedger)
	pool, err := pgxpool.New(t.Context(), servers.PostgresDSN(d.addr, servers.User, servers.Password))
	require.NoError(t, err)
	defer pool.Close()
	count := func(rows interface {
		Next() bool
		Err() error
	}) (n int) {
		for rows.Next() {
			n++
		}
		assert.NoError(t, rows.Err())
		return n
	}

	underEachLimit(t, func(t *testing.T, p retry.Policy) {
		ctx, before := t.Context(), number(t, db, countLedger)
		assert.Equal(t, 1000, count(opened(ctx, t, p, func(ctx context.Context) (*sql.Rows, error) { return db.QueryContext(ctx, thousand) })))
		assert.Equal(t, 1000, count(opened(ctx, t, p, func(ctx context.Context) (pgx.Rows, error) { return pool.Query(ctx, thousand) })))
		assert.NoError(t, opened(ctx, t, p, func(ctx context.Context) (*sql.Row, error) { return db.QueryRowContext(ctx, thousand), nil }).Scan(new(string)))
		assert.NoError(t, opened(ctx, t, p, func(ctx context.Context) (pgx.Row, error) { return pool.QueryRow(ctx, thousand), nil }).Scan(new(string)))

		tx := opened(ctx, t, p, func(ctx context.Context) (*sql.Tx, error) { return db.BeginTx(ctx, nil) })
		require.NoError(t, addEntry(ctx, tx))
		require.NoError(t, tx.Commit())
		pgxTx := opened(ctx, t, p, pool.Begin)
		_, err := pgxTx.Exec(ctx, "INSERT INTO ledger VALUES (1)")
		require.NoError(t, err)
		require.NoError(t, pgxTx.Commit(ctx))
		assert.Equal(t, before+2, number(t, db, countLedger))
	})
}

func TestStreamFromDoValueLivesUntilTheCallerCancels(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server, states := grpc.NewServer(), health.NewServer()
	healthpb.RegisterHealthServer(server, states)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	conn, err := grpc.NewClient("passthrough:///"+listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	defer func() { _ = conn.Close() }()

	underEachLimit(t, func(t *testing.T, p retry.Policy) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		stream := opened(ctx, t, p, func(ctx context.Context) (healthpb.Health_WatchClient, error) {
			return healthpb.NewHealthClient(conn).Watch(ctx, &healthpb.HealthCheckRequest{Service: t.Name()})
		})
		_, err := stream.Recv()
		require.NoError(t, err)
		states.SetServingStatus(t.Name(), healthpb.HealthCheckResponse_SERVING)
		_, err = stream.Recv()
		require.NoError(t, err)

		cancel()
		_, err = stream.Recv()
		assert.Equal(t, codes.Canceled, status.Code(err))
	})
}
