package retrygrpc_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/retry/retry"
	"github.com/retry/retry/retrytest"
)

var errQuota = status.Error(codes.ResourceExhausted, "quota")

// pacedAfter returns a policy whose Pacer has seen enough such calls to turn on, if they can do that.
func pacedAfter(t *testing.T, call method, outcome func(context.Context, int) error) (retry.Policy, *retrytest.Clock) {
	p, clock := instant()
	p.MaxAttempts, p.Pacer = 1, retry.NewPacer()
	client := connect(t, serve(t, outcome), p)
	for calls := 0; calls < 50 && p.Pacer.Rate() == 0; calls++ {
		require.Error(t, call(t.Context(), client, &order{}))
	}
	return p, clock
}

func TestWhatTurnsAPacerOn(t *testing.T) {
	for name, tt := range map[string]struct {
		outcome      func(context.Context, int) error
		safe, unsafe bool
	}{
		"ResourceExhausted":      {always(errQuota), true, false},
		"with an invitation":     {always(errQuota, "0"), true, true},
		"with a wait of 5 min":   {always(errQuota, "300000"), true, true},
		"with RetryInfo":         {always(withRetryInfo(t, codes.ResourceExhausted, 5*time.Minute)), true, false},
		"429 as a code":          {always(status.Error(429, "slow down")), true, false},
		"do not retry":           {always(errQuota, "-1"), false, false},
		"an unreadable pushback": {always(errQuota, "soon"), false, false},
		"Unavailable":            {always(errUnavailable, "10"), false, false},
	} {
		t.Run(name, func(t *testing.T) {
			eachKind(t, func(t *testing.T, safe, unsafe method) {
				p, _ := pacedAfter(t, safe, tt.outcome)
				assert.Equal(t, tt.safe, p.Pacer.Rate() > 0, "safe")
				p, _ = pacedAfter(t, unsafe, tt.outcome)
				assert.Equal(t, tt.unsafe, p.Pacer.Rate() > 0, "unsafe")
			})
		})
	}
}

func TestEachAttemptIsPacedOnce(t *testing.T) {
	// spent returns how long five calls of two attempts take, with no backoff.
	spent := func(t *testing.T, run func(retry.Policy) error) time.Duration {
		p, clock := pacedAfter(t, get, always(errQuota))
		p.MaxAttempts, p.Backoff = 2, retry.Fixed(0)
		start := clock.Now()
		for range 5 {
			require.Error(t, run(p))
		}
		return clock.Now().Sub(start)
	}
	want := spent(t, func(p retry.Policy) error { return giveUp(t.Context(), p, errUnavailable) })
	require.Positive(t, want)

	eachKind(t, func(t *testing.T, safe, _ method) {
		server := serve(t, always(errUnavailable))
		assert.Equal(t, want, spent(t, func(p retry.Policy) error { return safe(t.Context(), connect(t, server, p), &order{}) }))
		assert.Equal(t, 10, server.Calls())
	})
}

// stalled is a clock on which a wait calls then, and never ends.
type stalled struct {
	*retrytest.Clock
	then func()
}

func (c stalled) After(time.Duration) <-chan time.Time {
	c.then()
	return nil
}

// oversleeps is a clock on which each wait takes an hour.
type oversleeps struct{ *retrytest.Clock }

func (c oversleeps) After(time.Duration) <-chan time.Time { return c.Clock.After(time.Hour) }

func TestCallThatOnlyWaitedForItsPacerHasAKnownOutcome(t *testing.T) {
	for kind, call := range unsafeCalls {
		for reason, code := range map[retry.Reason]codes.Code{retry.ReasonCanceled: codes.Canceled, retry.ReasonBudget: codes.DeadlineExceeded} {
			t.Run(kind+"/"+reason.String(), func(t *testing.T) {
				p, clock := pacedAfter(t, get, always(errQuota))
				require.Error(t, giveUp(t.Context(), p, errQuota), "this takes the slot that is free")
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				if p.Clock = (stalled{clock, cancel}); reason == retry.ReasonBudget {
					p.Clock, p.Budget = oversleeps{clock}, time.Minute
				}
				server := serve(t, always(nil))

				err := call(ctx, connect(t, server, p), &order{})

				assert.Zero(t, gaveUp(t, err, reason).Attempts)
				assert.Equal(t, code, status.Code(err))
				assert.NotErrorIs(t, err, retry.ErrOutcomeUnknown)
				assert.Zero(t, server.Calls())
			})
		}
	}
}
