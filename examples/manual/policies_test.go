package manual_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sony/gobreaker/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"

	"github.com/retry/retry"
	"github.com/retry/retry/retrybatch"
	"github.com/retry/retry/retryhttp"
	"github.com/retry/retry/retrytest"
)

// policiesDown is an operation that always fails, and counts its calls.
func policiesDown(calls *int) func(context.Context) error {
	return func(context.Context) error {
		*calls++
		return io.EOF
	}
}

// doNotRetry is the answer of a service behind retryhttp.Pushback whose own retries have failed.
var doNotRetry = &retryhttp.StatusError{StatusCode: http.StatusServiceUnavailable, Header: http.Header{"X-Should-Retry": {"false"}}}

func Example_policiesRequestPath() {
	policy := retry.Policy{
		Name:           "prices",
		MaxAttempts:    3,
		Backoff:        retry.Exponential{Base: 50 * time.Millisecond},
		AttemptTimeout: 500 * time.Millisecond,
		Budget:         2 * time.Second,
		Throttle:       retry.NewThrottle(10, 0.1),
		ThrottleWait:   time.Second,
	}
	fmt.Println(policy.Schedule())
	// Output:
	// attempt  wait   min   max    at
	// 1        0s     0s    0s     0s
	// 2        50ms   25ms  75ms   50ms
	// 3        100ms  50ms  150ms  150ms
	// then gives up: attempts exhausted
}

func TestPoliciesBackgroundJob(t *testing.T) {
	var warnedAt time.Duration
	var parked error
	alert := func(_ context.Context, failed retry.Attempt) { warnedAt = failed.Elapsed }
	deadLetter := func(_ context.Context, err error) error { parked = err; return nil }

	policy := retry.Unattended()
	policy.Name = "nightly upload"
	policy.OnWarn = alert
	policy.OnGiveUp = func(ctx context.Context, e *retry.Error) error {
		switch e.Reason {
		case retry.ReasonCanceled, retry.ReasonShutdown, retry.ReasonThrottled:
			if !errors.Is(e, retry.ErrOutcomeUnknown) {
				return nil // a bad time, not bad work: leave it for the next run
			}
		}
		ctx, cancel := context.WithTimeout(ctx, time.Minute) // the hook's own never ends
		defer cancel()
		return deadLetter(ctx, e)
	}

	policy.Clock, policy.Jitter = retrytest.NewClock(), retry.NoJitter()
	stopped, stop := context.WithCancel(t.Context())
	stop()
	require.ErrorIs(t, policy.Do(stopped, policiesDown(new(0))), context.Canceled)
	shutDown := policy
	shutDown.Shutdown = stopped.Done()
	require.Error(t, shutDown.Do(t.Context(), policiesDown(new(0))))
	assert.NoError(t, parked)

	interrupted, interrupt := context.WithCancel(t.Context())
	require.Error(t, policy.Do(interrupted, func(context.Context) error { interrupt(); return retry.ErrOutcomeUnknown }))
	assert.ErrorIs(t, parked, retry.ErrOutcomeUnknown, "the next run must not repeat it")

	require.ErrorIs(t, policy.Do(t.Context(), policiesDown(new(0))), io.EOF)
	assert.Equal(t, 5*time.Minute, warnedAt)
	assert.EqualError(t, parked, "nightly upload: gave up after 6 attempts in 15m30s (attempts exhausted): EOF")
}

func TestPoliciesLoopThatLivesForEver(t *testing.T) {
	clock := retrytest.NewClock()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	sessions := []time.Duration{0, 0, 0, 24 * time.Hour, 0}
	consume := func(ctx context.Context) error {
		if len(sessions) == 0 {
			stop()
			return ctx.Err()
		}
		lasts := sessions[0]
		sessions = sessions[1:]
		return errors.Join(clock.Sleep(ctx, lasts), io.EOF)
	}

	policy := retry.Policy{
		Name:            "orders consumer",
		MaxAttempts:     retry.Unlimited,
		MaxDelay:        time.Minute,
		ResetAfter:      time.Minute,
		ReconnectAtOnce: true,
		WarnAfter:       5 * time.Minute,
	}

	var waits []time.Duration
	policy.Clock, policy.Jitter = clock, retry.NoJitter()
	policy.OnRetry = func(_ context.Context, _ retry.Attempt, wait time.Duration) { waits = append(waits, wait) }
	require.ErrorIs(t, policy.Do(ctx, consume), context.Canceled)
	assert.Equal(t, []time.Duration{0, time.Second, 2 * time.Second, 0, time.Second}, waits)

	answers := []error{doNotRetry, nil}
	require.NoError(t, policy.Do(t.Context(), func(context.Context) (err error) { err, answers = answers[0], answers[1:]; return err }))
	assert.Equal(t, 5*time.Minute, waits[len(waits)-1])
}

func Example_policiesNested() {
	plain := retry.Policy{Clock: retrytest.NewClock()}
	throttled := plain
	throttled.Throttle = retry.NewThrottle(10, 0.1)

	for _, inner := range []retry.Policy{plain, throttled, throttled} {
		calls := 0
		err := plain.Do(context.Background(), func(ctx context.Context) error {
			return plain.Do(ctx, func(ctx context.Context) error {
				return inner.Do(ctx, policiesDown(&calls))
			})
		})
		fmt.Println(calls, errors.Is(err, io.EOF))
	}
	// Output:
	// 125 true
	// 13 true
	// 1 true
}

