package retry_test

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhedge"
	"github.com/retry/retry/retryhttp"
	"github.com/retry/retry/retrytest"
)

// The first slots of a Pacer that flood has just turned on. Its rate starts at 20 a second, and soars.
const firstGap = 50 * ms

var firstSlots = durations{firstGap, 98 * ms, 144 * ms, 190 * ms}

var errTooOften = responseError(http.StatusTooManyRequests)

func responseError(status int, headers ...string) error {
	resp := &http.Response{StatusCode: status, Header: http.Header{}, Body: http.NoBody}
	for i := 0; i < len(headers); i += 2 {
		resp.Header.Set(headers[i], headers[i+1])
	}
	return retryhttp.CheckResponse(resp)
}

// sdkError has the method by which the errors of AWS's SDK are known.
type sdkError string

func (e sdkError) Error() string     { return string(e) }
func (e sdkError) ErrorCode() string { return string(e) }

// failOnce makes n calls of one attempt each under p.
func failOnce(p retry.Policy, n int, err error) {
	p.MaxAttempts = 1
	for range n {
		_ = p.Do(context.Background(), func(context.Context) error { return err })
	}
}

// flood returns a Pacer that has just turned on, on clock.
func flood(clock retry.Clock) *retry.Pacer {
	pacer := retry.NewPacer()
	failOnce(retry.Policy{Pacer: pacer, Clock: clock}, 10, errTooOften)
	return pacer
}

// stalled returns a Pacer that has been told to wait an hour, for so long that its next slot is 10 s away.
func stalled(clock retry.Clock) *retry.Pacer {
	pacer := retry.NewPacer()
	stall(retry.Policy{Pacer: pacer, Clock: clock})
	return pacer
}

func stall(p retry.Policy) {
	failOnce(p, 10, retry.WithRetryAfter(errTooOften, hour))
	for p.Pacer.Rate() > 0.1 {
		failOnce(p, 1, retry.WithRetryAfter(errTooOften, minute))
	}
}

func TestZeroPacerIsInvalid(t *testing.T) {
	p := retry.Policy{Pacer: new(retry.Pacer), Throttle: retry.NewThrottle(1, 0)}
	assert.ErrorIs(t, p.Do(t.Context(), succeed), retry.ErrInvalidPolicy)
	assert.ErrorContains(t, p.Validate(), "NewPacer")
	assert.Zero(t, p.Pacer.Rate())
}

func TestWhatTurnsAPacerOn(t *testing.T) {
	overloaded := func(error) retry.Class { return retry.ClassOverloaded }
	throttled := &retry.Error{Reason: retry.ReasonThrottled, Err: errTooOften}
	for name, tt := range map[string]struct {
		err    error
		policy retry.Policy
		on     bool
	}{
		"a 429":                    {err: errTooOften, on: true},
		"a 429 with a long wait":   {err: responseError(429, "Retry-After", "300"), on: true},
		"a 403 with a wait":        {err: responseError(403, "Retry-After", "1"), on: true},
		"an SDK's throttling code": {err: fmt.Errorf("put: %w", sdkError("ThrottlingException")), on: true},
		"the caller's mark":        {err: retry.Mark(errFlaky, retry.ClassOverloaded), on: true},
		"the caller's classifier":  {err: errFlaky, policy: retry.Policy{Classify: overloaded}, on: true},
		"an inner loop's 429":      {err: &retry.Error{Reason: retry.ReasonAttempts, Err: errTooOften}, on: true},

		"a 503":                          {err: responseError(503)},
		"a 503 with a wait":              {err: responseError(503, "Retry-After", "1")},
		"a 503 that the caller marks":    {err: retry.Mark(responseError(503), retry.ClassOverloaded)},
		"a broken connection":            {err: io.EOF},
		"a 429 that is called transient": {err: retry.Transient(errTooOften)},
		"a 429 that is called permanent": {err: retry.Permanent(errTooOften)},
		"a 429 with do not retry":        {err: responseError(429, "X-Should-Retry", "false")},
		"a marked 500 with do not retry": {err: responseError(500, "X-Should-Retry", "false"), policy: retry.Policy{Classify: overloaded}},
		"an inner loop's Throttle":       {err: throttled, policy: retry.Unattended()},
	} {
		for _, clock := range []retry.Clock{nil, retrytest.NewClock()} { // the first attempt takes another path
			p := tt.policy
			p.Pacer, p.Clock = retry.NewPacer(), clock
			failOnce(p, 12, tt.err)
			assert.Equal(t, tt.on, p.Pacer.Rate() > 0, name)
		}
	}
}

