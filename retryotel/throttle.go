package retryotel

import (
	"context"
	"math"

	"go.opentelemetry.io/otel/metric"

	"github.com/retry/retry"
)

var throttles = watchList[retry.Throttle]{register: registerThrottles, watches: map[metric.MeterProvider]*watch[retry.Throttle]{}}

// registerThrottles reports the fewest tokens under each name, as a full Throttle
// must not hide an empty one, and the sum of the waiters.
func registerThrottles(meter metric.Meter, byName func() map[string][]*retry.Throttle) metric.Registration {
	tokens := handled(meter.Float64ObservableGauge("retry.throttle.tokens", metric.WithUnit("{token}"),
		metric.WithDescription("Retries that the Throttle would allow now.")))
	waiting := handled(meter.Int64ObservableGauge("retry.throttle.waiting", metric.WithUnit("{retry}"),
		metric.WithDescription("Retries that wait for a token.")))

	return handled(meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		for name, named := range byName() {
			fewest, waiters := math.Inf(1), 0
			for _, t := range named {
				fewest, waiters = min(fewest, t.Tokens()), waiters+t.Waiting()
			}
			attrs := metric.WithAttributes(nameKey.String(name))
			o.ObserveFloat64(tokens, fewest, attrs)
			o.ObserveInt64(waiting, int64(waiters), attrs)
		}
		return nil
	}, tokens, waiting))
}
