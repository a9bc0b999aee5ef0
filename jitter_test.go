package retry_test

import (
	"context"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retrytest"
)

func TestJitterRanges(t *testing.T) {
	for name, tt := range map[string]struct {
		jitter   retry.Jitter
		previous time.Duration
		lo, mid  time.Duration
	}{
		"ranged":             {retry.RangedJitter(0.5, 2.5), 0, 4 * sec, 12 * sec},
		"full":               {retry.FullJitter(), 0, 0, 4 * sec},
		"equal":              {retry.EqualJitter(), 0, 4 * sec, 6 * sec},
		"decorrelated first": {retry.DecorrelatedJitter(), 0, 8 * sec, 16 * sec},
		"decorrelated later": {retry.DecorrelatedJitter(), 20 * sec, 8 * sec, 34 * sec},
		"none":               {retry.NoJitter(), 0, 8 * sec, 8 * sec},
	} {
		assert.Equal(t, tt.lo, tt.jitter.Apply(8*sec, tt.previous, 0), name)
		assert.Equal(t, tt.mid, tt.jitter.Apply(8*sec, tt.previous, 0.5), name)
	}
}

func TestOwnJitterSeesTheEpisodesPreviousWait(t *testing.T) {
	add := retry.JitterFunc(func(nominal, previous time.Duration, _ float64) time.Duration { return nominal + previous })
	tr := playErrors(retry.Policy{Backoff: retry.Fixed(sec), Jitter: add}, errFlaky, errFlaky, errFlaky, retry.Progress(errFlaky), nil)
	assert.Equal(t, durations{sec, 2 * sec, 3 * sec, sec}, tr.waits)
}

// draw returns n waits after the given attempt, sorted.
func draw(t *testing.T, p retry.Policy, n, attempt int, err error) durations {
	t.Helper()
	p.MaxAttempts, p.Rand = retry.Unlimited, seeded(7).Float64
	waits := make(durations, n)
	for i := range waits {
		var giveUp error
		waits[i], giveUp = p.Next(retry.Attempt{Number: attempt, Err: err})
		require.NoError(t, giveUp)
	}
	slices.Sort(waits)
	return waits
}

func TestWaitsAtTheCapStaySpreadOut(t *testing.T) {
	for name, jitter := range realJitters() {
		waits := draw(t, retry.Policy{MaxDelay: 20 * sec, Jitter: jitter}, 1000, 10, errFlaky)
		assert.LessOrEqual(t, waits[999], 20*sec, name)
		assert.Greater(t, waits[900]-waits[100], 5*sec, name)
		assert.Len(t, slices.Compact(waits), 1000, name)
	}
}

func TestFortyJobsDoNotComeBackTogether(t *testing.T) {
	for _, attempt := range []int{1, 20} { // the second is at the cap
		perSecond := map[time.Duration]int{}
		p := retry.Unattended()
		for _, wait := range draw(t, p, 40, attempt, errFlaky) {
			perSecond[wait.Truncate(sec)]++
		}
		for second, jobs := range perSecond {
			assert.LessOrEqual(t, jobs, 5, "after attempt %d, at %v", attempt, second)
		}
	}
}

func TestExtremeWaitsNeverGoNegative(t *testing.T) {
	jitters := realJitters()
	jitters["huge"] = retry.RangedJitter(0, math.MaxFloat64)
	jitters["negative"] = retry.JitterFunc(func(_, _ time.Duration, _ float64) time.Duration { return math.MinInt64 })
	for name, jitter := range jitters {
		for _, backoff := range []retry.Backoff{retry.Fixed(0), retry.Fixed(1), retry.Fixed(longest), retry.Exponential{}} {
			tr := playErrors(retry.Policy{MaxAttempts: 1026, Backoff: backoff, MaxDelay: longest, Jitter: jitter}, errFlaky)
			require.Len(t, tr.waits, 1025, name)
			assert.GreaterOrEqual(t, slices.Min(tr.waits), time.Duration(0), name)
		}
	}
}

func TestRandOutOfRangeStaysInsideTheJitter(t *testing.T) {
	for _, r := range []float64{math.NaN(), math.Inf(1), -1, 1, 7} {
		wait, err := retry.Policy{Rand: func() float64 { return r }}.Next(retry.Attempt{Number: 1, Err: errFlaky})
		require.NoError(t, err)
		assert.InDelta(t, sec, wait, float64(500*ms))
	}
}

func TestHintIsAFloor(t *testing.T) {
	for name, tt := range map[string]struct {
		policy retry.Policy
		lo, hi time.Duration
	}{
		"spread upward, past the cap": {retry.Policy{MaxDelay: sec}, 30 * sec, 36 * sec},
		"never past MaxRetryAfter":    {retry.Policy{MaxRetryAfter: 31 * sec}, 30 * sec, 31 * sec},
		"exact without jitter":        {retry.Policy{Jitter: retry.NoJitter()}, 30 * sec, 30 * sec},
		"a longer schedule stands":    {retry.Policy{Jitter: retry.NoJitter(), Backoff: retry.Fixed(hour)}, hour, hour},
	} {
		waits := draw(t, tt.policy, 1000, 1, retry.WithRetryAfter(errFlaky, 30*sec))
		assert.GreaterOrEqual(t, waits[0], tt.lo, name)
		assert.LessOrEqual(t, waits[999], tt.hi, name)
		assert.GreaterOrEqual(t, waits[999]-waits[0], (tt.hi-tt.lo)*9/10, name)
	}
}

func TestJitterDoesNotSpoilAHintThatFits(t *testing.T) {
	hinted := retry.WithRetryAfter(errFlaky, 30*sec)
	for seed := range uint64(200) {
		for _, backoff := range []retry.Backoff{nil, retry.Fixed(29 * sec), retry.Fixed(31 * sec)} {
			for _, byDeadline := range []bool{false, true} {
				clock := retrytest.NewClock()
				p := retry.Policy{MaxAttempts: 2, Backoff: backoff, Budget: 33 * sec, Clock: clock, Rand: seeded(seed).Float64}
				deadline := hour
				if byDeadline {
					deadline, p.Budget = p.Budget, 0
				}
				ctx, cancel := clock.WithTimeout(t.Context(), deadline)
				e := gaveUp(t, p.Do(ctx, func(context.Context) error { return hinted }), retry.ReasonAttempts)
				cancel()
				require.GreaterOrEqual(t, e.Elapsed, 30*sec)
			}
		}
	}
}
