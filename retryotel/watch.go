package retryotel

import (
	"reflect"
	"runtime"
	"sync"
	"weak"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
)

// watchList holds the Throttles or the Pacers that gauges report, without keeping them
// alive. Each provider has one callback for all of them, because two callbacks that
// report under one name overwrite each other.
type watchList[T any] struct {
	// register makes the gauges and their callback, which reads byName.
	register func(meter metric.Meter, byName func() map[string][]*T) metric.Registration

	mu      sync.Mutex
	watches map[metric.MeterProvider]*watch[T]
}

// watch is what one provider is told of. Its list's mutex guards it.
type watch[T any] struct {
	key          metric.MeterProvider // in watches; nil if it cannot be a map's key
	names        map[weak.Pointer[T]]map[string]struct{}
	registration metric.Registration
}

// add reports item to provider under name, for as long as item lives.
func (l *watchList[T]) add(provider metric.MeterProvider, item *T, name string) {
	w, isNew := l.note(provider, item, name)
	if !isNew {
		return
	}
	// Not under the mutex: a provider may hold a lock of its own while the callback runs.
	registration := l.register(provider.Meter(scope), func() map[string][]*T { return l.byName(w) })
	l.mu.Lock()
	defer l.mu.Unlock()
	w.registration = registration
	runtime.KeepAlive(item) // or forget might find no registration to end
}

func (l *watchList[T]) note(provider metric.MeterProvider, item *T, name string) (_ *watch[T], isNew bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !reflect.ValueOf(provider).Comparable() {
		provider = nil
	}
	w := l.watches[provider]
	if isNew = w == nil; isNew {
		w = &watch[T]{key: provider, names: map[weak.Pointer[T]]map[string]struct{}{}}
		if provider != nil {
			l.watches[provider] = w
		}
	}

	ref := weak.Make(item)
	if w.names[ref] == nil {
		w.names[ref] = map[string]struct{}{}
		runtime.AddCleanup(item, func(ref weak.Pointer[T]) { l.forget(w, ref) }, ref)
	}
	if len(w.names[ref]) < maxNames {
		w.names[ref][name] = struct{}{}
	}
	return w, isNew
}

// forget drops an item that has been collected, and the callback with the last one.
func (l *watchList[T]) forget(w *watch[T], ref weak.Pointer[T]) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if delete(w.names, ref); len(w.names) > 0 {
		return
	}
	delete(l.watches, w.key)
	if registration := w.registration; registration != nil {
		go func() { // it waits for any collection that is under way, and cleanups must not block
			if err := registration.Unregister(); err != nil {
				otel.Handle(err)
			}
		}()
	}
}

func (l *watchList[T]) byName(w *watch[T]) map[string][]*T {
	l.mu.Lock()
	defer l.mu.Unlock()
	items := map[string][]*T{}
	for ref, names := range w.names {
		if item := ref.Value(); item != nil {
			for name := range names {
				items[name] = append(items[name], item)
			}
		}
	}
	return items
}