func TestStrayRefusalsDelayNobody(t *testing.T) {
	for name, refuses := range map[string]func(key int, chance float64) bool{
		"1 % at random":  func(_ int, chance float64) bool { return chance < 0.01 },
		"10 % at random": func(_ int, chance float64) bool { return chance < 0.1 },
		"1 % of keys":    func(key int, _ float64) bool { return key%100 == 0 },
	} {
		run := func(pacer *retry.Pacer) (took time.Duration, lost int) {
			synctest.Test(t, func(t *testing.T) {
				start, random := time.Now(), seeded(1)
				p := retry.Policy{MaxAttempts: 20, Jitter: retry.NoJitter(), Pacer: pacer}
				for key := range 3000 {
					if p.Do(t.Context(), func(context.Context) error {
						if refuses(key, random.Float64()) {
							return errTooOften
						}
						return nil
					}) != nil {
						lost++
					}
					require.Zero(t, pacer.Rate(), name)
				}
				took = time.Since(start)
			})
			return took, lost
		}
		took, lost := run(nil)
		pacedTook, pacedLost := run(retry.NewPacer())
		assert.Equal(t, took, pacedTook, name)
		assert.Equal(t, lost, pacedLost, name)
	}
}

// Refusals come back long before successes, so at first they are all that the Pacer sees.
func TestStrayRefusalsAmongSlowCallsDelayNobody(t *testing.T) {
	for name, gap := range map[string]time.Duration{"steady arrivals": 5 * ms, "a fan-out": time.Microsecond} {
		for _, oneIn := range []int{10, 100} {
			synctest.Test(t, func(t *testing.T) {
				p := retry.Policy{Pacer: retry.NewPacer(), Jitter: retry.NoJitter()}
				var calls sync.WaitGroup
				var delayed atomic.Int64
				for i := range 2000 {
					calls.Go(func() {
						start, fn, want := time.Now(), taking(10*sec, nil), 10*sec
						if i%oneIn == 0 {
							fn, want = refusedThen(fn), want+10*ms+sec
						}
						assert.NoError(t, p.Do(t.Context(), fn))
						if time.Since(start) != want {
							delayed.Add(1)
						}
					})
					time.Sleep(gap)
				}
				calls.Wait()
				assert.Zero(t, delayed.Load(), "%s, one in %d refused", name, oneIn)
			})
		}
	}
}

// refusedThen is refused after 10 ms, and runs retried from then on.
func refusedThen(retried func(context.Context) error) func(context.Context) error {
	next := taking(10*ms, errTooOften)
	return func(ctx context.Context) error {
		fn := next
		next = retried
		return fn(ctx)
	}
}

// The first refusals to come back may be far apart, and not yet turn the Pacer on.
func TestFloodInAnyOrderEmptiesNoThrottle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := retry.Policy{Pacer: retry.NewPacer(), Throttle: retry.NewThrottle(10, 0.1)}
		var calls sync.WaitGroup
		for _, place := range seeded(1).Perm(200) {
			calls.Go(func() {
				slowly := taking(time.Duration(place)*ms, nil)
				fn := refusedThen(succeed)
				assert.NoError(t, p.Do(t.Context(), func(ctx context.Context) error { _ = slowly(ctx); return fn(ctx) }))
			})
			synctest.Wait()
		}
		time.Sleep(300 * ms)
		assert.NotZero(t, p.Pacer.Rate())
		calls.Wait()
	})
}

func TestRetryAfterOfADayFreezesNobodyElse(t *testing.T) {
	for name, build := range map[string]func(retry.Clock) *retry.Pacer{
		"off": func(retry.Clock) *retry.Pacer { return retry.NewPacer() }, "on": flood,
	} {
		clock := retrytest.NewClock()
		p := retry.Policy{Pacer: build(clock), Clock: clock}
		failOnce(p, 1, responseError(429, "Retry-After", "86400"))
		for range 10 {
			require.NoError(t, p.Do(t.Context(), succeed))
		}
		assert.Less(t, clock.Elapsed(), sec, name)
	}
}

