package bench

import (
	"context"
	"testing"
	"time"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/hedgepolicy"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/retryhedge"
)

// hedgeCalls returns, for each library, a call that answers before its hedge is
// due. A delay of 0 is a learned one.
func hedgeCalls(b *testing.B, delay time.Duration, measure func(*testing.B, func() (int, error))) {
	ctx := context.Background()
	b.Run("lib=failsafe", func(b *testing.B) {
		policy := hedgepolicy.NewWithDelay[int](delay)
		if delay == 0 {
			policy = hedgepolicy.NewWithDelayQuantile[int](0.95, 400, 100)
		}
		executor := failsafe.With(policy).WithContext(ctx)
		op := func(failsafe.Execution[int]) (int, error) { return 1, nil }
		measure(b, func() (int, error) { return executor.GetWithExecution(op) })
	})
	b.Run("lib=retry", func(b *testing.B) {
		h := &retryhedge.Hedger{After: delay}
		op := func(context.Context) (int, error) { return 1, nil }
		call := func() (int, error) { return retryhedge.Do(ctx, h, op) }
		for h.Stats().After == 0 { // a call is cheaper while the Hedger is learning
			_, err := call()
			require.NoError(b, err)
		}
		measure(b, call)
	})
}

// BenchmarkHedgeLearned is hard on failsafe-go, whose learned delay has no floor:
// it hedges some of these calls. BenchmarkHedgeFixed has no hedge in either library.
func BenchmarkHedgeLearned(b *testing.B)       { hedgeCalls(b, 0, fromOneCore) }
func BenchmarkHedgeFixed(b *testing.B)         { hedgeCalls(b, time.Second, fromOneCore) }
func BenchmarkHedgeLearnedShared(b *testing.B) { hedgeCalls(b, 0, fromAllCores) }
func BenchmarkHedgeFixedShared(b *testing.B)   { hedgeCalls(b, time.Second, fromAllCores) }

func fromOneCore(b *testing.B, call func() (int, error)) {
	b.ReportAllocs()
	for b.Loop() {
		if got, err := call(); got != 1 {
			b.Fatalf("result %d, error %v", got, err)
		}
	}
}

func fromAllCores(b *testing.B, call func() (int, error)) {
	b.ReportAllocs()
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if got, err := call(); got != 1 {
				b.Errorf("result %d, error %v", got, err)
			}
		}
	})
}
