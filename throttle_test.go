package retry_test

import (
	"context"
	"crypto/x509"
	"database/sql"
	"errors"
	"io"
	"math"
	"net"
	"net/url"
	"runtime"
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

func TestThrottleHoldsBackRetriesOnly(t *testing.T) {
	p := retry.Policy{Throttle: retry.NewThrottle(3, 0.1)}
	assert.Equal(t, 4, gaveUp(t, playErrors(p, errFlaky).err, retry.ReasonThrottled).Attempts)
	assert.Equal(t, 1, gaveUp(t, playErrors(p, errFlaky).err, retry.ReasonThrottled).Attempts)
	assert.NoError(t, playErrors(p, nil).err)
}

func TestSuccessesEarnWholeTokens(t *testing.T) {
	for _, n := range []int{1, 3, 7, 10, 17, 100} {
		p := retry.Policy{Throttle: retry.NewThrottle(1, 1/float64(n))}
		playErrors(p, errFlaky)
		for range n {
			require.Less(t, p.Throttle.Tokens(), 1.0)
			require.NoError(t, p.Do(t.Context(), succeed))
		}
		assert.Equal(t, 1.0, p.Throttle.Tokens(), "after %d successes", n)
		require.NoError(t, p.Do(t.Context(), succeed))
		assert.Equal(t, 1.0, p.Throttle.Tokens(), "never above burst")
	}
}

func TestHugeThrottleDoesNotOverflow(t *testing.T) {
	p := retry.Policy{Throttle: retry.NewThrottle(math.MaxInt, math.MaxFloat64)}
	require.NoError(t, playErrors(p, errFlaky, nil).err)
	assert.Greater(t, p.Throttle.Tokens(), 1e9)
}

func TestThrottleSparesAHealthyLoop(t *testing.T) {
	year := make([]step, 366)
	for day := range 365 {
		year[day] = step{24 * hour, io.EOF}
	}
	assert.NoError(t, play(retry.Policy{ResetAfter: minute, Throttle: retry.NewThrottle(10, 0.1)}, year...).err)
}

func TestThrottleGivesEachTokenOnce(t *testing.T) {
	p := retry.Policy{Backoff: retry.Fixed(0), Throttle: retry.NewThrottle(50, 0.1)}
	var calls atomic.Int64
	var wg sync.WaitGroup
	for range 100 {
		wg.Go(func() { _ = p.Do(t.Context(), func(context.Context) error { calls.Add(1); return errFlaky }) })
	}
	wg.Wait()
	assert.EqualValues(t, 150, calls.Load())
}

// taking returns an operation that ends with err after d, unless its context ends first.
func taking(d time.Duration, err error) func(context.Context) error {
	return func(ctx context.Context) error {
		select {
		case <-time.After(d):
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// assertNothingRuns shows that a Throttle of burst 1 counts no retry as running, or
// a backlog would need more than one probe to drain.
func assertNothingRuns(t *testing.T, throttle *retry.Throttle) {
	var calls sync.WaitGroup
	for range 10 {
		calls.Go(func() { assert.NoError(t, waiting(throttle, 1500*ms).Do(t.Context(), failThen(taking(ms, nil)))) })
	}
	calls.Wait()
}

type sqlStateError string

func (e sqlStateError) Error() string    { return "SQLSTATE " + string(e) }
func (e sqlStateError) SQLState() string { return string(e) }

func TestFinalResponseCountsAsASuccess(t *testing.T) {
	const earns, passesOn, spends = "earns", "passes its token on", "spends its token"
	for name, tt := range map[string]struct {
		err  error
		want string
	}{
		"not found":                  {sql.ErrNoRows, earns},
		"not found, marked":          {retry.Permanent(sql.ErrNoRows), earns},
		"not found, stopped":         {retry.Stop(sql.ErrNoRows), earns},
		"not found, from a loop":     {&retry.Error{Reason: retry.ReasonPermanent, Err: sql.ErrNoRows}, earns},
		"marked by the caller":       {retry.Permanent(errFlaky), passesOn},
		"classified by the caller":   {errOther, passesOn},
		"not found, but retried":     {retry.Transient(sql.ErrNoRows), spends},
		"retryable, but marked":      {retry.Permanent(io.ErrUnexpectedEOF), spends},
		"retryable, but stopped":     {retry.Stop(retry.Transient(errFlaky)), spends},
		"a failed dial":              {&net.OpError{Op: "dial", Err: &net.AddrError{Err: "no port"}}, spends},
		"a timeout":                  {errors.Join(sql.ErrNoRows, context.DeadlineExceeded), spends},
		"a certificate":              {x509.UnknownAuthorityError{}, spends},
		"a request that is not sent": {&url.Error{Op: "Get", Err: errors.New(`unsupported protocol scheme "x"`)}, spends},
		"an unknown outcome":         {errors.Join(sql.ErrNoRows, retry.ErrOutcomeUnknown), spends},
		"a commit in doubt":          {sqlStateError("40003"), spends},
		"a constraint":               {sqlStateError("23505"), earns},
		"a throttled loop":           {&retry.Error{Reason: retry.ReasonThrottled, Err: errFlaky}, spends},
		"a loop that was shut down":  {&retry.Error{Reason: retry.ReasonShutdown, Err: sql.ErrNoRows}, spends},
		"a cancellation":             {context.Canceled, spends},
	} {
		t.Run(name, func(t *testing.T) {
			tokensAfter := func(wait time.Duration, errs ...error) float64 {
				p := retry.Policy{MaxAttempts: len(errs), Throttle: retry.NewThrottle(10, 0.25), Classify: retry.Match(retry.ClassPermanent, errOther)}
				playErrors(retry.Policy{Throttle: p.Throttle}, errFlaky) // leaves 6
				p.ThrottleWait = wait
				require.Error(t, playErrors(p, errs...).err)
				return p.Throttle.Tokens()
			}
			reward, passed := map[string]float64{earns: 0.25}[tt.want], map[string]float64{earns: 1, passesOn: 1}[tt.want]
			assert.Equal(t, 6+reward, tokensAfter(0, tt.err), "a first attempt")
			assert.Equal(t, 5+reward, tokensAfter(0, errFlaky, tt.err), "a retry without ThrottleWait")
			assert.Equal(t, 5+reward+passed, tokensAfter(sec, errFlaky, tt.err), "a retry with it")
		})
	}
}

func TestResponseAfterTheContextEndedEarnsNothing(t *testing.T) {
	p := retry.Policy{Throttle: emptyThrottle(1, 1)}
	ctx, cancel := context.WithCancel(t.Context())
	require.Error(t, p.Do(ctx, func(context.Context) error { cancel(); return sql.ErrNoRows }))
	assert.Zero(t, p.Throttle.Tokens())
}

func TestRetryThatIsNotMadeGivesItsTokenBack(t *testing.T) {
	for name, end := range map[string]func(cancel, shutDown func()){
		"cancelled":       func(cancel, _ func()) { time.AfterFunc(ms, cancel) },
		"shut down":       func(_, shutDown func()) { time.AfterFunc(ms, shutDown) },
		"a slow hook":     func(_, _ func()) { time.Sleep(hour) },
		"a hook's Goexit": func(_, _ func()) { runtime.Goexit() },
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			shutdown := make(chan struct{})
			p := retry.Policy{Throttle: retry.NewThrottle(3, 0), Budget: minute, Shutdown: shutdown}
			p.OnRetry = func(_ context.Context, a retry.Attempt, _ time.Duration) {
				if a.Number == 2 {
					end(cancel, func() { close(shutdown) })
				}
			}
			var call sync.WaitGroup
			call.Go(func() { _ = p.Do(ctx, fail) })
			call.Wait()
			assert.Equal(t, 2.0, p.Throttle.Tokens(), name)
		})
	}
}

func TestRetryThatPanicsNoLongerCountsAsRunning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := waiting(retry.NewThrottle(1, 0), hour)
		assert.Panics(t, func() { _ = p.Do(t.Context(), failThen(func(context.Context) error { panic("in the retry") })) })
		assertNothingRuns(t, p.Throttle)
	})
}

func TestShutdownEndsAWaitInLineAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shutdown := make(chan struct{})
		time.AfterFunc(300*ms, func() { close(shutdown) })
		p := waiting(emptyThrottle(1, 0), hour)
		p.Shutdown = shutdown
		assert.Equal(t, 300*ms, gaveUp(t, p.Do(t.Context(), fail), retry.ReasonShutdown).Elapsed)
		assert.Zero(t, p.Throttle.Waiting())
	})
}

func TestRetryThatEndsInThePacerLeavesTheTokensAsTheyWere(t *testing.T) {
	for name, tt := range map[string]struct {
		throttle *retry.Throttle
		wait     time.Duration
	}{
		"without ThrottleWait": {retry.NewThrottle(1, 0), 0},
		"with a token":         {retry.NewThrottle(1, 0), hour},
		"as a probe":           {emptyThrottle(1, 0), hour},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			p, before := waiting(tt.throttle, tt.wait), tt.throttle.Tokens()
			p.Pacer = retry.NewPacer()
			e := gaveUp(t, p.Do(ctx, func(context.Context) error {
				stall(retry.Policy{Pacer: p.Pacer}) // so the next slot is 10 s away
				time.AfterFunc(1100*ms, cancel)
				return errFlaky
			}), retry.ReasonCanceled)
			assert.Equal(t, 1, e.Attempts, name)
			assert.Equal(t, before, p.Throttle.Tokens(), name)
			assertNothingRuns(t, p.Throttle)
		})
	}
}