func TestPacerTurnsOffWhenRefusalsHaveStopped(t *testing.T) {
	clock := retrytest.NewClock()
	pacer := flood(clock)
	assert.Equal(t, 20.0, pacer.Rate())
	require.NoError(t, clock.Sleep(t.Context(), 19*sec))
	assert.Greater(t, pacer.Rate(), 1e6)
	require.NoError(t, clock.Sleep(t.Context(), sec))
	assert.Zero(t, pacer.Rate(), "with no call to tell it the time")
}

func TestPacerThatIsOffCostsAFirstTryNoAllocation(t *testing.T) {
	p, ctx := retry.Policy{Pacer: retry.NewPacer()}, t.Context()
	failOnce(p, 5, errTooOften)
	assert.Zero(t, testing.AllocsPerRun(100, func() { _ = p.Do(ctx, succeed) }))
}

func TestNextIgnoresThePacer(t *testing.T) {
	clock := retrytest.NewClock()
	off, on := retry.NewPacer(), stalled(clock)
	before := clock.Elapsed()
	for _, pacer := range []*retry.Pacer{off, on} {
		for range 20 {
			wait, err := retry.Policy{Pacer: pacer, Clock: clock, Jitter: retry.NoJitter()}.Next(retry.Attempt{Number: 1, Err: errTooOften})
			require.NoError(t, err)
			require.Equal(t, sec, wait)
		}
	}
	assert.Zero(t, off.Rate())
	assert.Equal(t, before, clock.Elapsed())
}

func TestConfigKeepsThePacer(t *testing.T) {
	pacer, attempts := retry.NewPacer(), 2
	p, err := retry.Config{MaxAttempts: &attempts}.Apply(retry.Policy{Pacer: pacer})
	require.NoError(t, err)
	assert.Same(t, pacer, p.Pacer)
}

func TestWorkersWithAThrottleLoseNothingToARateLimit(t *testing.T) {
	for _, throttleWait := range []time.Duration{0, 30 * sec} {
		synctest.Test(t, func(t *testing.T) {
			const workers, callsEach, perSecond = 50, 100, 20
			p := retry.Policy{Pacer: retry.NewPacer(), Throttle: retry.NewThrottle(10, 0.1), ThrottleWait: throttleWait, Jitter: retry.NoJitter()}
			var mu sync.Mutex
			start, inSecond, refused := time.Now(), map[time.Duration]int{}, 0
			request := func(context.Context) error {
				defer time.Sleep(100 * ms)
				mu.Lock()
				defer mu.Unlock()
				second := time.Since(start) / sec
				if inSecond[second]++; inSecond[second] > perSecond {
					refused++
					return errTooOften
				}
				return nil
			}
			var running sync.WaitGroup
			for i := range workers {
				running.Go(func() {
					time.Sleep(time.Duration(i) * time.Microsecond)
					for range callsEach {
						assert.NoError(t, p.Do(t.Context(), request))
					}
				})
			}
			running.Wait()
			assert.InEpsilon(t, workers*callsEach/perSecond, time.Since(start).Seconds(), 0.05)
			assert.Less(t, refused, workers*callsEach/20)
		})
	}
}

// The Throttle's line moves only as its retries end, and the Pacer's queue is 20 s long.
func TestWorkersWithAThrottleLoseNothingToAnOutageUnderARateLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const workers, callsEach, perSecond = 200, 6, 10
		p := retry.Policy{Pacer: retry.NewPacer(), Throttle: retry.NewThrottle(10, 0.1), ThrottleWait: 30 * sec, Jitter: retry.NoJitter()}
		p.MaxAttempts = 8 // of 1,200 calls, one may meet the outage and four refusals
		var mu sync.Mutex
		start, inSecond := time.Now(), map[time.Duration]int{}
		request := func(context.Context) error {
			defer time.Sleep(100 * ms)
			mu.Lock()
			defer mu.Unlock()
			second := time.Since(start) / sec
			if second >= 40 && second < 55 {
				return errFlaky
			}
			if inSecond[second]++; inSecond[second] > perSecond {
				return errTooOften
			}
			return nil
		}
		var running sync.WaitGroup
		var lost atomic.Int64
		for i := range workers {
			running.Go(func() {
				time.Sleep(time.Duration(i) * time.Microsecond)
				for range callsEach {
					if p.Do(t.Context(), request) != nil {
						lost.Add(1)
					}
				}
			})
		}
		running.Wait()
		assert.Zero(t, lost.Load())
	})
}

func TestTenThousandWaitersLeaveNothingBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // which fails if a goroutine is left
		const waiters = 10_000
		p := retry.Policy{Pacer: flood(nil), MaxAttempts: 1}
		random := seeded(1)
		var ran, cancelled atomic.Int64
		var calls sync.WaitGroup
		for i := range waiters {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			p, after := p, time.Duration(1+random.IntN(5000))*ms
			switch i % 3 {
			case 0:
				time.AfterFunc(after, cancel)
			case 1:
				p.Budget = after
			}
			calls.Go(func() {
				if err := p.Do(ctx, func(context.Context) error { ran.Add(1); return nil }); err != nil {
					assert.Zero(t, i%3, "only a cancelled call fails")
					cancelled.Add(1)
				}
			})
		}
		calls.Wait()
		assert.EqualValues(t, waiters, ran.Load()+cancelled.Load())
		assert.NotZero(t, cancelled.Load())
		require.NotZero(t, p.Pacer.Rate())
		assert.Less(t, startCall(t.Context(), p).wait().ended, 10*ms, "no place was left in the queue")
	})
}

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
			if c.starts = append(c.starts, time.Since(began).Round(ms)); len(c.starts) <= len(errs) {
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
// and again with another call ahead of it. Its slot is then 10 s away or more.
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

func TestAttemptsGoSpacedAndInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := retry.Policy{Pacer: flood(nil)}
		ctx, cancel := context.WithCancel(t.Context())
		first, leaving, second, third := startCall(t.Context(), p), startCall(ctx, p), startCall(t.Context(), p), startCall(t.Context(), p)
		cancel()
		assert.Empty(t, leaving.wait().starts)
		for i, c := range []*pacedCall{first, second, third} {
			assert.Equal(t, firstSlots[i:i+1], c.wait().starts, "a call that leaves wastes no slot")
		}
	})
}

func TestRetryThatCameThroughAThrottlesLineGoesFirst(t *testing.T) {
	for throttleWait, second := range map[time.Duration]time.Duration{0: firstSlots[3], minute: firstSlots[1]} {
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
		p := retry.Policy{Pacer: flood(nil), Backoff: retry.Steps{ms, ms, sec}, Jitter: retry.NoJitter()}
		c := startCall(t.Context(), p, errFlaky, retry.ErrNotReady, errFlaky).wait()
		assert.Equal(t, durations{50 * ms, 98 * ms, 144 * ms, 1144 * ms}, c.starts)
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

func TestCallWaitsOnlyWhileItsAttemptCanStillFinish(t *testing.T) {
	for name, tt := range map[string]struct{ budget, deadline, latency, starts time.Duration }{
		"the slot fits its Budget":   {budget: 14 * sec, starts: 10 * sec},
		"it does not":                {budget: 13 * sec},
		"nor its deadline":           {budget: hour, deadline: 13 * sec},
		"it fits with slow attempts": {budget: 17 * sec, latency: sec, starts: 10 * sec},
		"they are too slow":          {budget: 16 * sec, latency: sec},
	} {
		synctest.Test(t, func(t *testing.T) {
			p := retry.Policy{Pacer: retry.NewPacer(), Budget: tt.budget}
			failOnce(retry.Policy{Pacer: p.Pacer}, 10, retry.WithRetryAfter(errTooOften, hour))
			require.NoError(t, retry.Policy{Pacer: p.Pacer, Budget: 2 * sec}.Do(t.Context(), taking(tt.latency, nil)))
			stallAgain(p.Pacer)
			ctx, cancel := context.WithTimeout(t.Context(), cmp.Or(tt.deadline, hour))
			defer cancel()
			assert.Equal(t, durations{tt.starts}, startCall(ctx, p).wait().starts, name)
		})
	}
}

// stallAgain stalls a Pacer that is on.
func stallAgain(pacer *retry.Pacer) {
	failOnce(retry.Policy{Pacer: pacer}, 4, retry.WithRetryAfter(errTooOften, hour)) // a check, and its proof
	stall(retry.Policy{Pacer: pacer})
}

func TestWaiterGoesAnywayWhenTheQueueSlowsDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := retry.Policy{Pacer: stalled(nil), MaxAttempts: 1}
		startCall(t.Context(), p, retry.WithRetryAfter(errTooOften, minute))
		p.Budget = 20 * sec
		assert.Equal(t, durations{16 * sec}, startCall(t.Context(), p).wait().starts)
	})
}

