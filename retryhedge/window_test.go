package retryhedge_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retry/retry/retryhedge"
)

// server draws the latency of each copy from a seeded source.
type server struct {
	mu      sync.Mutex
	rand    *rand.Rand
	latency func(*rand.Rand) time.Duration
}

func newServer(latency func(*rand.Rand) time.Duration) *server {
	return &server{rand: rand.New(rand.NewPCG(1, 2)), latency: latency}
}

func (s *server) call(ctx context.Context) (string, error) {
	s.mu.Lock()
	d := s.latency(s.rand)
	s.mu.Unlock()
	return takes(d, "", nil)(ctx)
}

// about returns latencies within a fifth of d.
func about(d time.Duration) func(*rand.Rand) time.Duration {
	return func(r *rand.Rand) time.Duration { return d*4/5 + time.Duration(r.Int64N(int64(d*2/5))) }
}

// offer starts n calls at a steady rate, and returns their latencies, sorted.
func offer(ctx context.Context, h *retryhedge.Hedger, s *server, n, perSecond int) []time.Duration {
	latencies := make([]time.Duration, n)
	var calls sync.WaitGroup
	for i := range n {
		calls.Go(func() {
			start := time.Now()
			_, _ = retryhedge.Do(ctx, h, s.call)
			latencies[i] = time.Since(start)
		})
		time.Sleep(time.Second / time.Duration(perSecond))
	}
	calls.Wait()
	slices.Sort(latencies)
	return latencies
}

func TestTheTailFallsTwentyFoldForTwoPercentMoreCalls(t *testing.T) {
	tests := map[string]func(*rand.Rand) time.Duration{
		"about 10 ms":   about(10 * ms),
		"exactly 10 ms": func(*rand.Rand) time.Duration { return 10 * ms },
	}
	for name, usual := range tests {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				const calls = 30_000
				h := &retryhedge.Hedger{Extra: 0.02}
				s := newServer(func(r *rand.Rand) time.Duration {
					if r.IntN(100) == 0 {
						return time.Second
					}
					return usual(r)
				})
				latencies := offer(t.Context(), h, s, calls, 500)
				assert.LessOrEqual(t, latencies[calls*999/1000], time.Second/20)
				assert.LessOrEqual(t, h.Stats().Hedges, int64(calls*2/100))
			})
		})
	}
}

func TestTheLearnedDelaySpendsALittleUnderExtra(t *testing.T) {
	for _, extra := range []float64{0.05, 0.3, 0.84, 1} {
		t.Run(fmt.Sprint(extra), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				const calls = 5000
				h := &retryhedge.Hedger{Extra: extra}
				s := newServer(func(r *rand.Rand) time.Duration { return time.Duration(r.ExpFloat64() * float64(time.Second)) })
				repeat(t.Context(), h, calls, s.call)
				assert.InDelta(t, 0.85, float64(h.Stats().Hedges)/calls/extra, 0.15)
			})
		})
	}
}

func TestTheDelayFollowsASlowdownAndComesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const calls, perSecond = 2500, 500
		h := &retryhedge.Hedger{Extra: 0.02}
		for _, usual := range []time.Duration{10 * ms, 100 * ms, 10 * ms} {
			before := h.Stats().Hedges
			offer(t.Context(), h, newServer(about(usual)), calls, perSecond)
			assert.InEpsilon(t, usual*6/5, h.Stats().After, 0.05)
			assert.LessOrEqual(t, h.Stats().Hedges-before, int64(calls*2/100+20))
		}
	})
}

func TestItLearnsAtOneCallASecondAndHedgesNothingUntilThen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, s := new(retryhedge.Hedger), newServer(about(10*ms))
		offer(t.Context(), h, s, 98, 1)
		repeat(t.Context(), h, 1, takes(time.Hour, "", nil))
		assert.Equal(t, retryhedge.Stats{Calls: 99}, h.Stats())

		offer(t.Context(), h, s, 1, 1)
		assert.InEpsilon(t, 12*ms, h.Stats().After, 0.05)
	})
}

func TestTheLearnedDelayIsAtLeastAMillisecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := new(retryhedge.Hedger)
		repeat(t.Context(), h, 400, takes(time.Second, "", nil))
		repeat(t.Context(), h, 400, takes(time.Microsecond, "", nil))
		assert.Equal(t, ms, h.Stats().After)
	})
}

func TestATinyExtraNeverFinishesLearning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := &retryhedge.Hedger{Extra: 5e-324}
		repeat(t.Context(), h, 100, takes(time.Second, "", nil))
		assert.Equal(t, retryhedge.Stats{Calls: 100}, h.Stats())
	})
}
