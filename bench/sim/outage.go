package sim

import (
	"context"
	"time"

	"github.com/retry/retry"
)

// The traffic around an outage.
const (
	CallsPerSecond = 10
	OutageBegins   = time.Minute
	Aftermath      = 2 * time.Minute // for which calls go on arriving once the server is back
)

// The outages that the docs compare.
const (
	LongOutage = 10 * time.Minute
	Blip       = 5 * time.Second
)

// Caller is a stack of retry loops, each with the zero Policy.
type Caller struct {
	Depth     int
	Throttled bool // the innermost loops of all calls share NewThrottle(10, 0.1)
}

// Outage is what became of a server and its callers.
type Outage struct {
	Load   Load
	Failed int // calls that gave up
}

// Run sends evenly spaced calls to a server that fails every attempt, at once,
// from OutageBegins until length has passed.
func (c Caller) Run(seed uint64, length time.Duration) Outage {
	var o Outage
	w := NewWorld(seed)
	call := func(context.Context) error {
		now := w.Elapsed()
		o.Load.add(now)
		if now >= OutageBegins && now < OutageBegins+length {
			return ErrDown
		}
		return nil
	}
	for level := range c.Depth {
		p, inner := w.Adopt(retry.Policy{}), call
		if c.Throttled && level == 0 {
			p.Throttle = retry.NewThrottle(10, 0.1)
		}
		call = func(ctx context.Context) error { return p.Do(ctx, inner) }
	}
	for at := time.Duration(0); at < OutageBegins+length+Aftermath; at += time.Second / CallsPerSecond {
		w.Go(at, func() {
			if gaveUp(call(context.Background())) != nil {
				o.Failed++
			}
		})
	}
	w.Run()
	return o
}

// Amplification returns the attempts for each new call in the last minute of a LongOutage.
func (o Outage) Amplification() float64 {
	const end = OutageBegins + LongOutage
	return o.Load.Rate(end-time.Minute, end) / CallsPerSecond
}
