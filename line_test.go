package retry_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retrytest"
)

// emptyThrottle returns a Throttle whose tokens are all spent.
func emptyThrottle(burst int, ratio float64) *retry.Throttle {
	throttle := retry.NewThrottle(burst, ratio)
	playErrors(retry.Policy{MaxAttempts: burst + 1, Throttle: throttle}, errFlaky)
	return throttle
}

// waiting is a policy whose retries go straight to the line.
func waiting(throttle *retry.Throttle, wait time.Duration) retry.Policy {
	return retry.Policy{MaxAttempts: 2, Backoff: retry.Fixed(0), Throttle: throttle, ThrottleWait: wait}
}

// failThen returns an operation that fails once, and then runs retried.
func failThen(retried func(context.Context) error) func(context.Context) error {
	failed := false
	return func(ctx context.Context) error {
		if !failed {
			failed = true
			return errFlaky
		}
		return retried(ctx)
	}
}

func TestOneCallAloneGetsItsAttemptsAsProbes(t *testing.T) {
	p := retry.Policy{Throttle: emptyThrottle(10, 0.1), ThrottleWait: 30 * sec}
	tr := playErrors(p, errFlaky)
	gaveUp(t, tr.err, retry.ReasonAttempts)
	assert.Equal(t, durations{0, 2 * sec, 5 * sec, 10 * sec, 19 * sec}, tr.starts)
	assert.Zero(t, p.Throttle.Tokens())

	require.NoError(t, playErrors(p, errFlaky, nil).err)
	assert.InDelta(t, 1.1, p.Throttle.Tokens(), 1e-6, "a probe that works earns a token, so retries are possible again")
}

func TestWhatARetryGivesBack(t *testing.T) {
	for name, tt := range map[string]struct {
		errs   []error
		tokens float64
	}{
		"a success, its own token": {[]error{errFlaky, errFlaky, errFlaky, nil}, 8.1},
		"a poll, its own token":    {[]error{errFlaky, errFlaky, errPending, errPending, retry.Permanent(errFlaky)}, 9},
		"a failure, nothing":       {[]error{errFlaky}, 6},
	} {
		p := retry.Policy{Throttle: retry.NewThrottle(10, 0.1), ThrottleWait: sec}
		playErrors(p, tt.errs...)
		assert.InDelta(t, tt.tokens, p.Throttle.Tokens(), 1e-6, name)
	}
}

func TestNewEpisodeGivesNoTokenBackTwice(t *testing.T) {
	for _, errs := range [][]error{{errFlaky, errPending, retry.Progress(errPending)}, {errFlaky, retry.Progress(errPending)}} {
		p := retry.Policy{Throttle: retry.NewThrottle(10, 0), ThrottleWait: sec}
		playErrors(p, errFlaky)
		playErrors(p, append(errs, nil)...)
		assert.Equal(t, 6.0, p.Throttle.Tokens())
	}
}

func TestWhatEndsAWaitInLine(t *testing.T) {
	for name, tt := range map[string]struct {
		wait, budget, deadline, cancel time.Duration
		reason                         retry.Reason
	}{
		"ThrottleWait": {300 * ms, hour, hour, hour, retry.ReasonThrottled},
		"the budget":   {hour, 300 * ms, hour, hour, retry.ReasonThrottled},
		"the deadline": {hour, hour, 300 * ms, hour, retry.ReasonThrottled},
		"cancellation": {hour, hour, hour, 300 * ms, retry.ReasonCanceled},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), tt.deadline)
			defer cancel()
			defer time.AfterFunc(tt.cancel, cancel).Stop()
			p := waiting(emptyThrottle(1, 0), tt.wait)
			p.Budget = tt.budget
			e := gaveUp(t, p.Do(ctx, fail), tt.reason)
			assert.Equal(t, 300*ms, e.Elapsed, name)
			assert.Equal(t, errFlaky, e.Err, name)
			assert.Equal(t, name == "the deadline", errors.Is(e, context.DeadlineExceeded), name)
			assert.Zero(t, p.Throttle.Waiting(), name)
		})
	}
}

func TestLineIsFirstComeFirstServed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := waiting(emptyThrottle(1, 1), hour)
		served := make(chan int)
		for i := range 5 {
			go func() { _ = p.Do(t.Context(), failThen(func(context.Context) error { served <- i; return errFlaky })) }()
			synctest.Wait()
		}
		gaveUp(t, waiting(p.Throttle, 0).Do(t.Context(), fail), retry.ReasonThrottled)
		for i := range 5 {
			assert.Equal(t, 5-i, p.Throttle.Waiting())
			require.NoError(t, p.Do(t.Context(), succeed), "a first attempt is not held back")
			assert.Equal(t, i, <-served)
		}
	})
}

