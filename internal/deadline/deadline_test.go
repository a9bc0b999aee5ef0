package deadline_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retry/retry/internal/deadline"
)

type manualClock struct{ now time.Time }

func (c *manualClock) Now() time.Time { return c.now }

func TestContextEndsWhenItsClockHasPassedThoughNobodyCalledEnd(t *testing.T) {
	clock := new(manualClock)
	ctx := deadline.New(t.Context(), clock, time.Second)
	child, cancel := context.WithCancel(ctx)
	defer cancel()
	assert.NoError(t, ctx.Err())

	clock.now = clock.now.Add(time.Second)
	assert.Equal(t, context.DeadlineExceeded, ctx.Err())
	assert.Equal(t, context.DeadlineExceeded, child.Err(), "in the same step")
}

func TestWhoSeesALimit(t *testing.T) {
	clock := new(manualClock)
	ctx := deadline.New(t.Context(), clock, time.Second)
	afterDetach, cancel := context.WithCancel(deadline.Detach(ctx))
	defer cancel()

	assert.Equal(t, time.Second, deadline.Left(deadline.New(ctx, clock, time.Hour), clock), "an inner limit is no longer")
	assert.Equal(t, deadline.None, deadline.Left(ctx, new(manualClock)), "another clock")
	assert.Equal(t, deadline.None, deadline.Left(ctx, nil), "the system's clock")
	assert.Equal(t, deadline.None, deadline.Left(context.WithoutCancel(ctx), clock))
	assert.Equal(t, deadline.None, deadline.Left(afterDetach, clock))
}

func TestOnDoneRunsWithinEndUnlessItWasStopped(t *testing.T) {
	ctx, ran := deadline.New(t.Context(), new(manualClock), time.Second), ""
	stopKept := deadline.OnDone(ctx, func() { ran += "kept" })
	assert.True(t, deadline.OnDone(ctx, func() { ran += "stopped" })())

	ctx.End(context.Canceled)
	ctx.End(context.DeadlineExceeded)
	assert.Equal(t, "kept", ran)
	assert.False(t, stopKept())
	assert.Equal(t, context.Canceled, ctx.Err(), "the first end counts")

	late := make(chan struct{})
	deadline.OnDone(ctx, func() { close(late) })
	<-late
}