func TestPoliciesOuterLoopRepeatsAThrottledResponse(t *testing.T) {
	clock := retrytest.NewClock()
	server := &migratingServer{status: http.StatusServiceUnavailable}
	client := &http.Client{Transport: &retryhttp.Transport{
		Base:   server,
		Policy: retry.Policy{Clock: clock, Throttle: retry.NewThrottle(1, 0)},
	}}

	err := retry.Policy{Clock: clock}.Do(t.Context(), func(context.Context) error {
		resp, err := client.Get(migratingURL)
		require.NoError(t, err)
		defer resp.Body.Close()
		return retryhttp.CheckResponse(resp)
	})
	require.Error(t, err)
	assert.Equal(t, 1+5, server.requests)
}

func TestPoliciesBesideABreaker(t *testing.T) {
	policy := retry.Policy{Clock: retrytest.NewClock()}

	breaker := gobreaker.NewCircuitBreaker[int](gobreaker.Settings{
		// A bad request or a cancellation says nothing about the service's health.
		IsExcluded: func(err error) bool {
			return retry.Classify(err) == retry.ClassPermanent && !errors.Is(err, retry.ErrOutcomeUnknown)
		},
	})
	price := func(ctx context.Context, fetch func(context.Context) (int, error)) (int, error) {
		return retry.DoValue(ctx, policy, func(ctx context.Context) (int, error) {
			price, err := breaker.Execute(func() (int, error) { return fetch(ctx) })
			if errors.Is(err, gobreaker.ErrOpenState) || errors.Is(err, gobreaker.ErrTooManyRequests) {
				err = retry.Stop(err)
			}
			return price, err
		})
	}

	for range 10 {
		_, err := price(t.Context(), func(context.Context) (int, error) { return 0, retry.Permanent(io.EOF) })
		require.ErrorIs(t, err, io.EOF)
	}
	assert.Equal(t, gobreaker.StateClosed, breaker.State())

	calls := 0
	down := func(context.Context) (int, error) { calls++; return 0, io.EOF }
	_, err := price(t.Context(), down)
	require.ErrorIs(t, err, io.EOF)
	_, err = price(t.Context(), down)
	require.ErrorIs(t, err, gobreaker.ErrOpenState)
	assert.NotErrorIs(t, err, io.EOF)
	assert.Equal(t, 6, calls)

	var e *retry.Error
	require.ErrorAs(t, err, &e)
	assert.Equal(t, retry.ReasonPermanent, e.Reason)

	_, deadLettered := policy.Next(retry.Attempt{Number: 1, Err: err})
	assert.NoError(t, deadLettered)
	report := policiesBatch(t, policy, func(ctx context.Context) error { _, err := price(ctx, down); return err })
	assert.Len(t, report.Pending, 97, "an open breaker costs only the items that were tried")
}

// policiesBatch does the work once for each of 100 items.
func policiesBatch(t *testing.T, policy retry.Policy, work func(context.Context) error) retrybatch.Report[int] {
	report, _ := retrybatch.Job[struct{}, int]{
		Policy: policy,
		Open:   func(context.Context) (struct{}, error) { return struct{}{}, nil },
		Do:     func(ctx context.Context, _ struct{}, _ int) error { return work(ctx) },
	}.Run(t.Context(), make([]int, 100))
	return report
}

func TestPoliciesBesideARateLimiter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, calls := t.Context(), 0
		send := policiesDown(&calls)
		policy := retry.Policy{Backoff: retry.Fixed(0), Budget: 250 * time.Millisecond}

		limiter := rate.NewLimiter(10, 1) // shared by all calls
		err := policy.Do(ctx, func(ctx context.Context) error {
			if err := limiter.Wait(ctx); err != nil {
				return retry.Stop(err) // no slot before the deadline
			}
			return send(ctx)
		})

		var e *retry.Error
		require.ErrorAs(t, err, &e)
		assert.Equal(t, retry.ReasonPermanent, e.Reason)
		assert.Equal(t, 200*time.Millisecond, e.Elapsed)
		assert.Equal(t, 3, calls)
		assert.NotErrorIs(t, err, context.DeadlineExceeded)

		results := []error{err, err, err, err}
		report := policiesBatch(t, retry.Policy{}, func(context.Context) (err error) {
			if len(results) > 0 {
				err, results = results[0], results[1:]
			}
			return err
		})
		assert.Len(t, report.Done, 100, "a batch tries the item again")
	})
}

func TestPoliciesGracefulShutdown(t *testing.T) {
	policy := retry.Policy{Backoff: retry.Fixed(time.Hour)}

	stopping, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	policy.Shutdown = stopping.Done()

	// Calls run under a context of their own, which ends 20 s after the signal.
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	context.AfterFunc(stopping, func() { time.AfterFunc(20*time.Second, cancel) })

	err := policy.Do(ctx, func(ctx context.Context) error {
		stop() // as a signal would
		assert.NoError(t, ctx.Err())
		return io.EOF
	})
	var e *retry.Error
	require.ErrorAs(t, err, &e)
	assert.Equal(t, retry.ReasonShutdown, e.Reason)
}

func TestPoliciesReloadStartsFromTheOriginal(t *testing.T) {
	original := retry.Policy{Throttle: retry.NewThrottle(10, 0.1)}

	_, err := retry.Config{Budget: "1m"}.Apply(original)
	require.NoError(t, err)
	reloaded, err := retry.Config{MaxAttempts: new(2)}.Apply(original)
	require.NoError(t, err)

	assert.Zero(t, reloaded.Budget, "a deleted key is not in force")
	assert.Same(t, original.Throttle, reloaded.Throttle)
}
