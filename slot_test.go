package retry_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhedge"
	"github.com/retry/retry/retrytest"
)

// pacedCall is a call on a goroutine of its own, under synctest.
type pacedCall struct {
	done   chan struct{}
	err    error
	starts durations // since the call began, like ended
	ended  time.Duration
}

// startCall returns once the call is waiting. Its attempts return errs in turn, and then nil.
func startCall(ctx context.Context, p retry.Policy, errs ...error) *pacedCall {
	c, began := &pacedCall{done: make(chan struct{})}, time.Now()
	go func() {
		defer close(c.done)
		c.err = p.Do(ctx, func(context.Context) error {
			if c.starts = append(c.starts, time.Since(began)); len(c.starts) <= len(errs) {
				return errs[len(c.starts)-1]
			}
			return nil
		})
		c.ended = time.Since(began)
	}()
	synctest.Wait()
	return c
}

func (c *pacedCall) wait() *pacedCall { <-c.done; return c }

// atHeadAndBehind runs a test whose call is the first to wait for a stalled Pacer,
// and again with another call ahead of it. Its slot is then 10 s or 20 s away.
func atHeadAndBehind(t *testing.T, test func(*testing.T, retry.Policy)) {
	for name, ahead := range map[string]bool{"at the head": false, "behind": true} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := retry.Policy{Pacer: stalled(nil), Backoff: retry.Fixed(0)}
				if ahead {
					startCall(t.Context(), retry.Policy{Pacer: p.Pacer, MaxAttempts: 1}, errTooOften)
				}
				test(t, p)
			})
		})
	}
}

func TestAttemptsGoEvenlySpacedAndInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := retry.Policy{Pacer: flood(nil)}
		ctx, cancel := context.WithCancel(t.Context())
		first, leaving, second, third := startCall(t.Context(), p), startCall(ctx, p), startCall(t.Context(), p), startCall(t.Context(), p)
		cancel()
		assert.Empty(t, leaving.wait().starts)
		for i, c := range []*pacedCall{first, second, third} {
			assert.Equal(t, durations{time.Duration(i+1) * firstGap}, c.wait().starts, "a call that leaves wastes no slot")
		}
	})
}

func TestRetryThatCameThroughAThrottlesLineGoesFirst(t *testing.T) {
	for throttleWait, second := range map[time.Duration]time.Duration{0: 4 * firstGap, minute: 2 * firstGap} {
		synctest.Test(t, func(t *testing.T) {
			p := retry.Policy{Pacer: flood(nil), Backoff: retry.Fixed(0), Throttle: retry.NewThrottle(1, 0), ThrottleWait: throttleWait}
			retried, _, last := startCall(t.Context(), p, errFlaky), startCall(t.Context(), p), startCall(t.Context(), p)
			assert.Equal(t, durations{firstGap, second}, retried.wait().starts)
			assert.NoError(t, last.wait().err)
		})
	}
}

func TestRetriesAndPollsArePacedAfterTheirBackoff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := retry.Policy{Pacer: flood(nil), Backoff: retry.Steps{ms, ms, 100 * ms}, Jitter: retry.NoJitter()}
		c := startCall(t.Context(), p, errFlaky, retry.ErrNotReady, errFlaky).wait()
		assert.Equal(t, durations{20 * ms, 40 * ms, 60 * ms, 160 * ms}, c.starts)
	})
}

func TestCancelledWaiterLeavesAtOnceAndSaysWhy(t *testing.T) {
	atHeadAndBehind(t, func(t *testing.T, p retry.Policy) {
		ctx, cancel := context.WithCancelCause(t.Context())
		time.AfterFunc(sec, func() { cancel(errOther) })
		c := startCall(ctx, p).wait()
		e := gaveUp(t, c.err, retry.ReasonCanceled)
		assert.Equal(t, sec, c.ended)
		assert.Zero(t, e.Attempts)
		assert.Equal(t, errOther, e.Err)
		assert.NotErrorIs(t, e, context.DeadlineExceeded)
	})
}

