package retryotel_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
)

func TestInstrumentingAgainCountsNothingTwice(t *testing.T) {
	quiet := func(context.Context, retry.Attempt) {}
	changes := map[string]func(*retry.Policy){
		"no change":     func(*retry.Policy) {},
		"BeforeAttempt": func(p *retry.Policy) { p.BeforeAttempt = retry.WithAttempt },
		"AfterAttempt":  func(p *retry.Policy) { p.AfterAttempt = quiet },
		"two hooks":     func(p *retry.Policy) { p.AfterAttempt, p.OnSuccess = quiet, quiet },
		"three hooks":   func(p *retry.Policy) { p.BeforeAttempt, p.AfterAttempt, p.OnSuccess = nil, nil, nil },
		"four hooks":    func(p *retry.Policy) { p.BeforeAttempt, p.AfterAttempt, p.OnSuccess, p.OnRetry = nil, nil, nil, nil },
		"OnSuccess":     func(p *retry.Policy) { p.OnSuccess = quiet },
		"OnRetry":       func(p *retry.Policy) { p.OnRetry = func(context.Context, retry.Attempt, time.Duration) {} },
		"OnGiveUp":      func(p *retry.Policy) { p.OnGiveUp = func(context.Context, *retry.Error) error { return nil } },
	}
	for name, change := range changes {
		t.Run(name, func(t *testing.T) {
			tel := newTelemetry(t)
			p := tel.instrument(named("base"))
			p.Name = "op"
			change(&p)
			p = tel.instrument(p)

			require.NoError(t, tel.do(p, fails(errFlaky)))
			require.Error(t, p.Do(t.Context(), fails(retry.Permanent(errFlaky))))

			assert.Equal(t, series{"op success": 1, "op permanent": 1}, tel.series("retry.calls"))
			assert.Equal(t, series{"true op transient": 1, "false op success": 1, "true op permanent": 1}, tel.series("retry.attempts"))
			assert.Equal(t, series{"op": 1}, tel.series("retry.wait.duration"))
			assert.Equal(t, []string{"/caller/retry op", "/caller"}, tel.tree())
		})
	}
}

func TestAHookThatCallsOursLeavesNoSpanOpen(t *testing.T) {
	tel := newTelemetry(t)
	p := tel.instrument(named("op"))
	ours := p.BeforeAttempt
	p.BeforeAttempt = func(ctx context.Context, a retry.Attempt) context.Context { return retry.WithAttempt(ours(ctx, a), a) }

	require.NoError(t, tel.do(tel.instrument(p), fails(errFlaky)))
	assert.Equal(t, []string{"/caller/retry op/retry op", "/caller/retry op", "/caller"}, tel.tree())
}

func TestOtherProvidersEachGetEverything(t *testing.T) {
	a, b := newTelemetry(t), newTelemetry(t)
	require.NoError(t, b.instrument(a.instrument(named("op"))).Do(t.Context(), fails(errFlaky)))
	for _, tel := range []*telemetry{a, b} {
		assert.Equal(t, series{"op success": 1}, tel.series("retry.calls"))
		assert.Equal(t, series{"true op transient": 1, "false op success": 1}, tel.series("retry.attempts"))
		assert.Len(t, tel.spans.Ended(), 1)
	}
}
