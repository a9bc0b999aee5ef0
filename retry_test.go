package retry_test

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retrytest"
)

func TestAttemptsStartOnSchedule(t *testing.T) {
	for name, tt := range map[string]struct {
		policy retry.Policy
		starts durations
		reason retry.Reason
	}{
		"zero policy":          {retry.Policy{}, durations{0, sec, 3 * sec, 7 * sec, 15 * sec}, retry.ReasonAttempts},
		"one attempt":          {retry.Policy{MaxAttempts: 1}, durations{0}, retry.ReasonAttempts},
		"no wait after last":   {retry.Policy{MaxAttempts: 4}, durations{0, sec, 3 * sec, 7 * sec}, retry.ReasonAttempts},
		"fixed":                {retry.Policy{Backoff: retry.Fixed(minute)}, durations{0, minute, 2 * minute, 3 * minute, 4 * minute}, retry.ReasonAttempts},
		"unattended":           {retry.Unattended(), durations{0, 30 * sec, 90 * sec, 210 * sec, 450 * sec, 930 * sec}, retry.ReasonAttempts},
		"wait past the budget": {retry.Policy{Budget: 5 * sec}, durations{0, sec, 3 * sec}, retry.ReasonBudget},
		"wait to its very end": {retry.Policy{Budget: 3 * sec}, durations{0, sec}, retry.ReasonBudget},
	} {
		t.Run(name, func(t *testing.T) {
			tt.policy.Jitter = retry.NoJitter()
			tr := playErrors(tt.policy, errFlaky)
			e := gaveUp(t, tr.err, tt.reason)
			assert.Equal(t, tt.starts, tr.starts)
			assert.Equal(t, tt.starts[len(tt.starts)-1], tr.ended)
			assert.Equal(t, tr.ended, e.Elapsed)
			assert.Equal(t, len(tt.starts), e.Attempts)

			schedule := tt.policy.Schedule()
			var at durations
			for _, row := range schedule.Rows {
				at = append(at, row.At)
			}
			assert.Equal(t, tt.starts, at)
			assert.Equal(t, tt.reason, schedule.Reason)
		})
	}
}

func TestPackageDoUsesTheZeroPolicy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := gaveUp(t, retry.Do(t.Context(), fail), retry.ReasonAttempts)
		assert.Equal(t, 5, e.Attempts)
		assert.InDelta(t, 15*sec, e.Elapsed, float64(7500*ms))
	})
}

func TestFirstReasonThatHoldsEndsTheCall(t *testing.T) {
	empty := retry.NewThrottle(1, 0)
	playErrors(retry.Policy{Throttle: empty}, errFlaky)
	clock := retrytest.NewClock()
	p := retry.Policy{
		MaxAttempts: 1, Budget: sec, Backoff: retry.Fixed(hour), Jitter: retry.NoJitter(), Throttle: empty, Clock: clock,
		MaxRetryAfter: minute,
	}
	err, cancels, deadline := retry.Permanent(retry.WithRetryAfter(errFlaky, 2*minute)), true, 30*minute

	// Everything holds at first. Each row lifts the reason that has just won.
	for _, tt := range []struct {
		reason retry.Reason
		lift   func()
	}{
		{retry.ReasonCanceled, func() { cancels = false }},
		{retry.ReasonBudget, func() { p.Budget = 10 * minute }},
		{retry.ReasonPermanent, func() { err = errors.Unwrap(err) }},
		{retry.ReasonAttempts, func() { p.MaxAttempts = 2 }},
		{retry.ReasonRetryAfter, func() { err = errFlaky }},
		{retry.ReasonBudget, func() { p.Budget = 0 }},
		{retry.ReasonDeadline, func() { deadline = 2 * hour }},
		{retry.ReasonThrottled, func() {}},
	} {
		ctx, cancel := clock.WithTimeout(t.Context(), deadline)
		got := p.Do(ctx, func(context.Context) error {
			require.NoError(t, clock.Sleep(t.Context(), sec))
			if cancels {
				cancel()
			}
			return err
		})
		cancel()
		gaveUp(t, got, tt.reason)
		tt.lift()
	}
	assert.Empty(t, clock.Waits())
}

