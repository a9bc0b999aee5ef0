package outage_test

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/retrybatch"
)

// items is how much work each caller has: enough to empty any Throttle here.
const items = 12

// failuresOf runs do once for each item, all at once, and returns the failures.
func failuresOf(do func() error) (failures []error) {
	var mu sync.Mutex
	var all sync.WaitGroup
	for range items {
		all.Go(func() {
			if err := do(); err != nil {
				mu.Lock()
				defer mu.Unlock()
				failures = append(failures, err)
			}
		})
	}
	all.Wait()
	return failures
}

// runWorker plays a queue and its worker, and returns the dead letters.
func runWorker(ctx context.Context, p retry.Policy, call operation) []error {
	return failuresOf(func() error {
		for delivery, first := 1, time.Now(); ; delivery++ {
			err := call(ctx)
			if err == nil {
				return nil
			}
			wait, giveUp := p.Next(retry.Attempt{Number: delivery, Err: err, Elapsed: time.Since(first)})
			if giveUp != nil {
				return giveUp
			}
			time.Sleep(wait)
		}
	})
}

// runConsumers runs endless loops until each has made three calls, and returns
// the errors of those that ended sooner.
func runConsumers(ctx context.Context, p retry.Policy, call operation) []error {
	return failuresOf(func() error {
		made := 0
		return p.Do(ctx, func(ctx context.Context) error {
			for ; made < 3; made++ {
				if err := call(ctx); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

// runBatch sends so many items, and makes the call to send each or else to connect.
func runBatch(ctx context.Context, p retry.Policy, call operation, n int, toConnect bool) (retrybatch.Report[int], error) {
	connect, send := func(context.Context) error { return nil }, call
	if toConnect {
		connect, send = send, connect
	}
	return retrybatch.Job[struct{}, int]{
		Policy: p,
		Step:   retry.Policy{Jitter: retry.NoJitter()},
		Open:   func(ctx context.Context) (struct{}, error) { return struct{}{}, connect(ctx) },
		Do:     func(ctx context.Context, _ struct{}, _ int) error { return send(ctx) },
	}.Run(ctx, make([]int, n))
}

// reasonOf returns why the outermost loop in err gave up, or 0.
func reasonOf(err error) retry.Reason {
	var e *retry.Error
	if !errors.As(err, &e) {
		return 0
	}
	return e.Reason
}
