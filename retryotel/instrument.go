// Package retryotel reports what a retry.Policy does to OpenTelemetry, as metrics
// and traces. It is a module of its own, and depends on OpenTelemetry's API alone.
//
//	policy := retryotel.Instrument(retry.Policy{Name: "upload", MaxAttempts: 3})
//
// The result works wherever a policy does: in Do, retryhttp, retrygrpc, retrysql
// and retrybatch.
//
// # Metrics
//
// Each has the attribute retry.name, which is the policy's Name. Keep names few,
// as each makes new time series.
//
//   - retry.calls counts calls as they end. Its retry.outcome is "success", or the
//     [retry.Reason] for giving up, such as "attempts" or "shutdown". A call that
//     panics is not counted.
//   - retry.attempts counts attempts as they end. Its retry.result is "success",
//     "not_ready" for a poll, or the [retry.Class] of the failure, and its
//     retry.first is true for the first attempt of a call.
//   - retry.wait.duration is a histogram of the backoff before each retry or poll,
//     in seconds. It leaves out the time spent waiting for a Throttle or a Pacer.
//   - retry.throttle.tokens and retry.throttle.waiting are gauges of the retries that
//     the policy's Throttle would allow, and of those that wait for it. If several
//     Throttles share a name, they give the fewest tokens and the sum of the waiters.
//   - retry.pacer.rate is a gauge of the attempts a second that the policy's Pacer
//     lets through, or 0 while it is off. If several Pacers share a name, it gives
//     the slowest of those that are on.
//
// # Traces
//
// A first attempt adds no span. Each later one runs in a span named "retry NAME",
// under which the spans of an instrumented client nest. It has the attributes
// retry.name, retry.attempt (the [retry.Attempt] Number) and retry.result. If it
// failed, it has the status Error, and its class as error.type.
//
// The caller's span gets an event retry.wait before each wait, and retry.give_up if
// the policy gives up. Its status is left to the caller.
//
// The text of an error may hold a secret, so it is in no metric, span or event. Give
// the policy a Logger for that.
//
// See https://github.com/retry/retry/blob/main/docs/observing.md.
package retryotel

import (
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/retry/retry"
)

const scope = "github.com/retry/retry/retryotel"

// Instrument returns p with hooks that record its metrics and spans. The hooks that
// p already has still run.
//
// Instrument a policy last, once its hooks, Throttle and Pacer are set: a hook that
// is set later replaces the one that records. Name may change afterwards, as it is
// read at each call, but the gauges keep the Name, Throttle and Pacer that p has
// now. They keep neither alive, and stop once it has been garbage collected.
//
// After such a change, instrument the policy again. With the same providers that
// counts nothing twice, unless a new hook calls the one that it replaced.
func Instrument(p retry.Policy, opts ...Option) retry.Policy {
	to := providers{otel.GetTracerProvider(), otel.GetMeterProvider()}
	for _, opt := range opts {
		if opt != nil {
			opt(&to)
		}
	}
	if p.Throttle != nil {
		throttles.add(to.meter, p.Throttle, p.Name)
	}
	if p.Pacer != nil {
		pacers.add(to.meter, p.Pacer, p.Name)
	}

	o := newObserver(p, to)
	again := o.precededByTwin()
	p.BeforeAttempt = pick(again, p.BeforeAttempt, o.beforeAttempt)
	p.AfterAttempt = pick(again, p.AfterAttempt, o.afterAttempt)
	p.OnRetry = pick(again, p.OnRetry, o.onRetry)
	p.OnSuccess = pick(again, p.OnSuccess, o.onSuccess)
	p.OnGiveUp = pick(again, p.OnGiveUp, o.onGiveUp)
	return p
}

// Option is a setting for [Instrument].
type Option func(*providers)

type providers struct {
	tracer trace.TracerProvider
	meter  metric.MeterProvider
}

// WithTracerProvider sends spans to tp. Without it, or if tp is nil, they go to the
// global provider.
func WithTracerProvider(tp trace.TracerProvider) Option {
	return func(to *providers) {
		if tp != nil {
			to.tracer = tp
		}
	}
}

// WithMeterProvider sends metrics to mp. Without it, or if mp is nil, they go to the
// global provider.
func WithMeterProvider(mp metric.MeterProvider) Option {
	return func(to *providers) {
		if mp != nil {
			to.meter = mp
		}
	}
}

// handled gives the error of making an instrument to OpenTelemetry's handler. A
// provider returns an instrument that is safe to use all the same.
func handled[T any](instrument T, err error) T {
	if err != nil {
		otel.Handle(err)
	}
	return instrument
}
