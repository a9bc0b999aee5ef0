package manual_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
)

var ErrSoldOut = errors.New("sold out")

func TestReadmeFlakyCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, failures := t.Context(), []error{io.EOF, nil}
		quote := func(context.Context, string) (price int, err error) {
			err, failures = failures[0], failures[1:]
			return 42, err
		}

		policy := retry.Policy{Classify: retry.Match(retry.ClassPermanent, ErrSoldOut)}
		price, err := retry.DoValue(ctx, policy, func(ctx context.Context) (int, error) {
			return quote(ctx, "widget")
		})

		require.NoError(t, err)
		assert.Equal(t, 42, price)
		assert.Equal(t, retry.ClassPermanent, policy.ClassOf(ErrSoldOut))
	})
}

func TestReadmeHTTPClient(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := retryhttp.NewClient(retry.Policy{Budget: 30 * time.Second})

		server := &migratingServer{status: http.StatusBadGateway}
		client.Transport.(*retryhttp.Transport).Base = server
		resp, err := client.Get(migratingURL)
		require.NoError(t, err)
		defer resp.Body.Close()
		assert.Equal(t, 5, server.requests)
	})
}

// readmeDatabase hangs on the first ping, and refuses connections until it is up.
type readmeDatabase struct {
	up    time.Time
	pings int
}

func (db *readmeDatabase) PingContext(ctx context.Context) error {
	if db.pings++; db.pings == 1 {
		<-ctx.Done()
		return ctx.Err()
	}
	if time.Now().Before(db.up) {
		return syscall.ECONNREFUSED
	}
	return nil
}

func TestReadmeStartUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, db := t.Context(), &readmeDatabase{up: time.Now().Add(110 * time.Second)}

		err := retry.Policy{
			MaxAttempts:    retry.Unlimited,
			Budget:         2 * time.Minute,
			MaxDelay:       5 * time.Second,
			AttemptTimeout: 10 * time.Second,
		}.Do(ctx, db.PingContext)

		require.NoError(t, err)
		assert.WithinRange(t, time.Now(), db.up, db.up.Add(5*time.Second))
	})
}

func readmeJob(ctx context.Context, orders []string, send func(context.Context, *http.Client, string) error) ([]string, error) {
	stopping, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	client := retryhttp.NewClient(retry.Policy{
		Pacer:       retry.NewPacer(), // one for each quota, shared by all workers
		MaxAttempts: 10,               // enough to wait for the next minute's quota
		Shutdown:    stopping.Done(),  // ends the waits, but lets a running request finish
	})
	for ; len(orders) > 0 && stopping.Err() == nil; orders = orders[1:] {
		if err := send(ctx, client, orders[0]); errors.Is(err, retry.ErrOutcomeUnknown) {
			return orders[1:], fmt.Errorf("%v may have been placed, so look it up: %w", orders[0], err)
		} else if err != nil {
			return orders, err
		}
	}
	return orders, nil // those left for the next run
}

func TestReadmeRateLimitedJobLosesNothingToSIGTERM(t *testing.T) {
	self, err := os.FindProcess(os.Getpid())
	require.NoError(t, err)
	placed := make(chan string, 4)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if order, _ := io.ReadAll(req.Body); len(placed) < 2 {
			placed <- string(order)
			return
		}
		w.Header().Set("Retry-After", "30")
		w.WriteHeader(http.StatusTooManyRequests)
		assert.NoError(t, self.Signal(syscall.SIGTERM))
	}))
	defer server.Close()

	left, err := readmeJob(t.Context(), []string{"a", "b", "c", "d"}, postOrder(server.URL))

	require.Error(t, err)
	assert.NotErrorIs(t, err, retry.ErrOutcomeUnknown)
	assert.Equal(t, []string{"a", "b"}, []string{<-placed, <-placed})
	assert.Equal(t, []string{"c", "d"}, left)
}

func postOrder(url string) func(context.Context, *http.Client, string) error {
	return func(ctx context.Context, client *http.Client, order string) error {
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(order))
		if err != nil {
			return err
		}
		resp, err := client.Do(req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		return retryhttp.CheckResponse(resp)
	}
}

func TestReadmeRateLimitedJobLeavesNoOrderThatMayHaveBeenPlaced(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusGatewayTimeout) }))
	defer server.Close()
	left, err := readmeJob(t.Context(), []string{"a", "b"}, postOrder(server.URL))
	assert.ErrorContains(t, err, "a may have been placed")
	assert.Equal(t, []string{"b"}, left)
}

func TestReadmeTenAttemptsOutlastAMinute(t *testing.T) {
	var shortest time.Duration
	for _, row := range (retry.Policy{MaxAttempts: 10}).Schedule().Rows {
		shortest += row.MinWait
	}
	assert.Greater(t, shortest, time.Minute)
}
