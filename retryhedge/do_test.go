package retryhedge_test

import (
	"context"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhedge"
)

func TestNilHedgerJustRunsTheOperation(t *testing.T) {
	var h *retryhedge.Hedger
	got, err := retryhedge.Do(t.Context(), h, func(ctx context.Context) (string, error) {
		assert.Same(t, t.Context(), ctx)
		return "partial", errFirst
	})
	assert.Equal(t, "partial", got)
	assert.Same(t, errFirst, err)
	assert.Zero(t, h.Stats())
}

func TestBadArgumentsAreRefusedBeforeAnythingRuns(t *testing.T) {
	never := func(context.Context) (string, error) { panic("ran") }
	tests := []struct {
		hedger *retryhedge.Hedger
		fn     operation
		want   string
	}{
		{&retryhedge.Hedger{Extra: -0.1}, never, "Extra is -0.1"},
		{&retryhedge.Hedger{Extra: 5}, never, "Extra is 5; want a share from 0 to 1, such as 0.05 for 5 %"},
		{&retryhedge.Hedger{Extra: math.NaN()}, never, "Extra is NaN"},
		{&retryhedge.Hedger{Extra: math.Inf(1)}, never, "Extra is +Inf"},
		{&retryhedge.Hedger{After: -time.Second}, never, "After is -1s"},
		{&retryhedge.Hedger{}, nil, "fn is nil"},
		{nil, nil, "fn is nil"},
	}
	for _, tt := range tests {
		t.Run(tt.want, func(t *testing.T) {
			_, err := retryhedge.Do(t.Context(), tt.hedger, tt.fn)
			require.ErrorIs(t, err, retry.ErrInvalidPolicy)
			assert.ErrorContains(t, err, tt.want)
			assert.Zero(t, tt.hedger.Stats().Calls)
		})
	}
}

func TestTheContextKeepsItsValuesAndEndsWithDo(t *testing.T) {
	type key struct{}
	for name, after := range map[string]time.Duration{"learning": 0, "no hedge needed": time.Hour, "hedged": ms} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx := context.WithValue(t.Context(), key{}, "value")
				winners, err := retryhedge.Do(ctx, &retryhedge.Hedger{After: after}, func(ctx context.Context) (context.Context, error) {
					assert.Equal(t, "value", ctx.Value(key{}))
					_, err := takes(10*ms, "", nil)(ctx)
					return ctx, err
				})
				require.NoError(t, err)
				assert.ErrorIs(t, winners.Err(), context.Canceled)
			})
		})
	}
}

func TestAHedgedCallIsOneAttemptOfAPolicy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := &retryhedge.Hedger{After: 10 * ms}
		attempts := []*copies{
			{first: takes(time.Hour, "", nil), second: takes(time.Hour, "", nil)},
			{first: takes(20*ms, "", errFirst), second: takes(20*ms, "", errSecond)},
			{first: takes(time.Hour, "", nil), second: takes(ms, "answer", nil)},
		}
		made := 0
		p := retry.Policy{MaxAttempts: 3, AttemptTimeout: time.Second}
		got, err := retry.DoValue(t.Context(), p, func(ctx context.Context) (string, error) {
			made++
			return retryhedge.Do(ctx, h, attempts[made-1].run)
		})
		require.NoError(t, err)
		assert.Equal(t, "answer", got)
		assert.Equal(t, retryhedge.Stats{Calls: 3, Hedges: 3, Wins: 1, After: 10 * ms}, h.Stats())
	})
}

func TestTheRunningAttemptIsStillHedgedAfterShutdown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shutdown := make(chan struct{})
		time.AfterFunc(5*ms, func() { close(shutdown) })
		c := &copies{first: takes(time.Hour, "", nil), second: takes(ms, "second", nil)}
		got, err := retry.DoValue(t.Context(), retry.Policy{Shutdown: shutdown}, func(ctx context.Context) (string, error) {
			return retryhedge.Do(ctx, &retryhedge.Hedger{After: 10 * ms}, c.run)
		})
		require.NoError(t, err)
		assert.Equal(t, "second", got)
	})
}

func TestACallThatNeedsNoHedgeAllocatesLittle(t *testing.T) {
	for name, h := range map[string]*retryhedge.Hedger{"learned": {}, "fixed": {After: time.Hour}} {
		t.Run(name, func(t *testing.T) {
			ctx := t.Context()
			allocs := testing.AllocsPerRun(10_000, func() {
				_, _ = retryhedge.Do(ctx, h, func(context.Context) (string, error) { return name, nil })
			})
			assert.LessOrEqual(t, allocs, 6.0)
			assert.Positive(t, h.Stats().After)
		})
	}
}
