package retryotel

import (
	"context"
	"strings"

	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/retry/retry"
)

// retrySpan is the span of an attempt that is not a call's first. It travels in the
// attempt's context under a key of its own, because the current span there may be
// the user's. Its absence is also what marks a first attempt: Attempt.Number cannot,
// as it starts again with each episode.
type retrySpan struct {
	trace.Span
	inner *retrySpan // of the same attempt, if the policy was instrumented before
}

type retryKey struct{}

func withRetry(ctx context.Context, s *retrySpan) context.Context {
	return context.WithValue(ctx, retryKey{}, s)
}

func retryIn(ctx context.Context) *retrySpan {
	s, _ := ctx.Value(retryKey{}).(*retrySpan)
	return s
}

func startRetry(ctx context.Context, tracer trace.Tracer, coming retry.Attempt) (context.Context, *retrySpan) {
	ctx, span := tracer.Start(ctx, strings.TrimSpace("retry "+coming.Name),
		trace.WithAttributes(nameKey.String(coming.Name), attemptKey.Int(coming.Number)))
	return ctx, &retrySpan{Span: span}
}

// finish ends the span with the result of its attempt. A second call does nothing.
func (s *retrySpan) finish(a retry.Attempt) {
	if s.inner != nil {
		s.inner.finish(a)
	}
	s.SetAttributes(resultKey.String(result(a)))
	if a.Err != nil && !a.NotReady {
		s.SetAttributes(errorTypeKey.String(a.Class.String()))
		s.SetStatus(codes.Error, a.Class.String())
	}
	s.End()
}