func TestLineProbesOnceASecondHoweverOftenItsHeadChanges(t *testing.T) {
	for _, callers := range []int{1, 256} {
		synctest.Test(t, func(t *testing.T) {
			p := waiting(emptyThrottle(10, 0.1), 300*ms)
			var probes atomic.Int64
			var loops sync.WaitGroup
			for range callers {
				loops.Go(func() {
					for range 35 {
						_ = p.Do(t.Context(), failThen(func(context.Context) error { probes.Add(1); return errFlaky }))
					}
				})
			}
			began := time.Now()
			loops.Wait()
			assert.EqualValues(t, time.Since(began)/sec, probes.Load())
			assert.GreaterOrEqual(t, time.Since(began), 8*sec, "an empty Throttle does not speed up a caller's loop")
		})
	}
}

func TestLineDrainsAboutBurstAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := waiting(emptyThrottle(10, 0.1), hour)
		var mu sync.Mutex
		var running, most int
		count := func(n int) {
			mu.Lock()
			defer mu.Unlock()
			running += n
			most = max(most, running)
		}
		var calls sync.WaitGroup
		for range 2000 {
			calls.Go(func() {
				assert.NoError(t, p.Do(t.Context(), failThen(func(context.Context) error {
					count(1)
					defer count(-1)
					time.Sleep(10 * ms)
					return nil
				})))
			})
		}
		calls.Wait()
		assert.InDelta(t, 11, most, 1)
	})
}

func TestWarningComesOnTimeInLine(t *testing.T) {
	p := waiting(emptyThrottle(1, 0), hour)
	var at durations
	p.WarnAfter, p.OnWarn = 400*ms, func(_ context.Context, a retry.Attempt) { at = append(at, a.Elapsed) }
	assert.Equal(t, durations{0, sec}, playErrors(p, errFlaky).starts)
	assert.Equal(t, durations{400 * ms}, at)
}

func TestPanicLeavesTheLineInOrder(t *testing.T) {
	p := waiting(emptyThrottle(1, 0), hour)
	p.Clock = retrytest.NewClock()
	assert.Panics(t, func() { _ = p.Do(t.Context(), failThen(func(context.Context) error { panic("in the retry") })) })
	p.WarnAfter, p.OnWarn = ms, func(context.Context, retry.Attempt) { panic("in line") }
	assert.Panics(t, func() { _ = p.Do(t.Context(), fail) })
	assert.Zero(t, p.Throttle.Waiting())

	p.WarnAfter = 0
	require.NoError(t, p.Do(t.Context(), failThen(succeed)))
	assert.Equal(t, 1.0, p.Throttle.Tokens(), "no retry still counts as running")
}

func TestWaiterThatLeavesTakesNoToken(t *testing.T) {
	const waiters, tokens = 30, 10
	for range 100 {
		synctest.Test(t, func(t *testing.T) {
			// At the same instant some are cancelled, some run out of time, and tokens come.
			p := waiting(emptyThrottle(tokens, 1), 500*ms)
			var retries atomic.Int64
			var calls sync.WaitGroup
			for i := range waiters {
				ctx, cancel := context.WithTimeout(t.Context(), durations{500 * ms, hour, hour}[i%3])
				defer cancel()
				if i%3 == 1 {
					time.AfterFunc(500*ms, cancel)
				}
				calls.Go(func() { _ = p.Do(ctx, failThen(func(context.Context) error { retries.Add(1); return errFlaky })) })
			}
			for range tokens {
				calls.Go(func() {
					time.Sleep(500 * ms)
					assert.NoError(t, p.Do(t.Context(), succeed))
				})
			}
			calls.Wait()
			require.EqualValues(t, tokens, p.Throttle.Tokens()+float64(retries.Load()))
			require.Zero(t, p.Throttle.Waiting())
		})
	}
}

// countingClock is the system's, and counts the waits that begin on it.
type countingClock struct {
	clock.Clock
	waits atomic.Int64
}

func (c *countingClock) After(d time.Duration) <-chan time.Time {
	c.waits.Add(1)
	return time.After(d)
}

func TestTokenDoesNotWakeTheWholeLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, counting := waiting(emptyThrottle(1, 1), hour), &countingClock{Clock: clock.New()}
		p.Clock = counting
		for range 100 {
			go func() { _ = p.Do(t.Context(), fail) }()
		}
		synctest.Wait()
		counting.waits.Store(0)
		require.NoError(t, p.Do(t.Context(), succeed))
		synctest.Wait()
		assert.Equal(t, 99, p.Throttle.Waiting())
		assert.EqualValues(t, 1, counting.waits.Load(), "only the new head sets its timer again")
	})
}