func TestNoAttemptStartsAfterTheContextEnds(t *testing.T) {
	t.Run("the first included", func(t *testing.T) {
		ctx, cancel := context.WithCancelCause(t.Context())
		cancel(errOther)
		err := retry.Do(ctx, func(context.Context) error { panic("ran") })
		e := gaveUp(t, err, retry.ReasonCanceled)
		assert.Zero(t, e.Attempts)
		assert.Equal(t, errOther, e.Err)
		assert.ErrorIs(t, err, context.Canceled)
	})
	t.Run("at zero delay", func(t *testing.T) {
		for range 1000 {
			ctx, cancel := context.WithCancel(t.Context())
			err := retry.Policy{Backoff: retry.Fixed(0)}.Do(ctx, func(context.Context) error {
				cancel()
				return errFlaky
			})
			require.Equal(t, 1, gaveUp(t, err, retry.ReasonCanceled).Attempts)
		}
	})
}

func TestCancellingAWaitLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancelCause(t.Context())
		time.AfterFunc(90*minute, func() { cancel(errOther) })
		err := retry.Policy{MaxAttempts: retry.Unlimited, Backoff: retry.Fixed(hour), Jitter: retry.NoJitter()}.Do(ctx, fail)
		assert.Equal(t, 90*minute, gaveUp(t, err, retry.ReasonCanceled).Elapsed)
		for _, target := range []error{errFlaky, context.Canceled, errOther} {
			assert.ErrorIs(t, err, target)
		}
		assert.EqualError(t, err, "gave up after 2 attempts in 1h30m0s (canceled: other): flaky")
	})
}

func TestLateSuccessIsSuccess(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	clock := retrytest.NewClock()
	assert.NoError(t, retry.Policy{Budget: sec, Clock: clock}.Do(ctx, func(context.Context) error {
		cancel()
		return clock.Sleep(t.Context(), hour)
	}))
}

func TestDoValueReturnsZeroWithAnError(t *testing.T) {
	p := retry.Policy{Clock: retrytest.NewClock()}
	calls := 0
	n, err := retry.DoValue(t.Context(), p, func(context.Context) (int, error) {
		if calls++; calls < 3 {
			return -1, errFlaky
		}
		return 42, nil
	})
	require.NoError(t, err)
	assert.Equal(t, 42, n)

	n, err = retry.DoValue(t.Context(), p, func(context.Context) (int, error) { return -1, errFlaky })
	require.ErrorIs(t, err, errFlaky)
	assert.Zero(t, n)
}

func TestNilFnIsInvalid(t *testing.T) {
	require.ErrorIs(t, retry.Do(t.Context(), nil), retry.ErrInvalidPolicy)
	_, err := retry.DoValue[int](t.Context(), retry.Policy{}, nil)
	assert.EqualError(t, err, "retry: invalid policy: fn is nil")
}

func TestPanicPassesThroughAndEndsTheAttemptContext(t *testing.T) {
	var contexts []context.Context
	assert.PanicsWithValue(t, "boom", func() {
		_ = retry.Policy{Budget: hour}.Do(t.Context(), func(ctx context.Context) error {
			contexts = append(contexts, ctx)
			panic("boom")
		})
	})
	require.Len(t, contexts, 1)
	assert.ErrorIs(t, contexts[0].Err(), context.Canceled)
}

func TestOnePolicyServesManyGoroutines(t *testing.T) {
	p := retry.Policy{MaxAttempts: 3, Clock: retrytest.NewClock()}
	calls := make([]int, 100)
	var wg sync.WaitGroup
	for i := range calls {
		wg.Go(func() {
			_ = p.Do(t.Context(), func(context.Context) error { calls[i]++; return errFlaky })
		})
	}
	wg.Wait()
	for _, n := range calls {
		assert.Equal(t, 3, n)
	}
}