func TestCallGoesAnywayAfterHalfOfItsTime(t *testing.T) {
	t.Run("Budget", func(t *testing.T) {
		atHeadAndBehind(t, func(t *testing.T, p retry.Policy) {
			p.Budget = 8 * sec
			c := startCall(t.Context(), p, errTooOften, errTooOften).wait()
			assert.NoError(t, c.err)
			assert.Equal(t, durations{4 * sec, 6 * sec, 7 * sec}, c.starts)
		})
	})
	t.Run("deadline", func(t *testing.T) {
		atHeadAndBehind(t, func(t *testing.T, p retry.Policy) {
			ctx, cancel := context.WithTimeout(t.Context(), 2*sec)
			defer cancel()
			p.Budget = hour
			assert.Equal(t, durations{sec}, startCall(ctx, p).wait().starts)
		})
	})
}

// lateClock oversleeps, as a process does that was suspended.
type lateClock struct{ *retrytest.Clock }

func (c lateClock) After(d time.Duration) <-chan time.Time { return c.Clock.After(d + hour) }

func TestBudgetThatRunsOutBeforeAnyAttemptHasACause(t *testing.T) {
	clock := retrytest.NewClock()
	e := gaveUp(t, retry.Policy{Pacer: flood(clock), Clock: lateClock{clock}, Budget: minute}.Do(t.Context(), succeed), retry.ReasonBudget)
	assert.Zero(t, e.Attempts)
	assert.Equal(t, context.DeadlineExceeded, e.Err)
}

func TestWaitCountsAgainstBudgetButIsNoPartOfTheAttempt(t *testing.T) {
	clock := retrytest.NewClock()
	var seen []retry.Attempt
	p := retry.Policy{
		Pacer: stalled(clock), Clock: clock, MaxAttempts: 2, Backoff: retry.Fixed(0), AttemptTimeout: 3 * sec, ResetAfter: 2 * sec,
		AfterAttempt: func(_ context.Context, a retry.Attempt) { seen = append(seen, a) },
	}
	gaveUp(t, p.Do(t.Context(), func(ctx context.Context) error {
		assert.NoError(t, clock.Sleep(ctx, sec))
		return errTooOften
	}), retry.ReasonAttempts)
	require.Len(t, seen, 2)
	for i, a := range seen {
		assert.Equal(t, retry.ClassOverloaded, a.Class, "it did not time out")
		assert.Equal(t, sec, a.Duration)
		assert.Equal(t, time.Duration(i+1)*10*sec+sec, a.Elapsed)
	}

	p = retry.Policy{Pacer: p.Pacer, Clock: clock, Budget: 30 * sec}
	e := gaveUp(t, p.Do(t.Context(), func(ctx context.Context) error { return clock.Sleep(ctx, hour) }), retry.ReasonBudget)
	assert.Equal(t, 30*sec, e.Elapsed)
}

func TestSuccessEndsALongGapAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := retry.Policy{Pacer: stalled(nil)}
		patient := startCall(t.Context(), p)
		p.Budget = 2 * sec
		assert.Equal(t, durations{sec}, startCall(t.Context(), p).wait().starts)
		assert.Equal(t, durations{sec}, patient.wait().starts)
	})
}

func TestShutdownLetsAWaitingFirstAttemptGo(t *testing.T) {
	atHeadAndBehind(t, func(t *testing.T, p retry.Policy) {
		shutdown := make(chan struct{})
		time.AfterFunc(sec, func() { close(shutdown) })
		p.Shutdown = shutdown
		c := startCall(t.Context(), p, errTooOften).wait()
		assert.Equal(t, durations{sec}, c.starts)
		gaveUp(t, c.err, retry.ReasonShutdown)
		assert.Equal(t, durations{0}, startCall(t.Context(), p).wait().starts, "and a later one does not wait")
	})
}

