package bench

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// longWait outlasts the measurement, and fits cenkalti's default limit of 15 min.
const longWait = 5 * time.Minute

// BenchmarkWaiting reports the memory held by each call that has failed once and
// is waiting: its heap and its goroutine's stack. The runtime's record of the
// goroutine, the same for all, is left out.
func BenchmarkWaiting(b *testing.B) {
	for _, waiters := range []int{10_000, 100_000} {
		warmUp := sync.OnceFunc(func() { stockRuntime(waiters) })
		for _, lib := range libraries {
			b.Run(fmt.Sprintf("waiters=%d/lib=%s", waiters, lib.name), func(b *testing.B) {
				warmUp()
				var heap, stack float64
				for b.Loop() {
					held := holdWaiters(b, lib, waiters)
					heap, stack = held.heap/float64(waiters), held.stack/float64(waiters)
				}
				b.ReportMetric(0, "ns/op") // it would be the time of the harness
				b.ReportMetric(heap+stack, "B/waiter")
				b.ReportMetric(heap, "heap-B/waiter")
			})
		}
	}
}

func holdWaiters(b *testing.B, lib library, waiters int) memory {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	forGoroutine := lib.build(ctx, schedule{base: longWait})
	var attempts, cancelled atomic.Int64
	fail := func(context.Context) error { attempts.Add(1); return errFlaky }
	call := func() {
		if errors.Is(forGoroutine()(ctx, fail), context.Canceled) {
			cancelled.Add(1)
		}
	}

	before := liveMemory()
	var calls sync.WaitGroup
	for range waiters {
		calls.Go(call)
	}
	for attempts.Load() < int64(waiters) || othersAreBusy() {
		time.Sleep(time.Millisecond) // no library says when it has begun to wait
	}
	during := liveMemory()
	cancel()
	calls.Wait()

	require.EqualValues(b, waiters, attempts.Load(), "each call made one attempt")
	require.EqualValues(b, waiters, cancelled.Load(), "each call waited until it was cancelled")
	return memory{heap: during.heap - before.heap, stack: during.stack - before.stack}
}

// stockRuntime has the runtime make its records of goroutines, which it keeps
// for ever. Otherwise the first library would pay for those of all.
func stockRuntime(goroutines int) {
	release := make(chan struct{})
	var wg sync.WaitGroup
	for range goroutines {
		wg.Go(func() { <-release })
	}
	close(release)
	wg.Wait()
}

func othersAreBusy() bool {
	samples := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}, {Name: "/sched/goroutines/running:goroutines"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64()+samples[1].Value.Uint64() > 1
}

type memory struct{ heap, stack float64 }

func liveMemory() memory {
	// Stacks and pooled objects outlive one collection.
	runtime.GC()
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return memory{heap: float64(m.HeapAlloc), stack: float64(m.StackInuse)}
}