func TestNestedLoops(t *testing.T) {
	unknown := fmt.Errorf("%w: %w", retry.ErrOutcomeUnknown, errFlaky)
	for name, tt := range map[string]struct {
		outer, inner retry.Policy
		err          error
		calls        int
	}{
		"counts multiply":               {err: errFlaky, calls: 12},
		"a mark stops both":             {err: retry.Permanent(errFlaky), calls: 1},
		"a mark overrules both":         {err: retry.Transient(context.Canceled), calls: 12},
		"a classifier stops its own":    {inner: retry.Policy{Classify: retry.Only(nil)}, err: errFlaky, calls: 4},
		"an inner budget is no verdict": {inner: retry.Policy{Budget: ms}, err: errFlaky, calls: 4},
		"an inner throttle stops both": {
			inner: retry.Policy{Throttle: retry.NewThrottle(1, 0)}, err: retry.Transient(errFlaky), calls: 2,
		},
		"unknown outcome stops both": {err: retry.Transient(unknown), calls: 1},
		"unless the inner allows it": {inner: retry.Policy{RetryOutcomeUnknown: true}, err: unknown, calls: 3},
		"unless the outer allows it": {outer: retry.Policy{RetryOutcomeUnknown: true}, err: unknown, calls: 4},
		"progress is used up":        {inner: retry.Policy{Classify: retry.Only(nil)}, err: retry.Progress(errFlaky), calls: 4},
	} {
		t.Run(name, func(t *testing.T) {
			clock := retrytest.NewClock()
			tt.outer.MaxAttempts, tt.outer.Clock = 4, clock
			tt.inner.MaxAttempts, tt.inner.Clock = 3, clock
			calls := 0
			err := tt.outer.Do(t.Context(), func(ctx context.Context) error {
				require.Less(t, calls, 100)
				return fmt.Errorf("inner: %w", tt.inner.Do(ctx, func(context.Context) error { calls++; return tt.err }))
			})
			require.ErrorIs(t, err, tt.err)
			assert.Equal(t, tt.calls, calls)
		})
	}
}

func TestAllocations(t *testing.T) {
	calls := 0
	fourthTry := func(context.Context) error {
		if calls++; calls%4 != 0 {
			return errFlaky
		}
		return nil
	}
	ctx := context.Background()
	p := retry.Policy{Name: "op", Backoff: retry.Exponential{Base: time.Microsecond}, Throttle: retry.NewThrottle(1000, 1)}
	assert.Zero(t, testing.AllocsPerRun(100, func() { _ = p.Do(ctx, succeed) }))
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		_, _ = retry.DoValue(ctx, p, func(context.Context) (int, error) { return calls, nil })
	}))
	assert.LessOrEqual(t, testing.AllocsPerRun(100, func() { _ = p.Do(ctx, fourthTry) }), 4.0)
}

func TestMemoryIsFlatOverAMillionAttempts(t *testing.T) {
	heap := func() int64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int64(m.HeapAlloc)
	}
	const attempts = 1_000_000
	var calls int
	var early, late int64
	err := retry.Policy{MaxAttempts: attempts, Backoff: retry.Fixed(0)}.Do(t.Context(), func(context.Context) error {
		switch calls++; calls {
		case 1000:
			early = heap()
		case attempts:
			late = heap()
		}
		return errors.New("a fresh error each time")
	})
	assert.Equal(t, attempts, gaveUp(t, err, retry.ReasonAttempts).Attempts)
	assert.Less(t, late-early, int64(attempts/4))
}

var errPending = fmt.Errorf("instance is pending: %w", retry.ErrNotReady)

func TestPollOutlastsMaxAttemptsAndSparesTheThrottle(t *testing.T) {
	p := retry.Policy{Throttle: retry.NewThrottle(1, 0), Clock: retrytest.NewClock()}
	looks := 0
	state, err := retry.DoValue(t.Context(), p, func(context.Context) (string, error) {
		if looks++; looks < 40 {
			return "", errPending
		}
		return "running", nil
	})
	require.NoError(t, err)
	assert.Equal(t, "running", state)
	assert.Equal(t, 1.0, p.Throttle.Tokens())
}

func TestBudgetEndsAPollWithTheLastState(t *testing.T) {
	p := retry.Policy{Backoff: retry.Fixed(3 * sec), Budget: minute}
	assert.EqualError(t, playErrors(p, errPending).err, "gave up after 20 attempts in 57s (budget exhausted): instance is pending: not ready")
	assert.ErrorIs(t, play(p, step{0, errPending}, step{takes: hour}).err, errPending, "although the last look was cut")

	p.Budget = 4 * sec
	assert.Equal(t, durations{0}, play(p, step{5 * sec, errPending}).starts)
	p.ResetAfter = hour // with which the budget cuts no look
	assert.Equal(t, durations{0}, play(p, step{5 * sec, errPending}).starts)
}

