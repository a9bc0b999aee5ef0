package retryotel_test

import (
	"context"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"

	"github.com/retry/retry"
	"github.com/retry/retry/retryotel"
)

func TestTheGaugesFollowTheThrottleUnderEachName(t *testing.T) {
	tel := newTelemetry(t)
	p := tel.instrument(retry.Policy{Name: "read", Backoff: retry.Fixed(0), Throttle: retry.NewThrottle(2, 0), ThrottleWait: time.Minute})
	tel.instrument(retry.Policy{Name: "write", Throttle: p.Throttle})
	assert.Equal(t, series{"read": 2, "write": 2}, tel.series("retry.throttle.tokens"))

	synctest.Test(t, func(t *testing.T) {
		go func() { assert.Error(t, p.Do(t.Context(), func(context.Context) error { return errFlaky })) }()
		synctest.Wait()
		assert.Equal(t, series{"read": 0, "write": 0}, tel.series("retry.throttle.tokens"))
		assert.Equal(t, series{"read": 1, "write": 1}, tel.series("retry.throttle.waiting"))
	})
	assert.Equal(t, series{"read": 0, "write": 0}, tel.series("retry.throttle.waiting"))
	runtime.KeepAlive(p)
}

func TestThrottlesUnderOneNameGiveTheFewestTokensAndAllWaiters(t *testing.T) {
	tel := newTelemetry(t)
	var policies []retry.Policy
	for _, burst := range []int{5, 2, 3, 9} {
		p := retry.Policy{Name: "op", Backoff: retry.Fixed(0), Throttle: retry.NewThrottle(burst, 0), ThrottleWait: time.Minute}
		policies = append(policies, tel.instrument(tel.instrument(p)))
	}
	elsewhere := newTelemetry(t).instrument(retry.Policy{Name: "op", Throttle: retry.NewThrottle(1, 0)})
	assert.Equal(t, series{"op": 2}, tel.series("retry.throttle.tokens"))

	synctest.Test(t, func(t *testing.T) {
		var calls sync.WaitGroup
		for _, p := range policies[1:3] {
			calls.Go(func() { assert.Error(t, p.Do(t.Context(), func(context.Context) error { return errFlaky })) })
		}
		synctest.Wait()
		assert.Equal(t, series{"op": 0}, tel.series("retry.throttle.tokens"))
		assert.Equal(t, series{"op": 2}, tel.series("retry.throttle.waiting"))
		calls.Wait()
	})

	policies[1], policies[2] = retry.Policy{}, retry.Policy{}
	runtime.GC()
	assert.Equal(t, series{"op": 5}, tel.series("retry.throttle.tokens"), "the others outlive the empty ones")
	runtime.KeepAlive(policies)
	runtime.KeepAlive(elsewhere)
}

func TestTheGaugesDoNotKeepAThrottleAlive(t *testing.T) {
	tel := newTelemetry(t)
	p := tel.instrument(retry.Policy{Name: "op", Throttle: retry.NewThrottle(2, 0)})
	require.Equal(t, series{"op": 2}, tel.series("retry.throttle.tokens"))
	runtime.KeepAlive(p.Throttle)

	p.Throttle = nil
	runtime.GC()
	assert.Empty(t, tel.series("retry.throttle.tokens"))
	runtime.KeepAlive(p)
}

// callbacks is a provider that tells of the callbacks that come and go.
type callbacks struct {
	noop.MeterProvider
	registered   int
	unregistered chan struct{}
}

type callbacksMeter struct {
	noop.Meter
	noop.Registration
	*callbacks
}

func (c *callbacks) Meter(string, ...metric.MeterOption) metric.Meter {
	return callbacksMeter{callbacks: c}
}

func (m callbacksMeter) RegisterCallback(metric.Callback, ...metric.Observable) (metric.Registration, error) {
	m.registered++
	return m, nil
}

func (m callbacksMeter) Unregister() error {
	close(m.unregistered)
	return nil
}

func TestAThrottleHasOneCallbackWhileItLives(t *testing.T) {
	provider := &callbacks{unregistered: make(chan struct{})}
	p := retry.Policy{Throttle: retry.NewThrottle(2, 0)}
	for range 100 {
		retryotel.Instrument(p, retryotel.WithMeterProvider(provider))
	}
	assert.Equal(t, 1, provider.registered)

	runtime.GC()
	select {
	case <-provider.unregistered:
	case <-time.After(time.Minute):
		t.Fatal("the callback outlived its Throttle")
	}
}
