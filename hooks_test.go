package retry_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retrytest"
)

func TestHookCounts(t *testing.T) {
	var giveUps int
	var successes []retry.Attempt
	p := retry.Policy{
		MaxAttempts: 3,
		OnGiveUp:    func(context.Context, *retry.Error) error { giveUps++; return nil },
		OnSuccess:   func(_ context.Context, a retry.Attempt) { successes = append(successes, a) },
	}
	assert.Len(t, playErrors(p, errFlaky).retried, 2)
	play(p, step{takes: sec})
	play(p, step{0, errFlaky}, step{takes: sec})
	assert.Equal(t, 1, giveUps)
	assert.Equal(t, []retry.Attempt{{Number: 1, Duration: sec, Elapsed: sec}, {Number: 2, Duration: sec, Elapsed: 2 * sec}}, successes)
}

func TestWarning(t *testing.T) {
	quick := step{0, errFlaky}
	for name, tt := range map[string]struct {
		steps []step
		at    durations
	}{
		"on time inside a wait":      {[]step{quick}, durations{5 * sec}},
		"after the running attempt":  {[]step{{minute, errFlaky}, quick}, durations{minute}},
		"once in each episode":       {[]step{quick, quick, quick, {0, retry.Progress(errFlaky)}, quick}, durations{5 * sec, 5 * sec}},
		"not after a quick recovery": {[]step{quick, quick, {}}, nil},
		"not after a slow success":   {[]step{{takes: hour}}, nil},
		"not when giving up":         {[]step{{hour, retry.Permanent(errFlaky)}}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			var at durations
			silent := play(retry.Policy{}, tt.steps...)
			warned := play(retry.Policy{WarnAfter: 5 * sec, OnWarn: func(_ context.Context, a retry.Attempt) {
				at = append(at, a.Elapsed)
				assert.ErrorIs(t, a.Err, errFlaky)
			}}, tt.steps...)
			assert.Equal(t, tt.at, at)
			assert.Equal(t, silent.starts, warned.starts, "the warning moves no attempt")
		})
	}
}

func TestSlowWarningDoesNotLengthenTheWait(t *testing.T) {
	clock := retrytest.NewClock()
	p := retry.Policy{
		MaxAttempts: 2, Backoff: retry.Fixed(10 * sec), Jitter: retry.NoJitter(), WarnAfter: 4 * sec, Clock: clock,
		OnWarn: func(ctx context.Context, _ retry.Attempt) { _ = clock.Sleep(ctx, sec) },
	}
	assert.Equal(t, 10*sec, gaveUp(t, p.Do(t.Context(), fail), retry.ReasonAttempts).Elapsed)
	assert.Equal(t, durations{4 * sec, 5 * sec}, clock.Waits())
}

func TestOnGiveUpCanStillWork(t *testing.T) {
	type key struct{}
	clock := retrytest.NewClock()
	ctx, cancel := clock.WithTimeout(context.WithValue(t.Context(), key{}, "kept"), sec)
	var parking error
	p := retry.Policy{Clock: clock, OnGiveUp: func(ctx context.Context, _ *retry.Error) error {
		assert.Equal(t, "kept", ctx.Value(key{}))
		ctx, cancel := context.WithTimeout(ctx, time.Hour)
		defer cancel()
		parking = retry.Policy{Clock: clock}.Do(ctx, fail)
		return nil
	}}
	gaveUp(t, p.Do(ctx, func(context.Context) error { cancel(); return errFlaky }), retry.ReasonCanceled)
	gaveUp(t, parking, retry.ReasonAttempts)
}

func TestWhatOnGiveUpReturns(t *testing.T) {
	const text = "gave up after 1 attempt in 0s (attempts exhausted): flaky"
	for want, hook := range map[string]func(*retry.Error) error{
		text:                              func(e *retry.Error) error { return e },
		text + "; OnGiveUp failed: other": func(*retry.Error) error { return errOther },
		text + "; OnGiveUp failed: other\n" + text:  func(e *retry.Error) error { return errors.Join(errOther, e) },
		text + "; OnGiveUp failed: parked: " + text: func(e *retry.Error) error { return fmt.Errorf("parked: %w", e) },
	} {
		err := playErrors(retry.Policy{
			MaxAttempts: 1, OnGiveUp: func(_ context.Context, e *retry.Error) error { return hook(e) },
		}, errFlaky).err
		require.EqualError(t, err, want)
		require.NotErrorIs(t, err, errOther)
		assert.ErrorIs(t, err, errFlaky)
	}
}

