package bench

import (
	"context"
	"math/rand/v2"
	"time"
)

var origin = time.Now()

// handLoop is the yardstick: the least that a careful loop does. Before a
// first-try success it checks the context and reads the monotonic clock once.
func handLoop(ctx context.Context, s *schedule, op operation) error {
	const patience = 24 * time.Hour
	start := time.Since(origin)
	delay := s.base
	for attempt := 1; ; attempt++ {
		if err := ctx.Err(); err != nil {
			return err
		}
		err := op(ctx)
		if err == nil || attempt == maxAttempts || time.Since(origin)-start > patience {
			return err
		}
		if delay > 0 {
			select {
			case <-time.After(delay/2 + rand.N(delay)):
			case <-ctx.Done():
			}
			delay = min(2*delay, s.ceiling())
		}
	}
}
