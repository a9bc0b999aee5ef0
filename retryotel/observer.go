package retryotel

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/retry/retry"
)

// waitBuckets are in seconds, from 1 ms to 10 min.
var waitBuckets = []float64{0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600}

// observer has the hooks of an instrumented policy.
type observer struct {
	own       retry.Policy // as the user gave it, for its hooks
	providers providers

	tracer          trace.Tracer
	calls, attempts metric.Int64Counter
	waits           metric.Float64Histogram
	successes       successCache
}

func newObserver(p retry.Policy, to providers) *observer {
	p.Throttle, p.Pacer = nil, nil // the hooks must not keep them alive
	meter := to.meter.Meter(scope)
	return &observer{
		own:       p,
		providers: to,
		tracer:    to.tracer.Tracer(scope),
		calls: handled(meter.Int64Counter("retry.calls", metric.WithUnit("{call}"),
			metric.WithDescription("Calls that have ended, in success or by giving up."))),
		attempts: handled(meter.Int64Counter("retry.attempts", metric.WithUnit("{attempt}"),
			metric.WithDescription("Attempts that have ended, first ones and polls included."))),
		waits: handled(meter.Float64Histogram("retry.wait.duration", metric.WithUnit("s"),
			metric.WithDescription("The backoff before each retry or poll."), metric.WithExplicitBucketBoundaries(waitBuckets...))),
		successes: successCache{usual: newSuccess(p.Name)},
	}
}

func (o *observer) beforeAttempt(ctx context.Context, coming retry.Attempt) context.Context {
	if o.answersProbe(ctx) {
		return ctx
	}
	enclosing := retryIn(ctx)
	if coming.Err != nil {
		return o.beforeRetry(ctx, coming, enclosing)
	}
	ctx = o.ownBeforeAttempt(ctx, coming)
	if enclosing != nil {
		return withRetry(ctx, nil) // or afterAttempt would end the enclosing loop's span
	}
	return ctx
}

// beforeRetry starts the span first, so that the user's hook runs inside it.
func (o *observer) beforeRetry(ctx context.Context, coming retry.Attempt, enclosing *retrySpan) context.Context {
	ctx, span := startRetry(ctx, o.tracer, coming)
	returned := false
	defer func() {
		if !returned { // the user's hook panicked, so no AfterAttempt will follow
			span.End()
		}
	}()
	ctx = o.ownBeforeAttempt(ctx, coming)
	returned = true

	if inner := retryIn(ctx); inner != enclosing {
		span.inner = inner
	}
	return withRetry(ctx, span)
}

func (o *observer) ownBeforeAttempt(ctx context.Context, coming retry.Attempt) context.Context {
	if o.own.BeforeAttempt != nil {
		if next := o.own.BeforeAttempt(ctx, coming); next != nil {
			return next
		}
	}
	return ctx
}

func (o *observer) afterAttempt(ctx context.Context, a retry.Attempt) {
	if o.answersProbe(ctx) {
		return
	}
	span := retryIn(ctx)
	first := span == nil
	if !first {
		defer span.finish(a)
	}
	if first && a.Err == nil {
		o.attempts.Add(ctx, 1, o.successes.of(a.Name).firstAttempt...)
	} else {
		o.attempts.Add(ctx, 1, attemptAttributes(a.Name, result(a), first))
	}
	if o.own.AfterAttempt != nil {
		o.own.AfterAttempt(ctx, a)
	}
}

func (o *observer) onRetry(ctx context.Context, failed retry.Attempt, wait time.Duration) {
	if o.answersProbe(ctx) {
		return
	}
	o.waits.Record(ctx, wait.Seconds(), metric.WithAttributes(nameKey.String(failed.Name)))
	if caller := trace.SpanFromContext(ctx); caller.IsRecording() {
		caller.AddEvent("retry.wait", trace.WithAttributes(nameKey.String(failed.Name),
			attemptKey.Int(failed.Number), resultKey.String(result(failed)), waitKey.Float64(wait.Seconds())))
	}
	if o.own.OnRetry != nil {
		o.own.OnRetry(ctx, failed, wait)
	}
}

func (o *observer) onSuccess(ctx context.Context, a retry.Attempt) {
	if o.answersProbe(ctx) {
		return
	}
	o.calls.Add(ctx, 1, o.successes.of(a.Name).call...)
	if o.own.OnSuccess != nil {
		o.own.OnSuccess(ctx, a)
	}
}

func (o *observer) onGiveUp(ctx context.Context, e *retry.Error) error {
	if o.answersProbe(ctx) {
		return nil
	}
	o.calls.Add(ctx, 1, callAttributes(e.Name, e.Reason.String()))
	if caller := trace.SpanFromContext(ctx); caller.IsRecording() {
		caller.AddEvent("retry.give_up", trace.WithAttributes(nameKey.String(e.Name),
			outcomeKey.String(e.Reason.String()), attemptsKey.Int(e.Attempts)))
	}
	if o.own.OnGiveUp != nil {
		return o.own.OnGiveUp(ctx, e)
	}
	return nil
}