func TestAttemptHooksSurroundEachAttempt(t *testing.T) {
	type key struct{}
	var story []string
	tell := func(what string, a retry.Attempt) {
		story = append(story, fmt.Sprint(what, " ", a.Name, " ", a.Number, " ", a.Err, " ", a.Class, " ", a.Duration, " ", a.Elapsed))
	}
	clock, errs := retrytest.NewClock(), []error{io.EOF, nil}
	err := retry.Policy{
		Name: "op", Jitter: retry.NoJitter(), Clock: clock,
		BeforeAttempt: func(ctx context.Context, a retry.Attempt) context.Context {
			tell("before", a)
			return context.WithValue(ctx, key{}, a.Number)
		},
		AfterAttempt: func(ctx context.Context, a retry.Attempt) {
			assert.Equal(t, a.Number, ctx.Value(key{}))
			tell("after", a)
		},
		OnRetry:   func(_ context.Context, a retry.Attempt, _ time.Duration) { tell("retry", a) },
		OnSuccess: func(_ context.Context, a retry.Attempt) { tell("success", a) },
	}.Do(t.Context(), func(ctx context.Context) error {
		_ = clock.Sleep(ctx, 2*sec)
		return errs[ctx.Value(key{}).(int)-1]
	})
	require.NoError(t, err)
	assert.Equal(t, []string{
		"before op 1 <nil> unknown 0s 0s", "after op 1 EOF dropped 2s 2s", "retry op 1 EOF dropped 2s 2s",
		"before op 2 EOF dropped 0s 3s", "after op 2 <nil> unknown 2s 5s", "success op 2 <nil> unknown 2s 5s",
	}, story)
}

func TestBeforeAttemptSeesTheLimitAndMayReturnNil(t *testing.T) {
	var seen context.Context
	p := retry.Policy{AttemptTimeout: hour, BeforeAttempt: func(ctx context.Context, _ retry.Attempt) context.Context {
		seen = ctx
		return nil
	}}
	require.NoError(t, p.Do(t.Context(), func(ctx context.Context) error {
		assert.Same(t, seen, ctx)
		return ctx.Err()
	}))
	_, limited := seen.Deadline()
	assert.True(t, limited)
	assert.Error(t, seen.Err(), "the context ends with the attempt")
}

func TestAfterAttemptRunsWhenTheOperationDoesNotReturn(t *testing.T) {
	var after []error
	p := retry.Policy{AfterAttempt: func(_ context.Context, a retry.Attempt) { after = append(after, a.Err) }}
	assert.PanicsWithValue(t, "boom", func() { _ = p.Do(t.Context(), func(context.Context) error { panic("boom") }) })
	var exit sync.WaitGroup
	exit.Go(func() { _ = p.Do(t.Context(), func(context.Context) error { runtime.Goexit(); return nil }) })
	exit.Wait()
	require.Len(t, after, 2)
	assert.NotContains(t, after, nil)
}

func TestSlowAfterAttemptSpendsTheBudget(t *testing.T) {
	clock := retrytest.NewClock()
	err := retry.Policy{
		Budget: 10 * sec, Clock: clock,
		AfterAttempt: func(context.Context, retry.Attempt) { _ = clock.Sleep(t.Context(), minute) },
		OnRetry:      func(context.Context, retry.Attempt, time.Duration) { t.Error("no retry can follow") },
	}.Do(t.Context(), fail)
	gaveUp(t, err, retry.ReasonBudget)
}

func TestAttemptIsInTheContextOnlyIfAskedFor(t *testing.T) {
	require.NoError(t, retry.Do(t.Context(), func(ctx context.Context) error {
		_, ok := retry.AttemptFrom(ctx)
		assert.False(t, ok)
		return nil
	}))
}

func TestGiveUpHooksHearEveryLoop(t *testing.T) {
	var story []string
	hear := func(who string) func(*retry.Error) {
		return func(e *retry.Error) { story = append(story, fmt.Sprint(who, " ", e.Name, " ", e.GiveUpErr)) }
	}
	inner := retry.Policy{Name: "inner", MaxAttempts: 1, OnGiveUp: func(context.Context, *retry.Error) error { return errOther }}
	ctx := retry.WithGiveUpHook(retry.WithGiveUpHook(t.Context(), hear("far")), nil)
	require.NoError(t, inner.Do(ctx, succeed))
	require.Error(t, retry.Policy{Name: "outer", MaxAttempts: 1, Budget: hour}.Do(ctx, func(ctx context.Context) error {
		return inner.Do(retry.WithGiveUpHook(ctx, hear("near")), fail)
	}))
	assert.Equal(t, []string{"near inner other", "far inner other", "far outer <nil>"}, story)
}
