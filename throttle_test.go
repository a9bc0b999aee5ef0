package retry_test

import (
	"context"
	"io"
	"math"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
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
