package bench

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
)

// BenchmarkShared times first-try successes from every core. Of the peers, only
// avast and failsafe have something like a Throttle; the others run without.
func BenchmarkShared(b *testing.B) {
	for _, lib := range libraries {
		b.Run("lib="+lib.name, func(b *testing.B) {
			succeedInParallel(b, lib.build(context.Background(), schedule{base: time.Second, throttled: true}))
		})
	}
}

// BenchmarkRefilling is the worst case for a shared Throttle. A success only
// reads a full one, but writes to one that is short of tokens.
func BenchmarkRefilling(b *testing.B) {
	b.Run("lib=retry", func(b *testing.B) {
		const burst = 100
		p := retry.Policy{MaxAttempts: burst + 1, Backoff: retry.Fixed(0), Throttle: retry.NewThrottle(burst, 1e-9)}
		require.ErrorIs(b, p.Do(b.Context(), func(context.Context) error { return errFlaky }), errFlaky)
		require.Zero(b, p.Throttle.Tokens())

		succeedInParallel(b, shared(func(ctx context.Context, op operation) error { return p.Do(ctx, op) }))

		require.InEpsilon(b, float64(b.N)*1e-9, p.Throttle.Tokens(), 1e-6, "every success earned its share")
	})
}

func succeedInParallel(b *testing.B, forGoroutine func() runner) {
	ctx := context.Background()
	b.ReportAllocs()
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		// Padded, so that the cores' counters do not share a cache line.
		var count struct {
			attempts int
			_        [120]byte
		}
		op := func(context.Context) error { count.attempts++; return nil }
		run := forGoroutine()
		for calls := 1; pb.Next(); calls++ {
			if err := run(ctx, op); err != nil || count.attempts != calls {
				b.Errorf("%d attempts in %d calls, error %v", count.attempts, calls, err)
			}
		}
	})
	b.StopTimer()
}

// BenchmarkLine times a retry that joins a Throttle's line behind so many others, and leaves it at once.
func BenchmarkLine(b *testing.B) {
	for _, waiters := range []int{100, 100_000} {
		b.Run(fmt.Sprintf("waiters=%d/lib=retry", waiters), func(b *testing.B) {
			fail := func(context.Context) error { return errFlaky }
			p := retry.Policy{MaxAttempts: 2, Backoff: retry.Fixed(0), Throttle: retry.NewThrottle(1, 0), ThrottleWait: time.Hour}
			require.Error(b, p.Do(b.Context(), fail)) // takes the one token

			ctx, cancel := context.WithCancel(b.Context())
			var line sync.WaitGroup
			defer line.Wait()
			defer cancel()
			stuck := p
			stuck.Clock = clock.NewMock() // whose time stands still, so that the head never probes
			line.Go(func() { _ = stuck.Do(ctx, fail) })
			require.Eventually(b, func() bool { return p.Throttle.Waiting() == 1 }, time.Minute, time.Millisecond)
			for range waiters - 1 {
				line.Go(func() { _ = p.Do(ctx, fail) })
			}
			require.Eventually(b, func() bool { return p.Throttle.Waiting() == waiters }, time.Minute, time.Millisecond)
			runtime.GC()

			impatient := p
			impatient.ThrottleWait = 1
			b.ReportAllocs()
			for b.Loop() {
				if e, ok := impatient.Do(ctx, fail).(*retry.Error); !ok || e.Reason != retry.ReasonThrottled {
					b.Fatal(e)
				}
			}
		})
	}
}
