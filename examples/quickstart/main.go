// Quickstart calls a flaky HTTP server of its own through retry.DoValue, and
// shows each retry and the recovery.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
)

func main() {
	server := httptest.NewServer(flaky())
	policy := retry.Policy{
		MaxAttempts: 5,
		Backoff:     retry.Exponential{Base: 200 * time.Millisecond},
		Budget:      10 * time.Second,
		OnRetry: func(_ context.Context, failed retry.Attempt, wait time.Duration) {
			fmt.Printf("attempt %d failed (%v): %v; waiting %v\n", failed.Number, failed.Class, failed.Err, wait.Round(time.Millisecond))
		},
		OnSuccess: func(_ context.Context, a retry.Attempt) {
			fmt.Printf("attempt %d worked, after %v in all\n", a.Number, a.Elapsed.Round(time.Millisecond))
		},
	}

	body, err := retry.DoValue(context.Background(), policy, func(ctx context.Context) ([]byte, error) {
		return fetch(ctx, server.URL)
	})
	server.Close()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("the server says: %s\n", body)
}

// fetch is one attempt. It knows nothing about retrying.
func fetch(ctx context.Context, url string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if err := retryhttp.CheckResponse(resp); err != nil {
		return nil, err
	}
	return io.ReadAll(resp.Body)
}

// flaky hangs up on the first request, asks the second to wait, and answers the third.
func flaky() http.HandlerFunc {
	var requests atomic.Int32
	return func(w http.ResponseWriter, _ *http.Request) {
		switch requests.Add(1) {
		case 1:
			panic(http.ErrAbortHandler)
		case 2:
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			_, _ = io.WriteString(w, "hello")
		}
	}
}
