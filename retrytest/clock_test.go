package retrytest_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/retrytest"
)

func TestWaitsAreRecordedAndSleepIsNot(t *testing.T) {
	var clock retrytest.Clock
	start := time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)
	assert.Equal(t, start, clock.Now())
	assert.Equal(t, start.Add(time.Hour), <-clock.After(time.Hour))
	<-clock.After(0)
	<-clock.After(-time.Hour)
	require.NoError(t, clock.Sleep(t.Context(), time.Minute))
	assert.Equal(t, []time.Duration{time.Hour}, clock.Waits())
	assert.Equal(t, time.Hour+time.Minute, clock.Elapsed())
}

func TestSleepStopsAtItsOwnLimitOnly(t *testing.T) {
	clock := retrytest.NewClock()
	other, cancelOther := clock.WithTimeout(t.Context(), time.Second)
	defer cancelOther()
	outer, cancelOuter := clock.WithTimeout(t.Context(), time.Minute)
	defer cancelOuter()
	between, cancelBetween := context.WithCancel(outer)
	defer cancelBetween()
	inner, cancelInner := clock.WithTimeout(between, time.Hour)
	defer cancelInner()
	derived, cancelDerived := context.WithCancel(inner)
	defer cancelDerived()

	assert.Equal(t, context.DeadlineExceeded, clock.Sleep(derived, 2*time.Hour))
	assert.Equal(t, time.Minute, clock.Elapsed())
	assert.Equal(t, context.DeadlineExceeded, other.Err())
}

func TestContextEndsLikeARealOne(t *testing.T) {
	clock := retrytest.NewClock()
	past, cancelPast := clock.WithTimeout(t.Context(), -time.Second)
	defer cancelPast()
	assert.Equal(t, context.DeadlineExceeded, past.Err())

	ctx, cancel := clock.WithTimeout(t.Context(), time.Second)
	_, shown := ctx.Deadline()
	assert.False(t, shown)
	cancel()
	assert.Equal(t, context.Canceled, clock.Sleep(ctx, time.Hour))
	assert.Zero(t, clock.Elapsed())
	<-clock.After(time.Hour)
	assert.Equal(t, context.Canceled, ctx.Err())
}

func TestConcurrentWaitsAddUp(t *testing.T) {
	clock := retrytest.NewClock()
	var wg sync.WaitGroup
	for range 100 {
		wg.Go(func() {
			_, cancel := clock.WithTimeout(t.Context(), time.Millisecond)
			defer cancel()
			<-clock.After(time.Second)
		})
	}
	wg.Wait()
	assert.Len(t, clock.Waits(), 100)
	assert.Equal(t, 100*time.Second, clock.Elapsed())
}

func TestSleepStopsAtTheLimitThroughAnyWrapping(t *testing.T) {
	type key struct{}
	clock := retrytest.NewClock()
	limited, release := clock.WithTimeout(t.Context(), time.Second)
	defer release()
	ctx, cancel := context.WithCancel(context.WithValue(limited, key{}, "span"))
	defer cancel()

	assert.Equal(t, context.DeadlineExceeded, clock.Sleep(ctx, time.Hour))
	assert.Equal(t, time.Second, clock.Elapsed())
}

func TestCleanUpOutlivesTheLimit(t *testing.T) {
	clock := retrytest.NewClock()
	limited, release := clock.WithTimeout(t.Context(), time.Second)
	defer release()
	<-clock.After(time.Minute)

	detached, cancel := context.WithCancel(context.WithoutCancel(limited))
	defer cancel()
	ctx, releaseOwn := clock.WithTimeout(detached, time.Hour)
	defer releaseOwn()
	assert.NoError(t, clock.Sleep(ctx, time.Minute))
}