func TestRetryThatEndsInTheWaitGivesBackItsToken(t *testing.T) {
	for _, throttleWait := range []time.Duration{0, minute} {
		for _, reason := range []retry.Reason{retry.ReasonShutdown, retry.ReasonCanceled} {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				shutdown := make(chan struct{})
				p := retry.Policy{Pacer: flood(nil), Throttle: retry.NewThrottle(3, 0), ThrottleWait: throttleWait, Backoff: retry.Fixed(0), Shutdown: shutdown}
				c := startCall(ctx, p, errFlaky)
				time.Sleep(firstGap + ms)
				assert.Equal(t, 2.0, p.Throttle.Tokens())
				if reason == retry.ReasonShutdown {
					close(shutdown)
				} else {
					cancel()
				}
				e := gaveUp(t, c.wait().err, reason)
				assert.Equal(t, errFlaky, e.Err)
				assert.Equal(t, firstGap+ms, c.ended)
				assert.Equal(t, 3.0, p.Throttle.Tokens())
			})
		}
	}
}

func TestOnlyTheRetryOfARefusalNeedsNoTokenAndOnlyWhileThePacerIsOn(t *testing.T) {
	for name, tt := range map[string]struct {
		on     bool
		err    error
		tokens float64
	}{
		"on":              {true, errTooOften, 10},
		"off":             {false, errTooOften, 6},
		"another failure": {true, responseError(503), 6},
	} {
		for _, throttleWait := range []time.Duration{0, minute} {
			clock := retrytest.NewClock()
			p := retry.Policy{Pacer: retry.NewPacer(), Clock: clock, Throttle: retry.NewThrottle(10, 0), ThrottleWait: throttleWait}
			if tt.on {
				p.Pacer = flood(clock)
			}
			gaveUp(t, p.Do(t.Context(), func(context.Context) error { return tt.err }), retry.ReasonAttempts)
			assert.Equal(t, tt.tokens, p.Throttle.Tokens(), name)
		}
	}
}

// A waiter leaves the Throttle's line early by twice the time that retries take.
func TestWaitIsNoPartOfTheTimeThatAThrottleKeepsForARetry(t *testing.T) {
	clock := retrytest.NewClock()
	p := retry.Policy{Pacer: flood(clock), Clock: clock, Throttle: retry.NewThrottle(1, 0), ThrottleWait: minute, Backoff: retry.Fixed(0)}
	for range 10 {
		require.NoError(t, p.Do(t.Context(), failThen(succeed)))
	}
	p.Pacer, p.MaxAttempts = nil, 2
	gaveUp(t, p.Do(t.Context(), fail), retry.ReasonAttempts) // spends the token
	p.Budget = 500 * ms
	assert.Equal(t, p.Budget, gaveUp(t, p.Do(t.Context(), fail), retry.ReasonThrottled).Elapsed)
}

func TestWarningComesOnTimeWhileARetryWaits(t *testing.T) {
	for _, ahead := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			var warned []retry.Attempt
			p := retry.Policy{Pacer: stalled(nil), Backoff: retry.Fixed(0), WarnAfter: 13 * sec}
			p.OnWarn = func(_ context.Context, a retry.Attempt) { warned = append(warned, a) }
			c := startCall(t.Context(), p, errTooOften)
			if ahead {
				startCall(t.Context(), retry.Policy{Pacer: p.Pacer})
			}
			require.NoError(t, c.wait().err)
			require.Len(t, warned, 1)
			assert.Equal(t, 13*sec, warned[0].Elapsed)
			assert.Equal(t, errTooOften, warned[0].Err)
		})
	}
}

func TestNoWarningComesBeforeAFailure(t *testing.T) {
	atHeadAndBehind(t, func(t *testing.T, p retry.Policy) {
		p.WarnAfter, p.OnWarn = sec, func(context.Context, retry.Attempt) { t.Error("warned") }
		assert.NoError(t, startCall(t.Context(), p).wait().err)
	})
}