func TestWaiterKeepsTimeForItsAttempt(t *testing.T) {
	typical := step{takes: 100 * ms}
	for name, tt := range map[string]struct {
		earlier    step // many retries went so
		last       step
		policy     retry.Policy
		deadline   time.Duration
		leaveAfter time.Duration
	}{
		"twice what a retry takes":          {typical, typical, retry.Policy{}, 900 * ms, 700 * ms},
		"under a budget too":                {typical, typical, retry.Policy{Budget: 900 * ms}, hour, 700 * ms},
		"unless that cuts no attempt":       {typical, typical, retry.Policy{Budget: 900 * ms, ResetAfter: hour}, hour, 900 * ms},
		"at most half of what it had":       {typical, typical, retry.Policy{}, 300 * ms, 150 * ms},
		"a retry that timed out counts":     {step{takes: hour}, step{takes: hour}, retry.Policy{}, 900 * ms, 500 * ms},
		"one that failed does not":          {step{100 * ms, errFlaky}, step{0, errFlaky}, retry.Policy{}, 900 * ms, 900 * ms},
		"one long stream counts for little": {typical, step{takes: hour, err: errPending}, retry.Policy{}, 900 * ms, 680 * ms},
	} {
		synctest.Test(t, func(t *testing.T) {
			throttle := retry.NewThrottle(300, 0)
			for i := range 250 {
				p, s := waiting(throttle, hour), tt.earlier
				if i == 249 {
					s = tt.last
				}
				if s.err == nil {
					p.AttemptTimeout = 200 * ms
				}
				play(p, step{err: errFlaky}, s, step{})
			}
			playErrors(retry.Policy{MaxAttempts: 301, Throttle: throttle}, errFlaky)

			ctx, cancel := context.WithTimeout(t.Context(), tt.deadline)
			defer cancel()
			p := waiting(throttle, hour)
			p.Budget, p.ResetAfter = tt.policy.Budget, tt.policy.ResetAfter
			e := gaveUp(t, p.Do(ctx, fail), retry.ReasonThrottled)
			assert.InDelta(t, tt.leaveAfter, e.Elapsed, float64(2*ms), name)
			assert.Equal(t, tt.deadline < hour, errors.Is(e, context.DeadlineExceeded), name)
		})
	}
}

