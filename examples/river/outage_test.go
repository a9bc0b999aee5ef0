package riverretry_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivertype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	riverretry "github.com/retry/retry/examples/river"
	"github.com/retry/retry/integration/child"
	"github.com/retry/retry/retryhttp"
)

func TestMain(m *testing.M) {
	child.Main(m, func() {
		if err := serve(os.Args[1]); err != nil {
			log.Fatal(err)
		}
	})
}

// serve is a worker's process, which delivers webhooks through a throttled client until SIGTERM.
func serve(dsn string) error {
	stopping, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	webhooks := retryhttp.NewClient(retry.Policy{
		Backoff: retry.Exponential{Base: 50 * time.Millisecond}, Throttle: retry.NewThrottle(10, 0.1), Shutdown: stopping.Done(),
	})
	policy := retry.Policy{MaxAttempts: 200, Backoff: retry.Fixed(500 * time.Millisecond)}
	config, err := configure(policy, func(ctx context.Context, j *job) error { return deliver(ctx, webhooks, j.Args.URL) })
	if err != nil {
		return err
	}
	config.FetchCooldown, config.FetchPollInterval = 5*time.Millisecond, 50*time.Millisecond
	config.SoftStopTimeout = 100 * time.Millisecond // running jobs get this long before they are cancelled

	pool, err := pgxpool.New(stopping, dsn)
	if err != nil {
		return err
	}
	defer pool.Close()
	workers, err := river.NewClient(riverpgxv5.New(pool), config)
	if err != nil {
		return err
	}
	if err := workers.Start(stopping); err != nil {
		return err
	}
	<-workers.Stopped()
	return nil
}

func deliver(ctx context.Context, client *http.Client, url string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPut, url, nil)
	if err != nil {
		return err
	}
	resp, err := client.Do(req)
	if err == nil {
		return errors.Join(retryhttp.CheckResponse(resp), resp.Body.Close())
	}
	fmt.Println(err) // for the test to read
	return err
}

func TestOnlyTheBadJobIsCancelledThroughAnOutageAndDeploys(t *testing.T) {
	const good = 100
	q := newQueue(t)
	var receiver atomic.Pointer[http.HandlerFunc]
	become := func(h http.HandlerFunc) { receiver.Store(&h) }
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*receiver.Load())(w, r) }))
	t.Cleanup(server.Close)

	jobs, err := river.NewClient(q.driver, &river.Config{MaxAttempts: riverretry.MaxAttempts})
	require.NoError(t, err)
	batch := []river.InsertManyParams{{Args: Webhook{server.URL + "/bad"}}}
	for range good {
		batch = append(batch, river.InsertManyParams{Args: Webhook{server.URL}})
	}
	_, err = jobs.InsertMany(t.Context(), batch)
	require.NoError(t, err)

	become(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	worker := child.Start(t, q.dsn)
	worker.Await("retries throttled", good)
	worker.Terminate()
	worker.Exits(0)

	hung := make(chan struct{}, good+1)
	become(func(_ http.ResponseWriter, r *http.Request) { hung <- struct{}{}; <-r.Context().Done() })
	worker = child.Start(t, q.dsn)
	<-hung
	worker.Terminate()
	assert.Contains(t, worker.Exits(0), "(canceled")

	become(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/bad" {
			w.WriteHeader(http.StatusGone)
		}
	})
	worker = child.Start(t, q.dsn)
	in := func(state rivertype.JobState) []*rivertype.JobRow {
		list, err := jobs.JobList(t.Context(), river.NewJobListParams().States(state).First(2*good))
		require.NoError(t, err)
		return list.Jobs
	}
	require.Eventually(t, func() bool {
		return len(in(rivertype.JobStateCompleted))+len(in(rivertype.JobStateCancelled)) == good+1
	}, 2*time.Minute, 50*time.Millisecond)
	worker.Terminate()
	worker.Exits(0)

	cancelled := in(rivertype.JobStateCancelled)
	require.Equal(t, 1, len(cancelled))
	assert.Contains(t, string(cancelled[0].EncodedArgs), "/bad")
}