func TestMaxAttemptsLimitsRealFailuresInARow(t *testing.T) {
	f, p := errFlaky, errPending
	assert.Equal(t, 7, gaveUp(t, playErrors(retry.Policy{}, p, p, f, f, f, f, f, nil).err, retry.ReasonAttempts).Attempts)
	assert.NoError(t, playErrors(retry.Policy{}, f, f, f, f, p, f, f, f, f, p, f, nil).err)
}

func TestPollIsWaitedOnLikeAFailure(t *testing.T) {
	tr := playErrors(retry.Policy{}, errPending, errFlaky, retry.WithRetryAfter(errPending, 9*sec), nil)
	assert.Equal(t, durations{sec, 2 * sec, 9 * sec}, tr.waits)
	assert.Equal(t, retry.Attempt{Number: 1, Err: errPending, Class: retry.ClassTransient, NotReady: true}, tr.retried[0])
	assert.False(t, tr.retried[1].NotReady)

	eager := retry.Policy{Backoff: retry.Fixed(0), ReconnectAtOnce: true}
	assert.Equal(t, durations{ms, ms}, playErrors(eager, retry.Mark(errPending, retry.ClassDropped), errPending, nil).waits)
}

func TestWhatIsAPoll(t *testing.T) {
	inner := playErrors(retry.Policy{Budget: sec}, errors.Join(errPending, fs.ErrNotExist)).err
	for name, tt := range map[string]struct {
		err      error
		classify retry.Classifier
		attempts int // with MaxAttempts 2, and success at the third
	}{
		"ahead of a classifier":     {errPending, retry.Only(nil), 3},
		"ahead of the table":        {fmt.Errorf("%w: %w", retry.ErrNotReady, fs.ErrNotExist), nil, 3},
		"under another class":       {retry.Mark(errPending, retry.ClassOverloaded), nil, 3},
		"not under a permanent one": {errors.Join(errPending, retry.Permanent(errFlaky)), nil, 1},
		"not under Stop":            {retry.Stop(errPending), nil, 1},
		"nor an unknown outcome":    {errors.Join(errPending, retry.ErrOutcomeUnknown), nil, 1},
		"not from an inner loop":    {inner, nil, 2},
		"which a classifier judges": {inner, retry.Only(nil), 1},
		"as does the table":         {errors.Join(inner, fs.ErrPermission), nil, 1},
	} {
		assert.Len(t, playErrors(retry.Policy{MaxAttempts: 2, Classify: tt.classify}, tt.err, tt.err, nil).starts, tt.attempts, name)
	}
}

func TestNextPollsUntilTheBudget(t *testing.T) {
	p := retry.Policy{Backoff: retry.Fixed(0), Budget: minute}
	wait, err := p.Next(retry.Attempt{Number: 40, Err: errPending})
	require.NoError(t, err)
	assert.Equal(t, ms, wait)
	_, err = p.Next(retry.Attempt{Number: 40, Err: errFlaky, NotReady: true})
	gaveUp(t, err, retry.ReasonAttempts)
	_, err = p.Next(retry.Attempt{Number: 2, Err: errPending, Elapsed: minute})
	gaveUp(t, err, retry.ReasonBudget)
}

func closedChannel() <-chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}

func TestShutdownLetsAFirstAttemptRunAndStartsNoOther(t *testing.T) {
	var log bytes.Buffer
	p := retry.Policy{Shutdown: closedChannel(), Throttle: retry.NewThrottle(2, 0), Logger: slog.New(slog.NewTextHandler(&log, nil))}
	require.NoError(t, playErrors(p, nil).err)

	for _, failure := range []error{errFlaky, retry.ErrNotReady} {
		tr := playErrors(p, failure, nil)
		assert.Equal(t, 1, gaveUp(t, tr.err, retry.ReasonShutdown).Attempts)
		assert.ErrorIs(t, tr.err, failure)
		assert.NotErrorIs(t, tr.err, context.Canceled)
		assert.Empty(t, tr.retried)
		assert.Zero(t, tr.ended)
	}
	assert.Equal(t, 2.0, p.Throttle.Tokens())
	assert.Contains(t, log.String(), `level=INFO msg="gave up" reason=shutdown`)

	_, err := p.Next(retry.Attempt{Number: 1, Err: errFlaky})
	assert.NoError(t, err, "Next ignores it")
}