// A backlog of 300 retries stands behind an empty Throttle of burst 1, and has time for one probe.
func TestFailedRetryPassesItsTokenOnWhileMostWork(t *testing.T) {
	const tiny = 1e-6
	for name, tt := range map[string]struct {
		ratio float64
		fails func(n int64) bool // the nth retry
		ran   int64
	}{
		"bad luck stops no backlog":           {tiny, func(n int64) bool { return n > 100 && n%5 == 0 }, 300},
		"an outage soon does":                 {tiny, func(n int64) bool { return n > 100 }, 110},
		"trust must be earned in the backlog": {tiny, func(n int64) bool { return n == 20 }, 20},
		"a ratio of 0 turns it off":           {0, func(n int64) bool { return n == 101 }, 101},
	} {
		synctest.Test(t, func(t *testing.T) {
			p := waiting(retry.NewThrottle(1, tt.ratio), 1500*ms)
			for range 200 { // good times, with nobody waiting
				require.NoError(t, p.Do(t.Context(), failThen(succeed)))
			}
			require.Error(t, p.Do(t.Context(), fail))

			var retries atomic.Int64
			var calls sync.WaitGroup
			for range 300 {
				calls.Go(func() {
					_ = p.Do(t.Context(), failThen(func(context.Context) error {
						time.Sleep(ms)
						if tt.fails(retries.Add(1)) {
							return errFlaky
						}
						return nil
					}))
				})
			}
			calls.Wait()
			assert.Equal(t, tt.ran, retries.Load(), name)
		})
	}
}

// trustedThrottle returns a Throttle of burst 1, with its token, whose last backlog all worked.
func trustedThrottle(t *testing.T) *retry.Throttle {
	p := waiting(emptyThrottle(1, 1e-6), hour)
	var calls sync.WaitGroup
	for range 100 {
		calls.Go(func() { assert.NoError(t, p.Do(t.Context(), failThen(succeed))) })
	}
	calls.Wait()
	return p.Throttle
}

func TestFailedRetryKeepsItsTokenWhileBurstOthersRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := waiting(trustedThrottle(t), hour)
		for _, retried := range []func(context.Context) error{taking(1500*ms, errFlaky), taking(hour, nil), succeed} {
			go func() { _ = p.Do(t.Context(), failThen(retried)) }()
			synctest.Wait()
		}
		time.Sleep(1600 * ms) // the second has gone as a probe, and the first has failed
		assert.Equal(t, 1, p.Throttle.Waiting())
	})
}

func TestPastSuccessesPayForNoLaterOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := waiting(trustedThrottle(t), hour)
		require.Error(t, p.Do(t.Context(), fail))
		assert.Less(t, p.Throttle.Tokens(), 1.0, "with nobody waiting, a failed retry has spent its token")
	})
}

func TestShortLineIsNoBacklog(t *testing.T) {
	for waiters, stillWaiting := range map[int]int{4: 3, 5: 5} {
		synctest.Test(t, func(t *testing.T) {
			p := waiting(retry.NewThrottle(1, 0.001), minute)
			var calls sync.WaitGroup
			// One has the token, and two go as probes, after 1 s and 2 s.
			for _, takes := range (durations{2500 * ms, hour, hour}) {
				calls.Go(func() { _ = p.Do(t.Context(), failThen(taking(takes, nil))) })
				synctest.Wait()
			}
			for range waiters {
				calls.Go(func() { _ = p.Do(t.Context(), failThen(taking(hour, nil))) })
			}
			time.Sleep(2600 * ms)
			assert.Equal(t, stillWaiting, p.Throttle.Waiting(), "of %d, beside 2 that run", waiters)
			calls.Wait()
		})
	}
}

// With a ratio of 0 and no time for a probe, tokens are made nowhere. So each
// must be in the bucket at the end, or have paid for a retry that was seen to keep it.
func TestTokensAreConserved(t *testing.T) {
	const callers = 120
	for seed := range uint64(40) {
		burst := []int{1, 40}[seed%2]
		synctest.Test(t, func(t *testing.T) {
			throttle, random := retry.NewThrottle(burst, 0), seeded(seed)
			soon := func(most int) time.Duration { return time.Duration(random.IntN(most)) * 10 * ms } // coarse, so that events collide
			var spent atomic.Int64
			var calls sync.WaitGroup
			for range callers {
				ctx, cancel := context.WithTimeout(t.Context(), 10*ms+soon(40))
				defer cancel()
				shutdown := make(chan struct{})
				defer time.AfterFunc(soon(60), cancel).Stop()
				defer time.AfterFunc(soon(60), func() { close(shutdown) }).Stop()
				p := retry.Policy{
					Backoff: retry.Fixed(soon(4)), Jitter: retry.NoJitter(), Shutdown: shutdown,
					Throttle: throttle, ThrottleWait: soon(2) * 20, WarnAfter: 10*ms + soon(20),
				}
				switch random.IntN(10) {
				case 0:
					p.OnRetry = func(context.Context, retry.Attempt, time.Duration) { panic("before the backoff") }
				case 1:
					p.OnWarn = func(context.Context, retry.Attempt) { panic("in a wait") }
				}
				start, op := soon(30), randomAttempts(random.Uint64(), p.ThrottleWait > 0, &spent)
				calls.Go(func() {
					defer func() { _ = recover() }()
					time.Sleep(start)
					_ = p.Do(ctx, op)
				})
			}
			calls.Wait()
			require.EqualValues(t, burst, throttle.Tokens()+float64(spent.Load()), "seed %d", seed)
			require.Zero(t, throttle.Waiting(), "seed %d", seed)
			assertNothingRuns(t, throttle)
		})
	}
}

