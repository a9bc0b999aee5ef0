package retryhedge_test

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/retryhedge"
)

// repeat makes n calls, one after another.
func repeat(ctx context.Context, h *retryhedge.Hedger, n int, fn operation) {
	for range n {
		_, _ = retryhedge.Do(ctx, h, fn)
	}
}

func TestHedgesStayWithinExtraAndTheBurst(t *testing.T) {
	for _, extra := range []float64{0, 1e-300, 0.02, 0.5} {
		t.Run(fmt.Sprint(extra), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				h := &retryhedge.Hedger{Extra: extra, After: 10 * ms}
				repeat(t.Context(), h, 2000, takes(ms, "", nil)) // good times save up no more than the burst

				var callers sync.WaitGroup
				for range 4 {
					callers.Go(func() { repeat(t.Context(), h, 250, takes(time.Second, "", nil)) })
				}
				callers.Wait()

				allowed := 20 + 1000*cmp.Or(extra, 0.05)
				assert.LessOrEqual(t, float64(h.Stats().Hedges), allowed)
				assert.Greater(t, float64(h.Stats().Hedges), allowed-4)
			})
		})
	}
}

func TestTheFirstCopyGoesOnWhenNoHedgeIsLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := &retryhedge.Hedger{Extra: 0.001, After: ms}
		repeat(t.Context(), h, 20, takes(time.Second, "", nil))
		require.EqualValues(t, 20, h.Stats().Hedges, "the burst is there from the start")

		got, err := retryhedge.Do(t.Context(), h, takes(time.Second, "first", nil))
		require.NoError(t, err)
		assert.Equal(t, "first", got)
		assert.EqualValues(t, 20, h.Stats().Hedges)
	})
}

func TestFastFailuresTeachNothing(t *testing.T) {
	tests := map[string]func(context.Context, *retryhedge.Hedger){
		"refused":   func(ctx context.Context, h *retryhedge.Hedger) { repeat(ctx, h, 1000, takes(2*ms, "", errFirst)) },
		"not found": func(ctx context.Context, h *retryhedge.Hedger) { repeat(ctx, h, 1000, takes(2*ms, "", errNotFound)) },
		"cancelled before it began": func(ctx context.Context, h *retryhedge.Hedger) {
			ctx, cancel := context.WithCancel(ctx)
			cancel()
			repeat(ctx, h, 1000, takes(time.Second, "", nil))
		},
	}
	for name, fail := range tests {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				h := new(retryhedge.Hedger)
				fail(t.Context(), h)
				assert.Zero(t, h.Stats().After)

				repeat(t.Context(), h, 400, takes(50*ms, "", nil))
				fail(t.Context(), h)
				assert.InEpsilon(t, 50*ms, h.Stats().After, 0.05)
				assert.Zero(t, h.Stats().Hedges)
			})
		})
	}
}

func TestAFirstCopyThatWasCutOffCountsWithTheTimeThatItRan(t *testing.T) {
	stuck := takes(time.Hour, "", nil)
	t.Run("by the caller", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			h := new(retryhedge.Hedger)
			for range 100 {
				ctx, cancel := context.WithTimeout(t.Context(), 80*ms)
				repeat(ctx, h, 1, stuck)
				cancel()
			}
			assert.InEpsilon(t, 80*ms, h.Stats().After, 0.05)
		})
	})
	t.Run("by the hedge", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			h := new(retryhedge.Hedger)
			repeat(t.Context(), h, 480, takes(10*ms, "", nil))
			for range 20 {
				repeat(t.Context(), h, 1, (&copies{first: stuck, second: takes(70*ms, "", nil)}).run)
			}
			assert.InEpsilon(t, 80*ms, h.Stats().After, 0.05)
		})
	})
}