func TestShutdownHidesNoOtherReason(t *testing.T) {
	for reason, p := range map[retry.Reason]retry.Policy{
		retry.ReasonPermanent:  {Translate: retry.Permanent},
		retry.ReasonAttempts:   {MaxAttempts: 1},
		retry.ReasonBudget:     {Budget: sec},
		retry.ReasonRetryAfter: {MaxRetryAfter: sec},
		retry.ReasonThrottled:  {Throttle: emptyThrottle(1, 0)},
	} {
		p.Shutdown = closedChannel()
		gaveUp(t, playErrors(p, retry.WithRetryAfter(errFlaky, 2*sec)).err, reason)
	}
}

func TestShutdownEndsEveryWaitAtOnce(t *testing.T) {
	onWarn := func(context.Context, retry.Attempt) {}
	for name, build := range map[string]func() retry.Policy{
		"a backoff": func() retry.Policy {
			return retry.Policy{Backoff: retry.Fixed(hour), Throttle: retry.NewThrottle(1, 0)}
		},
		"before the warning": func() retry.Policy {
			return retry.Policy{Backoff: retry.Fixed(hour), WarnAfter: minute, OnWarn: onWarn, Throttle: retry.NewThrottle(1, 0)}
		},
		"the Throttle's queue": func() retry.Policy {
			return retry.Policy{Backoff: retry.Fixed(0), Throttle: emptyThrottle(1, 0), ThrottleWait: hour}
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p, shutdown, start := build(), make(chan struct{}), time.Now()
				p.Shutdown = shutdown
				tokens := p.Throttle.Tokens()
				time.AfterFunc(100*ms, func() { close(shutdown) })

				assert.Equal(t, 1, gaveUp(t, p.Do(t.Context(), fail), retry.ReasonShutdown).Attempts)
				assert.Equal(t, 100*ms, time.Since(start))
				assert.Equal(t, tokens, p.Throttle.Tokens())
				assert.Zero(t, p.Throttle.Waiting())
			})
		})
	}
}

func TestShutdownDoesNotCancelTheRunningAttempt(t *testing.T) {
	shutdown, attempts := make(chan struct{}), 0
	p := retry.Policy{Shutdown: shutdown, Backoff: retry.Fixed(0), Budget: hour}
	assert.NoError(t, p.Do(t.Context(), func(ctx context.Context) error {
		if attempts++; attempts == 1 {
			return errFlaky
		}
		close(shutdown)
		return ctx.Err()
	}))
}

func TestShutdownInsideOnRetryStopsAnImmediateRetry(t *testing.T) {
	shutdown := make(chan struct{})
	p := retry.Policy{Shutdown: shutdown, Backoff: retry.Fixed(0), OnRetry: func(context.Context, retry.Attempt, time.Duration) { close(shutdown) }}
	assert.Equal(t, 1, gaveUp(t, p.Do(t.Context(), fail), retry.ReasonShutdown).Attempts)
}

func TestPollingWithNoLimitEndsAfterADay(t *testing.T) {
	const day = 24 * hour
	hourly := retry.Policy{MaxAttempts: 10, Backoff: retry.Fixed(hour)}
	tr := playErrors(hourly, errFlaky, errPending)
	assert.ErrorIs(t, gaveUp(t, tr.err, retry.ReasonBudget), retry.ErrNotReady)
	assert.Equal(t, hour+day, tr.ended, "from the first poll")

	twoDays := append(slices.Repeat([]error{errPending}, 48), nil)
	assert.NoError(t, playErrors(retry.Policy{Backoff: hourly.Backoff, MaxAttempts: retry.Unlimited}, twoDays...).err)
	assert.NoError(t, playErrors(retry.Policy{Backoff: hourly.Backoff, Budget: 3 * day}, twoDays...).err)
	_, err := hourly.Next(retry.Attempt{Number: 100, Err: errPending, Elapsed: 2 * day})
	assert.NoError(t, err)

	clock := retrytest.NewClock()
	ctx, cancel := clock.WithTimeout(t.Context(), 3*day)
	defer cancel()
	gaveUp(t, retry.Policy{Backoff: hourly.Backoff, Clock: clock}.Do(ctx, func(context.Context) error { return errPending }), retry.ReasonDeadline)

	twoDays[24] = retry.Progress(errPending)
	assert.NoError(t, playErrors(hourly, twoDays...).err, "a reset starts the day again")
}