// lateClock oversleeps, as a process does that was suspended.
type lateClock struct{ *retrytest.Clock }

func (c lateClock) After(d time.Duration) <-chan time.Time { return c.Clock.After(d + hour) }

func TestBudgetThatRunsOutBeforeAnyAttemptHasACause(t *testing.T) {
	clock := retrytest.NewClock()
	e := gaveUp(t, retry.Policy{Pacer: stalled(clock), Clock: lateClock{clock}, Budget: minute}.Do(t.Context(), succeed), retry.ReasonBudget)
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
	for _, a := range seen {
		assert.Equal(t, retry.ClassOverloaded, a.Class, "it did not time out")
		assert.Equal(t, sec, a.Duration)
	}
	assert.Equal(t, 11*sec, seen[0].Elapsed)
	assert.Greater(t, seen[1].Elapsed, 12*sec)

	p = retry.Policy{Pacer: p.Pacer, Clock: clock, Budget: 30 * sec}
	e := gaveUp(t, p.Do(t.Context(), func(ctx context.Context) error { return clock.Sleep(ctx, hour) }), retry.ReasonBudget)
	assert.Equal(t, 30*sec, e.Elapsed)
}

func TestSuccessEndsALongGapAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := retry.Policy{Pacer: stalled(nil)}
		patient := startCall(t.Context(), p)
		time.Sleep(sec)
		p.Budget = 2 * sec
		assert.Equal(t, durations{0}, startCall(t.Context(), p).wait().starts)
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
			p := retry.Policy{Pacer: stalled(nil), Backoff: retry.Fixed(0), WarnAfter: 11 * sec}
			p.OnWarn = func(_ context.Context, a retry.Attempt) { warned = append(warned, a) }
			c := startCall(t.Context(), p, errTooOften)
			if ahead {
				startCall(t.Context(), retry.Policy{Pacer: p.Pacer})
			}
			require.NoError(t, c.wait().err)
			require.Len(t, warned, 1)
			assert.Equal(t, 11*sec, warned[0].Elapsed)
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
		p, alerted := retry.Policy{Pacer: stalled(nil), Backoff: retry.Fixed(0), WarnAfter: 11 * sec}, errOther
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
		require.NotZero(t, p.Pacer.Rate())
		p.Budget, p.WarnAfter = minute, 0
		assert.NoError(t, p.Do(t.Context(), succeed), "%s: behind a place that was left, this would hang", name)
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
					starts = append(starts, time.Since(began).Round(ms))
					mu.Unlock()
					time.Sleep(5 * ms)
					return 0, nil
				})
				return err
			}))
		}
		time.Sleep(sec)
		assert.Equal(t, durations{50 * ms, 51 * ms, 98 * ms, 99 * ms}, starts)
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
		hurried := startCall(t.Context(), retry.Policy{Pacer: pacer, Clock: clock, Budget: 3 * sec})
		assert.Zero(t, clock.Elapsed())

		require.NoError(t, clock.Sleep(t.Context(), sec))
		assert.NoError(t, hurried.wait().err, "but it hears of the clock's moves")
		cancel()
		assert.NoError(t, behind.wait().err)
		assert.Less(t, clock.Elapsed(), sec+firstGap)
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

// A first attempt that starts while the Pacer is off runs outside the loop.
func TestSuccessThatBeganBeforeThePacerTurnedOnIsCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := retry.Policy{Pacer: retry.NewPacer()}
		var slow sync.WaitGroup
		slow.Go(func() { assert.NoError(t, p.Do(t.Context(), taking(10*sec, nil))) })
		time.Sleep(10*sec - ms)
		failOnce(p, 10, errTooOften)
		slow.Wait()
		p.Budget = 20 * sec
		assert.Equal(t, durations{0}, startCall(t.Context(), p).wait().starts, "attempts this slow leave no time to wait")
	})
}

