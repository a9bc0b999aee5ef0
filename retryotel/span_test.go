package retryotel_test

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/retry/retry"
	"github.com/retry/retry/retrytest"
)

func encode(attrs []attribute.KeyValue) string {
	set := attribute.NewSet(attrs...)
	return set.Encoded(attribute.DefaultEncoder())
}

func events(s sdktrace.ReadOnlySpan) (all []string) {
	for _, e := range s.Events() {
		all = append(all, e.Name+": "+encode(e.Attributes))
	}
	return all
}

func TestAFirstTryAddsNothingToATrace(t *testing.T) {
	tel := newTelemetry(t)
	require.NoError(t, tel.do(tel.instrument(named("op")), fails()))
	require.Equal(t, []string{"/caller"}, tel.tree())
	assert.Empty(t, events(tel.spans.Ended()[0]))
}

func TestLaterAttemptsHaveSpansAndTheCallerHasEvents(t *testing.T) {
	tel := newTelemetry(t)
	require.Error(t, tel.do(tel.instrument(named("op")), fails(errFlaky, retry.ErrNotReady, retry.Permanent(errFlaky))))

	require.Equal(t, []string{"/caller/retry op", "/caller/retry op", "/caller"}, tel.tree())
	poll, failed, caller := tel.spans.Ended()[0], tel.spans.Ended()[1], tel.spans.Ended()[2]
	assert.Equal(t, "retry.attempt=2,retry.name=op,retry.result=not_ready", encode(poll.Attributes()))
	assert.Equal(t, codes.Unset, poll.Status().Code)
	assert.Equal(t, "error.type=permanent,retry.attempt=3,retry.name=op,retry.result=permanent", encode(failed.Attributes()))
	assert.Equal(t, codes.Error, failed.Status().Code)
	assert.Equal(t, codes.Unset, caller.Status().Code)
	assert.Equal(t, []string{
		"retry.wait: retry.attempt=1,retry.name=op,retry.result=transient,retry.wait.duration=1",
		"retry.wait: retry.attempt=2,retry.name=op,retry.result=not_ready,retry.wait.duration=2",
		"retry.give_up: retry.attempts=3,retry.name=op,retry.outcome=permanent",
	}, events(caller))
	assert.NotContains(t, fmt.Sprintf("%+v", tracetest.SpanStubsFromReadOnlySpans(tel.spans.Ended())), "SECRET")
}

func TestTimeoutsAndThenASuccessAreNoErrorForTheCaller(t *testing.T) {
	tel, clock := newTelemetry(t), retrytest.NewClock()
	takes := 3 * time.Second
	require.NoError(t, tel.do(tel.instrument(retry.Policy{AttemptTimeout: time.Second / 2, Clock: clock}), func(ctx context.Context) error {
		takes -= time.Second
		return clock.Sleep(ctx, takes)
	}))

	assert.Equal(t, []string{"/caller/retry", "/caller/retry", "/caller"}, tel.tree())
	for i, want := range []codes.Code{codes.Error, codes.Unset, codes.Unset} {
		assert.Equal(t, want, tel.spans.Ended()[i].Status().Code, "span %d", i)
	}
}

func TestNoSpanIsLeftOpenByAnAbruptEnd(t *testing.T) {
	crash := func(context.CancelFunc) { panic("boom") }
	tests := []struct {
		name, where string
		end         func(context.CancelFunc)
		wantPanic   bool
	}{
		{"a panic", "operation", crash, true},
		{"a panic", "BeforeAttempt", crash, true},
		{"a panic", "AfterAttempt", crash, true},
		{"Goexit", "operation", func(context.CancelFunc) { runtime.Goexit() }, false},
		{"a cancellation", "operation", func(cancel context.CancelFunc) { cancel() }, false},
	}
	for _, tt := range tests {
		t.Run(tt.name+" in "+tt.where, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			attempts := 0
			reach := func(where string) {
				if attempts == 2 && where == tt.where {
					tt.end(cancel)
				}
			}
			tel, p := newTelemetry(t), named("op")
			p.BeforeAttempt = func(context.Context, retry.Attempt) context.Context { attempts++; reach("BeforeAttempt"); return nil }
			p.AfterAttempt = func(context.Context, retry.Attempt) { reach("AfterAttempt") }

			var caller sync.WaitGroup
			caller.Go(func() {
				defer func() { assert.Equal(t, tt.wantPanic, recover() == "boom") }()
				assert.Error(t, tel.instrument(p).Do(ctx, func(context.Context) error { reach("operation"); return errFlaky }))
			})
			caller.Wait()
			assert.Equal(t, []string{"/retry op"}, tel.tree())
		})
	}
}

func TestANestedLoopLeavesTheEnclosingSpanAlone(t *testing.T) {
	for _, innerName := range []string{"outer", "inner"} {
		t.Run(innerName, func(t *testing.T) {
			tel := newTelemetry(t)
			outer := tel.instrument(named("outer"))
			inner := outer
			if innerName == "inner" {
				inner = tel.instrument(named("inner"))
			}
			outerResult := fails(errFlaky)
			require.NoError(t, tel.do(outer, func(ctx context.Context) error {
				require.NoError(t, inner.Do(ctx, fails(errFlaky)))
				assert.True(t, trace.SpanFromContext(ctx).IsRecording())
				return outerResult(ctx)
			}))

			assert.Equal(t, []string{"/caller/retry " + innerName, "/caller/retry outer/retry " + innerName, "/caller/retry outer", "/caller"}, tel.tree())
			want := series{"true outer transient": 1, "false outer success": 1}
			want["true "+innerName+" transient"] += 2
			want["false "+innerName+" success"] += 2
			assert.Equal(t, want, tel.series("retry.attempts"))
		})
	}
}

func TestThePolicysOwnSpansNestAndEnd(t *testing.T) {
	tel, p := newTelemetry(t), named("op")
	p.BeforeAttempt = func(ctx context.Context, _ retry.Attempt) context.Context {
		ctx, _ = tel.tracers.Tracer("test").Start(ctx, "own")
		return ctx
	}
	p.AfterAttempt = func(ctx context.Context, _ retry.Attempt) { trace.SpanFromContext(ctx).End() }
	require.NoError(t, tel.do(tel.instrument(p), fails(errFlaky)))
	assert.Equal(t, []string{"/caller/own", "/caller/retry op/own", "/caller/retry op", "/caller"}, tel.tree())
}
