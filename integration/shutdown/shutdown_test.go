package shutdown_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retry/retry"
	"github.com/retry/retry/integration/child"
	"github.com/retry/retry/retryhttp"
)

func TestMain(m *testing.M) { child.Main(m, program) }

// program sends a POST, and three calls that come to wait in different ways.
func program() {
	stopping, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	policy := retry.Policy{Backoff: retry.Fixed(time.Hour), Shutdown: stopping.Done(), Logger: slog.Default()}

	asked := policy
	asked.Backoff, asked.MaxRetryAfter = retry.Fixed(0), 2*time.Hour

	throttled := policy
	throttled.MaxAttempts, throttled.Backoff = retry.Unlimited, retry.Fixed(time.Millisecond)
	throttled.Throttle, throttled.ThrottleWait = retry.NewThrottle(1, 0.1), time.Hour

	var calls sync.WaitGroup
	calls.Go(func() { send(policy, http.MethodPost, "/orders") })
	calls.Go(func() { send(policy, http.MethodGet, "/backoff") })
	calls.Go(func() { send(asked, http.MethodGet, "/retry-after") })
	calls.Go(func() { send(throttled, http.MethodGet, "/throttle") })
	for throttled.Throttle.Waiting() == 0 {
		time.Sleep(time.Millisecond)
	}
	fmt.Println("waiting for a token")
	calls.Wait()
}

func send(p retry.Policy, method, path string) {
	p.Name = path
	p.OnGiveUp = func(_ context.Context, e *retry.Error) error {
		var status *retryhttp.StatusError
		fmt.Printf("%s gave up: %v, status kept: %t, cancelled: %t\n", path, e.Reason, errors.As(e, &status), errors.Is(e, context.Canceled))
		return nil
	}
	req, _ := http.NewRequest(method, os.Args[1]+path, strings.NewReader("")) // httptest's URL is valid
	if resp, err := retryhttp.NewClient(p).Do(req); err == nil {
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		fmt.Printf("%s got %d %q, %v\n", path, resp.StatusCode, body, err)
	}
}

func TestSIGTERMEndsTheWaitsAndLetsAPOSTFinish(t *testing.T) {
	var posts atomic.Int32
	posted, answer := make(chan struct{}, 10), make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			if r.URL.Path == "/retry-after" {
				w.Header().Set("Retry-After", "3600")
			}
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		posts.Add(1)
		posted <- struct{}{}
		select {
		case <-answer:
			w.WriteHeader(http.StatusCreated)
			_, _ = io.WriteString(w, "order 1")
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(server.Close)

	p := child.Start(t, server.URL)
	p.Await("retrying name=/backoff", 1)
	p.Await("retrying name=/retry-after", 1)
	p.Await("waiting for a token", 1)
	<-posted

	p.Terminate()
	p.Await("gave up: shutdown, status kept: true, cancelled: false", 3) // while the POST is still running
	close(answer)

	output := p.Exits(0)
	assert.Contains(t, output, `/orders got 201 "order 1", <nil>`)
	assert.EqualValues(t, 1, posts.Load())
	assert.Equal(t, 3, strings.Count(output, "INFO gave up"), output)
}