func TestOnWarnMayCallThroughTheSamePacer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, alerted := retry.Policy{Pacer: stalled(nil), Backoff: retry.Fixed(0), WarnAfter: 13 * sec}, errOther
		p.OnWarn = func(ctx context.Context, _ retry.Attempt) { alerted = retry.Policy{Pacer: p.Pacer}.Do(ctx, succeed) }
		assert.NoError(t, startCall(t.Context(), p, errTooOften).wait().err)
		assert.NoError(t, alerted)
	})
}

func TestPanicLeavesNeitherAPlaceInTheQueueNorATokenBehind(t *testing.T) {
	for name, onRetry := range map[string]func(context.Context) error{
		"in OnWarn": succeed, "in the attempt": func(context.Context) error { panic("attempt") },
	} {
		clock := retrytest.NewClock()
		p := retry.Policy{Pacer: flood(clock), Clock: clock, Backoff: retry.Fixed(0), Throttle: retry.NewThrottle(2, 0), ThrottleWait: sec}
		tokens := 1.0
		if name == "in OnWarn" {
			tokens, p.WarnAfter, p.OnWarn = 2, firstGap+ms, func(context.Context, retry.Attempt) { panic("hook") }
		}
		assert.Panics(t, func() { _ = p.Do(t.Context(), failThen(onRetry)) }, name)
		assert.Equal(t, tokens, p.Throttle.Tokens(), name)
		require.NoError(t, clock.Sleep(t.Context(), minute))
		assert.Zero(t, p.Pacer.Rate(), "%s: it stays on while anybody is in its queue", name)
	}
}

func TestHedgeNeitherWaitsForASlotNorTakesOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, hedger, began := retry.Policy{Pacer: flood(nil)}, &retryhedge.Hedger{After: ms, Extra: 1}, time.Now()
		var mu sync.Mutex
		var starts durations
		for range 2 {
			require.NoError(t, p.Do(t.Context(), func(ctx context.Context) error {
				_, err := retryhedge.Do(ctx, hedger, func(context.Context) (int, error) {
					mu.Lock()
					starts = append(starts, time.Since(began))
					mu.Unlock()
					time.Sleep(5 * ms)
					return 0, nil
				})
				return err
			}))
		}
		time.Sleep(sec)
		assert.Equal(t, durations{20 * ms, 21 * ms, 40 * ms, 41 * ms}, starts)
	})
}

func TestWaiterBehindOthersDoesNotMoveATestClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		clock, frozen := retrytest.NewClock(), clock.NewMock()
		frozen.Set(clock.Now())
		pacer := flood(clock)
		ctx, cancel := context.WithCancel(t.Context())
		startCall(ctx, retry.Policy{Pacer: pacer, Clock: frozen})
		behind := startCall(t.Context(), retry.Policy{Pacer: pacer, Clock: clock, Budget: hour})
		hurried := startCall(t.Context(), retry.Policy{Pacer: pacer, Clock: clock, Budget: 10 * ms})
		assert.Zero(t, clock.Elapsed())

		require.NoError(t, clock.Sleep(t.Context(), 5*ms))
		assert.NoError(t, hurried.wait().err, "but it hears of the clock's moves")
		cancel()
		assert.NoError(t, behind.wait().err)
		assert.Equal(t, firstGap, clock.Elapsed())
	})
}

func TestCallsOnTestClocksTakeNoRealTime(t *testing.T) {
	shared := retrytest.NewClock()
	for name, clockFor := range map[string]func() retry.Clock{
		"one for all": func() retry.Clock { return shared },
		"one each":    func() retry.Clock { return retrytest.NewClock() },
	} {
		synctest.Test(t, func(t *testing.T) {
			pacer, began := stalled(shared), time.Now()
			var calls sync.WaitGroup
			for range 200 {
				calls.Go(func() {
					assert.NoError(t, retry.Policy{Pacer: pacer, Clock: clockFor()}.Do(t.Context(), failThen(succeed)), name)
				})
			}
			calls.Wait()
			assert.Zero(t, time.Since(began), name)
		})
	}
}