// account is a quota of so many requests in each window, which begin together with the test.
type account struct {
	quota  int
	window time.Duration
	tells  bool // a refusal has a Retry-After

	mu       sync.Mutex
	began    time.Time
	requests map[time.Duration]int
}

func (a *account) request(context.Context) error {
	defer time.Sleep(50 * ms)
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.requests == nil {
		a.began, a.requests = time.Now(), map[time.Duration]int{}
	}
	now := time.Since(a.began)
	switch a.requests[now/a.window]++; {
	case a.requests[now/a.window] <= a.quota:
		return nil
	case a.tells:
		return retry.WithRetryAfter(errTooOften, a.window-now%a.window)
	}
	return errTooOften
}

// workThrough has workers make so many calls between them.
func workThrough(t *testing.T, p retry.Policy, workers, calls int64, fn func(context.Context) error) (lost int64, took time.Duration) {
	synctest.Test(t, func(t *testing.T) {
		var next, failed atomic.Int64
		var running sync.WaitGroup
		began := time.Now()
		for i := range workers {
			running.Go(func() {
				for time.Sleep(time.Duration(i) * time.Microsecond); next.Add(1) <= calls; {
					if p.Do(t.Context(), fn) != nil {
						failed.Add(1)
					}
				}
			})
		}
		running.Wait()
		lost, took = failed.Load(), time.Since(began)
	})
	return lost, took
}

func TestFewWorkersUseEachMinutesQuota(t *testing.T) {
	a := &account{quota: 600, window: minute}
	lost, took := workThrough(t, retry.Policy{Pacer: retry.NewPacer(), MaxAttempts: 20}, 4, 3600, a.request)
	assert.Zero(t, lost)
	assert.Less(t, took, 6*minute)
}

func TestJobWaitsOutAnHourlyQuotaUnlessItsPolicySaysOtherwise(t *testing.T) {
	for _, workers := range []int64{1, 20} {
		run := func(p retry.Policy) (int64, time.Duration) {
			p.Pacer = retry.NewPacer()
			return workThrough(t, p, workers, 5000, (&account{quota: 1000, window: hour, tells: true}).request)
		}
		lost, took := run(retry.Policy{})
		assert.Zero(t, lost)
		assert.Less(t, took, 4*hour+2*minute)

		for _, p := range []retry.Policy{{MaxRetryAfter: minute}, {Budget: 2 * sec}} {
			lost, _ = run(p)
			assert.NotZero(t, lost)
		}
	}
}

func TestJobOnAnEmptyAccountFailsAboutAsSoonAsWithoutAPacer(t *testing.T) {
	for _, retryAfter := range []time.Duration{0, sec, 30 * sec, 2 * minute, hour, 24 * hour} {
		for _, workers := range []int64{1, 20} {
			refuse := taking(10*ms, retry.WithRetryAfter(errTooOften, retryAfter))
			_, plain := workThrough(t, retry.Policy{Jitter: retry.NoJitter()}, workers, 500, refuse)
			lost, paced := workThrough(t, retry.Policy{Jitter: retry.NoJitter(), Pacer: retry.NewPacer()}, workers, 500, refuse)
			assert.EqualValues(t, 500, lost)
			assert.LessOrEqual(t, paced, plain+max(3*minute, retryAfter+10*sec), "Retry-After %v, %d workers", retryAfter, workers)
		}
	}
}

