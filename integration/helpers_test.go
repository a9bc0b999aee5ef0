package integration_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/integration/proxy"
	"github.com/retry/retry/retrytest"
)

type operation = func(context.Context) error

// instant is the zero Policy, except that its waits take no real time.
func instant() retry.Policy { return retry.Policy{Clock: retrytest.NewClock()} }

// brisk really waits, for servers that need a moment, and tries for long enough on a busy machine.
func brisk() retry.Policy {
	return retry.Policy{
		MaxAttempts: retry.Unlimited,
		Backoff:     retry.Exponential{Base: 5 * time.Millisecond},
		MaxDelay:    200 * time.Millisecond,
		Budget:      2 * time.Minute,
	}
}

// triedOnce checks that the zero Policy takes the failure of op, whose text
// includes about, for a permanent one.
func triedOnce(t *testing.T, about string, op operation) {
	t.Helper()
	var e *retry.Error
	require.ErrorAs(t, instant().Do(t.Context(), op), &e)
	assert.ErrorContains(t, e, about)
	assert.Equal(t, retry.ReasonPermanent, e.Reason, e)
	assert.Equal(t, 1, e.Attempts, e)
}

// recovers checks that op fails with the given class, and is retried to success
// once mend has run.
func recovers(t *testing.T, class retry.Class, op operation, mend func()) {
	t.Helper()
	var failures []retry.Attempt
	p := brisk()
	p.OnRetry = func(_ context.Context, failed retry.Attempt, _ time.Duration) {
		if failures = append(failures, failed); len(failures) == 1 {
			mend()
		}
	}
	require.NoError(t, p.Do(t.Context(), op))
	require.NotEmpty(t, failures, "the first attempt was meant to fail")
	assert.Equal(t, class, failures[0].Class, failures[0].Err)
}

// waitsLonger checks that op meets an overloaded server, and gets Unattended's longer starting delay.
func waitsLonger(t *testing.T, op operation) {
	t.Helper()
	clock := retrytest.NewClock()
	p := retry.Unattended()
	p.MaxAttempts, p.Jitter, p.Clock = 2, retry.NoJitter(), clock
	err := p.Do(t.Context(), op)
	assert.Equal(t, retry.ClassOverloaded, retry.Classify(err), err)
	assert.Equal(t, []time.Duration{2 * time.Minute}, clock.Waits())
}

func startProxy(t *testing.T, target string, rule proxy.Rule) *proxy.Proxy {
	t.Helper()
	p, err := proxy.Start(target, rule)
	require.NoError(t, err)
	t.Cleanup(p.Close)
	return p
}