// contextAfter returns the context of an attempt that has returned result under p.
func contextAfter[T any](ctx context.Context, p retry.Policy, result T, err error) (attempt context.Context) {
	p.MaxAttempts = 1
	_, _ = retry.DoValue(ctx, p, func(ctx context.Context) (T, error) { attempt = ctx; return result, err })
	return attempt
}

type (
	stream     interface{ CloseSend() error }
	someStream struct{ stream }
	download   struct{ Body io.Reader }
	message    struct{ Body []byte }
)

func TestWhichResultsKeepTheirContext(t *testing.T) {
	ctx, body := t.Context(), io.NopCloser(nil)
	for _, p := range []retry.Policy{{Budget: hour}, {AttemptTimeout: hour}, {Budget: hour, BeforeAttempt: retry.WithAttempt}} {
		for name, attempt := range map[string]context.Context{
			"rows":                   contextAfter(ctx, p, new(sql.Rows), nil),
			"a row":                  contextAfter(ctx, p, new(sql.Row), nil),
			"a transaction":          contextAfter(ctx, p, new(sql.Tx), nil),
			"a command":              contextAfter(ctx, p, new(exec.Cmd), nil),
			"a stream":               contextAfter[stream](ctx, p, someStream{}, nil),
			"a response":             contextAfter(ctx, p, &http.Response{Body: body}, nil),
			"a reader that closes":   contextAfter[io.Reader](ctx, p, body, nil),
			"a struct with such one": contextAfter[any](ctx, p, download{body}, nil),
		} {
			assert.NoError(t, attempt.Err(), name)
		}
		for name, attempt := range map[string]context.Context{
			"a number":               contextAfter(ctx, p, 1, nil),
			"a channel":              contextAfter(ctx, p, make(chan int), nil),
			"a value that can Scan":  contextAfter(ctx, p, new(sql.NullString), nil),
			"a body of bytes":        contextAfter(ctx, p, message{}, nil),
			"a body in memory":       contextAfter(ctx, p, download{strings.NewReader("")}, nil),
			"no body":                contextAfter(ctx, p, struct{ *http.Response }{}, nil),
			"a nil pointer":          contextAfter[*sql.Rows](ctx, p, nil, nil),
			"a nil interface":        contextAfter[io.Closer](ctx, p, nil, nil),
			"rows, but with a fault": contextAfter(ctx, p, new(sql.Rows), errFlaky),
		} {
			assert.Equal(t, context.Canceled, attempt.Err(), name)
		}
	}
}

func TestOpenResultEndsAtItsLimitOrWithTheCaller(t *testing.T) {
	for _, injected := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			p, pass := retry.Policy{Budget: hour, AttemptTimeout: minute}, time.Sleep
			if clock := retrytest.NewClock(); injected {
				p.Clock, pass = clock, func(d time.Duration) { clock.After(d) }
			}
			ctx, cancel := context.WithCancel(t.Context())
			limited, cancelled := contextAfter(t.Context(), p, new(sql.Rows), nil), contextAfter(ctx, p, new(sql.Rows), nil)
			pass(minute - 1)
			cancel()
			assert.NoError(t, limited.Err())
			assert.Equal(t, context.Canceled, cancelled.Err())
			pass(1)
			synctest.Wait()
			assert.Equal(t, context.DeadlineExceeded, limited.Err())
		})
	}
}

func TestPlainResultCostsNoAllocation(t *testing.T) {
	ctx := t.Context()
	for _, p := range []retry.Policy{{}, {Budget: hour}} {
		assert.Equal(t, testing.AllocsPerRun(100, func() { _ = p.Do(ctx, succeed) }), testing.AllocsPerRun(100, func() {
			_, _ = retry.DoValue(ctx, p, func(context.Context) (message, error) { return message{}, nil })
		}))
	}
}