func TestRequestPathOverItsLimitLosesAndSendsNoMoreThanWithoutAPacer(t *testing.T) {
	for name, tt := range map[string]struct {
		perSecond, takes time.Duration
		throttled        bool
	}{"slow calls": {70, 1200 * ms, false}, "a Throttle": {150, 50 * ms, true}} {
		run := func(pacer *retry.Pacer) (lost, sent float64) {
			synctest.Test(t, func(t *testing.T) {
				p, a := retry.Policy{Pacer: pacer, Budget: 2 * sec}, &account{quota: 5, window: 100 * ms}
				if tt.throttled {
					p.Throttle = retry.NewThrottle(10, 0.1)
				}
				var failed, requests atomic.Int64
				var calls sync.WaitGroup
				for i := range 30 * tt.perSecond {
					p.Rand = seeded(uint64(i)).Float64
					do := p.Do
					calls.Go(func() {
						if do(t.Context(), func(ctx context.Context) error {
							requests.Add(1)
							if err := a.request(ctx); err != nil {
								return err
							}
							select {
							case <-time.After(tt.takes):
							case <-ctx.Done():
							}
							return ctx.Err()
						}) != nil {
							failed.Add(1)
						}
					})
					time.Sleep(sec / tt.perSecond)
				}
				calls.Wait()
				lost, sent = float64(failed.Load()), float64(requests.Load())
			})
			return lost, sent
		}
		plainLost, plainSent := run(nil)
		lost, sent := run(retry.NewPacer())
		assert.LessOrEqual(t, lost, 1.1*plainLost, name)
		assert.LessOrEqual(t, sent, 1.1*plainSent, name)
	}
}

func TestSlowOnWarnHoldsUpNobodyAndKeepsItsPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := retry.Policy{Pacer: flood(nil), Backoff: retry.Fixed(0)}
		warning := p
		warning.WarnAfter, warning.OnWarn = 60*ms, func(context.Context, retry.Attempt) { time.Sleep(50 * ms) }
		warned := startCall(t.Context(), warning, errFlaky)
		time.Sleep(55 * ms)
		passes, stays := startCall(t.Context(), p), startCall(t.Context(), p)
		assert.Less(t, passes.wait().ended+55*ms, 110*ms, "it went during the hook")
		assert.Less(t, warned.wait().ended, stays.wait().ended+55*ms)
	})
}

// The surplus is refused while the calls that got the new quota are still running.
func TestQuotaThatIsSpentAtTheStartIsNoEmptyAccount(t *testing.T) {
	for _, tt := range []struct{ workers, quota, calls int64 }{{2000, 500, 2000}, {100, 60, 300}, {20, 10, 100}} {
		a := &account{quota: int(tt.quota), window: hour, tells: true}
		lost, _ := workThrough(t, retry.Policy{Pacer: retry.NewPacer(), MaxAttempts: 20}, tt.workers, tt.calls, func(ctx context.Context) error {
			err := a.request(ctx)
			if err == nil && time.Since(a.began) < hour {
				return retry.WithRetryAfter(errTooOften, hour-time.Since(a.began))
			} else if err == nil {
				time.Sleep(2 * sec)
			}
			return err
		})
		assert.Zero(t, lost, "%+v", tt)
	}
}

func TestNobodyQueuesForARetryAfterThatEndsItsCall(t *testing.T) {
	for window, p := range map[time.Duration]retry.Policy{24 * hour: {}, hour: {MaxRetryAfter: minute}, hour + 1: {Budget: 30 * sec}} {
		p.Pacer = retry.NewPacer()
		lost, took := workThrough(t, p, 20, 5000, (&account{quota: 1000, window: window, tells: true}).request)
		assert.EqualValues(t, 4000, lost)
		assert.Less(t, took, 3*minute)
	}
}

func TestStray502sDoNotHideAnEmptyAccount(t *testing.T) {
	for _, retryAfter := range []time.Duration{0, hour} {
		for _, oneIn := range []int64{10, 100} {
			run := func(pacer *retry.Pacer) time.Duration {
				var requests atomic.Int64
				_, took := workThrough(t, retry.Policy{Jitter: retry.NoJitter(), Pacer: pacer}, 20, 2000, func(context.Context) error {
					if time.Sleep(10 * ms); requests.Add(1)%oneIn == 0 {
						return responseError(http.StatusBadGateway)
					}
					return retry.WithRetryAfter(errTooOften, retryAfter)
				})
				return took
			}
			assert.Less(t, run(retry.NewPacer()), run(nil)+retryAfter+3*minute, "Retry-After %v, one in %d", retryAfter, oneIn)
		}
	}
}

func TestRateStaysFinite(t *testing.T) {
	clock := retrytest.NewClock()
	p := retry.Policy{Pacer: flood(clock), Clock: clock, MaxAttempts: 1}
	for range 5000 {
		failOnce(p, 9, nil)
		failOnce(p, 1, errTooOften)
	}
	assert.Less(t, p.Pacer.Rate(), math.MaxFloat64)
}
