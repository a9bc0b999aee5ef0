package retry_test

import (
	"bytes"
	"context"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
)

func closedChannel() <-chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}

func TestShutdownLetsAFirstAttemptRunAndStartsNoOther(t *testing.T) {
	var log bytes.Buffer
	p := retry.Policy{Shutdown: closedChannel(), Throttle: retry.NewThrottle(2, 0), Logger: slog.New(slog.NewTextHandler(&log, nil))}
	require.NoError(t, playErrors(p, nil).err)

	for _, failure := range []error{errFlaky, retry.ErrNotReady} {
		tr := playErrors(p, failure, nil)
		assert.Equal(t, 1, gaveUp(t, tr.err, retry.ReasonShutdown).Attempts)
		assert.ErrorIs(t, tr.err, failure)
		assert.NotErrorIs(t, tr.err, context.Canceled)
		assert.Empty(t, tr.retried)
		assert.Zero(t, tr.ended)
	}
	assert.Equal(t, 2.0, p.Throttle.Tokens())
	assert.Contains(t, log.String(), `level=INFO msg="gave up" reason=shutdown`)

	_, err := p.Next(retry.Attempt{Number: 1, Err: errFlaky})
	assert.NoError(t, err, "Next ignores it")
}

func TestShutdownHidesNoOtherReason(t *testing.T) {
	for reason, p := range map[retry.Reason]retry.Policy{
		retry.ReasonPermanent:  {Translate: retry.Permanent},
		retry.ReasonAttempts:   {MaxAttempts: 1},
		retry.ReasonBudget:     {Budget: sec},
		retry.ReasonRetryAfter: {MaxRetryAfter: sec},
		retry.ReasonThrottled:  {Throttle: emptyThrottle(1, 0)},
	} {
		p.Shutdown = closedChannel()
		gaveUp(t, playErrors(p, retry.WithRetryAfter(errFlaky, 2*sec)).err, reason)
	}
}

func TestShutdownEndsEveryWaitAtOnce(t *testing.T) {
	onWarn := func(context.Context, retry.Attempt) {}
	for name, build := range map[string]func() retry.Policy{
		"a backoff": func() retry.Policy {
			return retry.Policy{Backoff: retry.Fixed(hour), Throttle: retry.NewThrottle(1, 0)}
		},
		"before the warning": func() retry.Policy {
			return retry.Policy{Backoff: retry.Fixed(hour), WarnAfter: minute, OnWarn: onWarn, Throttle: retry.NewThrottle(1, 0)}
		},
		"the Throttle's queue": func() retry.Policy {
			return retry.Policy{Backoff: retry.Fixed(0), Throttle: emptyThrottle(1, 0), ThrottleWait: hour}
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p, shutdown, start := build(), make(chan struct{}), time.Now()
				p.Shutdown = shutdown
				tokens := p.Throttle.Tokens()
				time.AfterFunc(100*ms, func() { close(shutdown) })

				assert.Equal(t, 1, gaveUp(t, p.Do(t.Context(), fail), retry.ReasonShutdown).Attempts)
				assert.Equal(t, 100*ms, time.Since(start))
				assert.Equal(t, tokens, p.Throttle.Tokens())
				assert.Zero(t, p.Throttle.Waiting())
			})
		})
	}
}

func TestShutdownDoesNotCancelTheRunningAttempt(t *testing.T) {
	shutdown, attempts := make(chan struct{}), 0
	p := retry.Policy{Shutdown: shutdown, Backoff: retry.Fixed(0), Budget: hour}
	assert.NoError(t, p.Do(t.Context(), func(ctx context.Context) error {
		if attempts++; attempts == 1 {
			return errFlaky
		}
		close(shutdown)
		return ctx.Err()
	}))
}

func TestShutdownInsideOnRetryStopsAnImmediateRetry(t *testing.T) {
	shutdown := make(chan struct{})
	p := retry.Policy{Shutdown: shutdown, Backoff: retry.Fixed(0), OnRetry: func(context.Context, retry.Attempt, time.Duration) { close(shutdown) }}
	assert.Equal(t, 1, gaveUp(t, p.Do(t.Context(), fail), retry.ReasonShutdown).Attempts)
}
