package retry_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
	"github.com/retry/retry/retrytest"
)

// firstGap is between the slots of a Pacer that flood has just turned on.
const firstGap = 20 * ms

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

// stalled returns a Pacer that has been refused for so long that its next slot is 10 s away.
func stalled(clock retry.Clock) *retry.Pacer {
	pacer := flood(clock)
	failOnce(retry.Policy{Pacer: pacer, Clock: clock}, 50, errTooOften)
	return pacer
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

func TestPacerTurnsOffWhenNobodyHasWaitedForAMinute(t *testing.T) {
	clock := retrytest.NewClock()
	pacer := flood(clock)
	assert.Equal(t, 50.0, pacer.Rate())
	require.NoError(t, clock.Sleep(t.Context(), 59*sec))
	assert.Equal(t, 50.0, pacer.Rate())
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

		time.Sleep(minute)
		assert.Zero(t, p.Pacer.Rate(), "it stays on while anybody is in its queue")
	})
}
