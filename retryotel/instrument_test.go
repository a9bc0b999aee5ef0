package retryotel_test

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"

	"github.com/retry/retry"
	"github.com/retry/retry/retryotel"
)

func TestTheGlobalProvidersAreTheDefault(t *testing.T) {
	tel := newTelemetry(t)
	otel.SetMeterProvider(tel.meters)
	otel.SetTracerProvider(tel.tracers)

	for _, opts := range [][]retryotel.Option{nil, {nil, retryotel.WithMeterProvider(nil), retryotel.WithTracerProvider(nil)}} {
		require.NoError(t, retryotel.Instrument(named("op"), opts...).Do(t.Context(), fails(errFlaky)))
	}
	assert.Equal(t, series{"op success": 2}, tel.series("retry.calls"))
	assert.Equal(t, []string{"/retry op", "/retry op"}, tel.tree())
}

func TestAProviderThatCannotBeCompared(t *testing.T) {
	tel, p := newTelemetry(t), named("op")
	p.Throttle = retry.NewThrottle(3, 0)
	provider := retryotel.WithMeterProvider(struct {
		metric.MeterProvider
		_ []int
	}{MeterProvider: tel.meters})

	retryotel.Instrument(retryotel.Instrument(p, provider), provider)
	assert.Equal(t, series{"op": 3}, tel.series("retry.throttle.tokens"))
	runtime.KeepAlive(p)
}
