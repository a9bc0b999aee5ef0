package retryotel

import (
	"context"
	"reflect"
	"runtime"
	"sync"
	"weak"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"

	"github.com/retry/retry"
)

// watched maps each gaugeKey to its *gauges, so that a program which instruments a
// policy for each request does not register a callback each time.
var watched sync.Map

type gaugeKey struct {
	provider metric.MeterProvider
	throttle weak.Pointer[retry.Throttle]
}

// gauges reports one Throttle to one provider, under the name of each policy that has it.
type gauges struct {
	gaugeKey
	tokens  metric.Float64ObservableGauge
	waiting metric.Int64ObservableGauge

	mu    sync.Mutex
	names map[string]struct{}
}

func watchThrottle(provider metric.MeterProvider, t *retry.Throttle, name string) {
	g := &gauges{gaugeKey: gaugeKey{provider, weak.Make(t)}, names: map[string]struct{}{name: {}}}
	if reflect.ValueOf(provider).Comparable() { // or it cannot be in a key
		if earlier, ok := watched.LoadOrStore(g.gaugeKey, g); ok {
			earlier.(*gauges).add(name)
			return
		}
		runtime.AddCleanup(t, func(key gaugeKey) { watched.Delete(key) }, g.gaugeKey)
	}

	meter := provider.Meter(scope)
	g.tokens = handled(meter.Float64ObservableGauge("retry.throttle.tokens", metric.WithUnit("{token}"),
		metric.WithDescription("Retries that the Throttle would allow now.")))
	g.waiting = handled(meter.Int64ObservableGauge("retry.throttle.waiting", metric.WithUnit("{retry}"),
		metric.WithDescription("Retries that wait for a token.")))
	if registration := handled(meter.RegisterCallback(g.observe, g.tokens, g.waiting)); registration != nil {
		runtime.AddCleanup(t, unregister, registration)
	}
}

func unregister(r metric.Registration) {
	go func() { // it waits for any collection that is under way, and cleanups must not block
		if err := r.Unregister(); err != nil {
			otel.Handle(err)
		}
	}()
}

func (g *gauges) add(name string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.names) < maxNames {
		g.names[name] = struct{}{}
	}
}

func (g *gauges) observe(_ context.Context, o metric.Observer) error {
	t := g.throttle.Value()
	if t == nil {
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for name := range g.names {
		attrs := metric.WithAttributes(nameKey.String(name))
		o.ObserveFloat64(g.tokens, t.Tokens(), attrs)
		o.ObserveInt64(g.waiting, int64(t.Waiting()), attrs)
	}
	return nil
}
