package bench

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retrytest"
)

// BenchmarkPacer times a first-try success with no Pacer, and with one that is off.
func BenchmarkPacer(b *testing.B) {
	ctx := context.Background()
	for _, with := range []struct {
		name   string
		policy retry.Policy
	}{{"nil", retry.Policy{}}, {"off", retry.Policy{Pacer: retry.NewPacer()}}} {
		b.Run("cores=one/pacer="+with.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := with.policy.Do(ctx, func(context.Context) error { return nil }); err != nil {
					b.Fatal(err)
				}
			}
		})
		b.Run("cores=all/pacer="+with.name, func(b *testing.B) { succeedInParallel(b, shared(with.policy.Do)) })
	}
}

// BenchmarkPacerQueue times a retry that waits among so many others, with and without an
// OnWarn that holds each of them up until all are in it.
func BenchmarkPacerQueue(b *testing.B) {
	for _, warns := range []bool{false, true} {
		for _, waiters := range []int{100, 1000, 10_000, 100_000} {
			b.Run(fmt.Sprintf("OnWarn=%v/waiters=%d", warns, waiters), func(b *testing.B) {
				for b.Loop() {
					queueRetries(b, waiters, warns)
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*waiters), "ns/op")
			})
		}
	}
}

// stopped is a clock on which no wait ends.
type stopped struct{ *retrytest.Clock }

func (stopped) After(time.Duration) <-chan time.Time { return nil }

// queueRetries has calls fail once while a Pacer is off, and their retries queue up behind one that
// never wakes until all are there. Waits are free on the test clock, which leaves goroutines and the queue.
func queueRetries(b *testing.B, waiters int, warns bool) {
	ctx, clock := context.Background(), retrytest.NewClock()
	p := retry.Policy{Pacer: retry.NewPacer(), Clock: clock, Backoff: retry.Fixed(0)}
	var warned, done sync.WaitGroup
	if warns {
		warned.Add(waiters)
		p.WarnAfter, p.OnWarn = time.Millisecond, func(context.Context, retry.Attempt) { warned.Done(); warned.Wait() }
	}
	settle := func() {
		for othersAreBusy() {
			runtime.Gosched()
		}
	}
	fail := make(chan struct{})
	for range waiters {
		done.Go(func() {
			result := errFlaky
			assert.NoError(b, p.Do(ctx, func(context.Context) error {
				defer func() { result = nil }()
				<-fail
				return result
			}))
		})
	}
	settle()
	head := retry.Policy{Pacer: p.Pacer, Clock: stopped{clock}, MaxAttempts: 1}
	refuse := func(context.Context) error { return retry.Mark(errFlaky, retry.ClassOverloaded) }
	for p.Pacer.Rate() == 0 {
		_ = head.Do(ctx, refuse)
	}
	blocking, leave := context.WithCancel(ctx)
	done.Go(func() { _ = head.Do(blocking, refuse) })
	settle()
	close(fail)
	settle()
	require.NoError(b, clock.Sleep(ctx, time.Millisecond))
	warned.Wait()
	settle()
	leave()
	done.Wait()
}
