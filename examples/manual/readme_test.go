package manual_test

import (
	"context"
	"errors"
	"io"
	"iter"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
	"github.com/retry/retry/retrytest"
)

var ErrSoldOut = errors.New("sold out")

func TestReadmeFourQuestions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var parked *retry.Error
		ctx, upload := t.Context(), func(context.Context) error { return syscall.ECONNREFUSED }
		deadLetter := func(_ context.Context, e *retry.Error) error { parked = e; return nil }

		policy := retry.Policy{
			Name:        "upload",
			MaxAttempts: 6,                                    // How many attempts?
			Backoff:     retry.Exponential{Base: time.Second}, // How long between them?
			MaxDelay:    30 * time.Second,
			Budget:      2 * time.Minute, // How much time in all?
			OnGiveUp:    deadLetter,      // What happens on giving up?
		}
		err := policy.Do(ctx, upload)

		assert.Regexp(t, `^upload: gave up after 6 attempts in \S+s \(attempts exhausted\): connection refused$`, err)
		assert.Same(t, parked, err)
	})
}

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

func TestReadmeConsumer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		days := 0
		consume := func(context.Context) error {
			time.Sleep(24 * time.Hour)
			if days++; days == 365 {
				stop()
			}
			if days == 100 {
				return doNotRetry
			}
			return io.EOF
		}

		err := retry.Policy{
			MaxAttempts:     retry.Unlimited,
			ResetAfter:      time.Minute, // a minute of health starts the waits afresh
			ReconnectAtOnce: true,        // no wait after the first drop
		}.Do(ctx, consume)

		var e *retry.Error
		require.ErrorAs(t, err, &e)
		assert.InDelta(t, 5.5, (e.Elapsed - 365*24*time.Hour).Minutes(), 0.5, "the one wait is the one that the server asked for")
	})
}

type readmeMessage struct {
	Deliveries int
	Handle     func(context.Context) error
	fate       string
}

func (m *readmeMessage) Ack()                  { m.fate = "acknowledged" }
func (m *readmeMessage) Requeue(time.Duration) { m.fate = "requeued" }
func (m *readmeMessage) DeadLetter(error)      { m.fate = "dead-lettered" }

func TestReadmeWorker(t *testing.T) {
	ctx := t.Context()
	var queue []*readmeMessage
	var stop context.CancelFunc
	for _, result := range []error{nil, retry.Permanent(ErrSoldOut), io.EOF} {
		queue = append(queue, &readmeMessage{Deliveries: 1, Handle: func(context.Context) error { return result }})
	}
	receive := func(context.Context) iter.Seq[*readmeMessage] {
		stop() // as a signal would, with these messages in hand
		return slices.Values(queue)
	}

	stopping, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	inProcess, onQueue := retry.Policy{Shutdown: stopping.Done()}, retry.Policy{MaxAttempts: 20}
	for msg := range receive(stopping) {
		if err := inProcess.Do(ctx, msg.Handle); err == nil {
			msg.Ack()
		} else if wait, giveUp := onQueue.Next(retry.Attempt{Number: msg.Deliveries, Err: err}); giveUp == nil {
			msg.Requeue(wait)
		} else {
			msg.DeadLetter(giveUp)
		}
	}

	assert.Equal(t, []string{"acknowledged", "dead-lettered", "requeued"}, []string{queue[0].fate, queue[1].fate, queue[2].fate})
}

func TestReadmeRateLimitedJob(t *testing.T) {
	policy := retry.Policy{Pacer: retry.NewPacer()} // one for each quota, shared by all workers

	policy.Clock = retrytest.NewClock()
	for range 10 {
		require.Error(t, policy.Do(t.Context(), func(context.Context) error {
			return &retryhttp.StatusError{StatusCode: http.StatusServiceUnavailable}
		}))
	}
	assert.Zero(t, policy.Pacer.Rate())
	for range 20 {
		require.Error(t, policy.Do(t.Context(), func(context.Context) error {
			return &retryhttp.StatusError{StatusCode: http.StatusTooManyRequests}
		}))
	}
	assert.Positive(t, policy.Pacer.Rate())
}
