package retry_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retry/retry"
)

func TestWaits(t *testing.T) {
	busy := retry.Mark(errFlaky, retry.ClassOverloaded)
	linear := retry.BackoffFunc(func(n int, _ retry.Attempt) time.Duration { return time.Duration(n-2) * hour })
	for name, tt := range map[string]struct {
		policy retry.Policy
		err    error
		waits  durations
	}{
		"zero policy":             {retry.Policy{}, errFlaky, durations{sec, 2 * sec, 4 * sec, 8 * sec}},
		"last step repeats":       {retry.Policy{Backoff: retry.Steps{0, hour}}, errFlaky, durations{0, hour, hour, hour}},
		"default cap":             {retry.Policy{Backoff: retry.Exponential{Base: ms, Factor: 10}}, errFlaky, durations{ms, 10 * ms, 30 * ms, 30 * ms}},
		"default cap by pointer":  {retry.Policy{Backoff: &retry.Exponential{Factor: 10}}, errFlaky, durations{sec, 10 * sec, 30 * sec, 30 * sec}},
		"cap of the larger base":  {retry.Policy{Backoff: retry.Exponential{Factor: 10, OverloadBase: 2 * sec}}, errFlaky, durations{sec, 10 * sec, minute, minute}},
		"overloaded starts later": {retry.Policy{Backoff: retry.Exponential{OverloadBase: minute}}, busy, durations{minute, 2 * minute, 4 * minute, 8 * minute}},
		"no overload base":        {retry.Policy{}, busy, durations{sec, 2 * sec, 4 * sec, 8 * sec}},
		"own, negative, uncapped": {retry.Policy{Backoff: linear}, errFlaky, durations{0, 0, hour, 2 * hour}},
		"own, capped":             {retry.Policy{Backoff: linear, MaxDelay: minute}, errFlaky, durations{0, 0, minute, minute}},
		"huge factor": {
			retry.Policy{Backoff: retry.Exponential{Base: longest, Factor: math.MaxFloat64}}, errFlaky, durations{longest, longest, longest, longest},
		},
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, tt.waits, playErrors(tt.policy, tt.err).waits) })
	}
}

func TestDoublingDoesNotOverflow(t *testing.T) {
	waits := playErrors(retry.Policy{MaxAttempts: 1026, MaxDelay: 30 * sec}, errFlaky).waits
	assert.Equal(t, durations{30 * sec, 30 * sec, 30 * sec}, durations{waits[33], waits[63], waits[1024]})
}

func TestCapIsNotAStop(t *testing.T) {
	assert.Len(t, playErrors(retry.Policy{MaxAttempts: 20, MaxDelay: minute}, errFlaky).starts, 20)
}

func TestDelayTakesAnyNumber(t *testing.T) {
	for _, b := range []retry.Backoff{retry.Fixed(-1), retry.Steps{}, retry.Steps{sec}, retry.Exponential{Factor: math.NaN()}, retry.Exponential{}} {
		for _, n := range []int{math.MinInt, 0, 1, math.MaxInt} {
			assert.GreaterOrEqual(t, b.Delay(n, retry.Attempt{}), time.Duration(0), "%#v at %d", b, n)
		}
	}
}