// randomAttempts returns an operation that fails, polls, panics or succeeds, and counts the
// retries that keep their token.
func randomAttempts(seed uint64, waits bool, spent *atomic.Int64) func(context.Context) error {
	random, paid := seeded(seed), false
	return func(context.Context) error {
		err := []error{nil, nil, errPending, errPending, errFlaky, errFlaky, errFlaky, errOther}[random.IntN(8)]
		if paid && (!waits || err == errFlaky || err == errOther) {
			spent.Add(1)
		}
		time.Sleep(time.Duration(random.IntN(3)) * 10 * ms)
		if err == errOther {
			panic("in an attempt")
		}
		paid = err == errFlaky
		return err
	}
}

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

func TestWaitersBehindTheHeadLeaveATestClockAlone(t *testing.T) {
	p := waiting(emptyThrottle(10, 0.1), hour)
	p.Clock = retrytest.NewClock()
	var calls sync.WaitGroup
	for range 2000 { // so even a probe for each takes less than ThrottleWait
		calls.Go(func() { assert.NoError(t, p.Do(t.Context(), failThen(succeed))) })
	}
	calls.Wait()
}

func TestOnWarnMayCallThroughTheSameThrottle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, p := time.Now(), retry.Policy{Throttle: retry.NewThrottle(10, 0.1), ThrottleWait: 30 * sec}
		request := func(context.Context) error {
			if time.Since(began) < 5*sec {
				return errFlaky
			}
			return nil
		}
		alerts := p
		p.WarnAfter, p.OnWarn = 2*sec, func(ctx context.Context, _ retry.Attempt) { assert.NoError(t, alerts.Do(ctx, request)) }
		var calls sync.WaitGroup
		for range 100 {
			calls.Go(func() { assert.NoError(t, p.Do(t.Context(), request)) })
		}
		calls.Wait()
	})
}

func TestWaiterComesBackFromOnWarnAtTheFront(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := waiting(emptyThrottle(1, 0), hour)
		warned := p
		warned.WarnAfter, warned.OnWarn = 100*ms, func(context.Context, retry.Attempt) { time.Sleep(100 * ms) }
		first, _ := startCall(t.Context(), warned, errFlaky), startCall(t.Context(), p, errFlaky, errFlaky)
		assert.Equal(t, durations{0, sec}, first.wait().starts)
	})
}

func TestFailuresThatOnlyTheCallerCallsPermanentHideNoOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const calls = 12_000
		p, random := retry.Policy{Throttle: retry.NewThrottle(10, 0.1), ThrottleWait: 30 * sec, Jitter: retry.NoJitter()}, seeded(1)
		var mu sync.Mutex
		var running sync.WaitGroup
		attempts := 0
		for range calls {
			running.Go(func() {
				_ = p.Do(t.Context(), func(context.Context) error {
					time.Sleep(10 * ms)
					mu.Lock()
					defer mu.Unlock()
					if attempts++; random.IntN(5) > 0 {
						return retry.Permanent(errOther)
					}
					return errFlaky
				})
			})
			time.Sleep(10 * ms)
		}
		running.Wait()
		assert.LessOrEqual(t, float64(attempts)/calls, 1.05)
	})
}
