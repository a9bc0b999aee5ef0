package retryotel

import (
	"context"

	"go.opentelemetry.io/otel/metric"

	"github.com/retry/retry"
)

var pacers = watchList[retry.Pacer]{register: registerPacers, watches: map[metric.MeterProvider]*watch[retry.Pacer]{}}

// registerPacers reports the slowest Pacer under each name. One that is off has a
// rate of 0 and holds nothing back, so it must not hide one that does.
func registerPacers(meter metric.Meter, byName func() map[string][]*retry.Pacer) metric.Registration {
	gauge := handled(meter.Float64ObservableGauge("retry.pacer.rate", metric.WithUnit("{attempt}/s"),
		metric.WithDescription("Attempts a second that the Pacer lets through, or 0 while it is off.")))

	return handled(meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		for name, named := range byName() {
			var slowest float64
			for _, p := range named {
				if rate := p.Rate(); rate > 0 && (slowest == 0 || rate < slowest) {
					slowest = rate
				}
			}
			o.ObserveFloat64(gauge, slowest, metric.WithAttributes(nameKey.String(name)))
		}
		return nil
	}, gauge))
}
