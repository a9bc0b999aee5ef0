package retryotel

import (
	"sync"
	"sync/atomic"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/retry/retry"
)

const (
	nameKey    attribute.Key = "retry.name"
	outcomeKey attribute.Key = "retry.outcome"
	resultKey  attribute.Key = "retry.result"
	firstKey   attribute.Key = "retry.first"

	// For spans and events only: in a metric they would make series without end.
	attemptKey  attribute.Key = "retry.attempt"
	attemptsKey attribute.Key = "retry.attempts"
	waitKey     attribute.Key = "retry.wait.duration"

	errorTypeKey attribute.Key = "error.type" // from OpenTelemetry's semantic conventions
)

const succeeded = "success"

// maxNames bounds what is kept for policy names, which a user may make up for each call.
const maxNames = 2000

func result(a retry.Attempt) string {
	switch {
	case a.Err == nil:
		return succeeded
	case a.NotReady:
		return "not_ready"
	}
	return a.Class.String()
}

func attemptAttributes(name, result string, first bool) metric.AddOption {
	return metric.WithAttributeSet(attribute.NewSet(firstKey.Bool(first), nameKey.String(name), resultKey.String(result)))
}

func callAttributes(name, outcome string) metric.AddOption {
	return metric.WithAttributeSet(attribute.NewSet(nameKey.String(name), outcomeKey.String(outcome)))
}

// success has the attributes of a first-try success ready-made, since building a set
// costs several times as much as counting with it. Failures are rare enough to pay that.
type success struct {
	name               string
	firstAttempt, call []metric.AddOption
}

func newSuccess(name string) *success {
	return &success{
		name:         name,
		firstAttempt: []metric.AddOption{attemptAttributes(name, succeeded, true)},
		call:         []metric.AddOption{callAttributes(name, succeeded)},
	}
}

type successCache struct {
	usual  *success // for the Name that the policy had when it was instrumented
	others sync.Map // from later names, such as retrygrpc's methods, to *success
	stored atomic.Int64
}

func (c *successCache) of(name string) *success {
	if name == c.usual.name {
		return c.usual
	}
	if s, ok := c.others.Load(name); ok {
		return s.(*success)
	}
	if c.stored.Add(1)%maxNames == 0 {
		c.others.Clear() // the names that are in use come straight back
	}
	s := newSuccess(name)
	c.others.Store(name, s)
	return s
}
