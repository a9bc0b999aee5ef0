package sim_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retry/retry"
	"github.com/retry/retry/bench/sim"
)

func TestWaitsOfConcurrentCallsOverlap(t *testing.T) {
	w := sim.NewWorld(sim.Seed)
	p := w.Adopt(retry.Policy{MaxAttempts: 3, Backoff: retry.Exponential{Base: 10 * time.Second}, Jitter: retry.NoJitter()})
	var seconds []float64
	for _, start := range []time.Duration{time.Second, 0} {
		w.Go(start, func() {
			assert.ErrorIs(t, p.Do(t.Context(), func(context.Context) error {
				seconds = append(seconds, w.Elapsed().Seconds())
				return sim.ErrDown
			}), sim.ErrDown)
		})
	}
	w.Run()
	assert.Equal(t, []float64{0, 1, 10, 11, 30, 31}, seconds)
}

func TestLimitEndsTheContextInVirtualTime(t *testing.T) {
	w := sim.NewWorld(sim.Seed)
	var seen []error
	w.Go(0, func() {
		assert.NoError(t, w.Adopt(retry.Policy{Budget: time.Minute}).Do(t.Context(), func(ctx context.Context) error {
			for range 2 {
				w.Sleep(40 * time.Second)
				seen = append(seen, ctx.Err())
			}
			return nil
		}))
	})
	w.Run()
	assert.Equal(t, []error{nil, context.DeadlineExceeded}, seen)
}

func TestCancelledLimitMovesNoTime(t *testing.T) {
	w := sim.NewWorld(sim.Seed)
	_, cancel := w.WithTimeout(t.Context(), time.Hour)
	cancel()
	w.Run()
	assert.Zero(t, w.Elapsed())
}

func TestSeedDecidesTheResult(t *testing.T) {
	herd := sim.Herd{Policy: retry.Unattended()}
	first := herd.Run(1, 40)
	assert.Equal(t, first, herd.Run(1, 40))
	assert.NotEqual(t, first, herd.Run(2, 40))
}
