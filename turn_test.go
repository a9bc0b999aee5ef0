package retry_test

import (
	"context"
	"crypto/x509"
	"database/sql"
	"errors"
	"io"
	"net"
	"net/url"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
)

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
				failOnce(retry.Policy{Pacer: p.Pacer}, 60, errTooOften) // so the next slot is 10 s away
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
