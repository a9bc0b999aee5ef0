package retryhedge_test

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/retry/retry"
)

const ms = time.Millisecond

var (
	errFirst    = errors.New("the first copy failed")
	errSecond   = errors.New("the second copy failed")
	errNotFound = retry.Permanent(errors.New("not found"))
)

type operation = func(context.Context) (string, error)

// takes returns an operation that heeds its context, and otherwise gives its result after d.
func takes(d time.Duration, value string, err error) operation {
	return func(ctx context.Context) (string, error) {
		select {
		case <-time.After(d):
			return value, err
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
}

// copies plays first on its first call, and second on its second.
type copies struct {
	first, second    operation
	started, running atomic.Int32
}

func (c *copies) run(ctx context.Context) (string, error) {
	c.running.Add(1)
	defer c.running.Add(-1)
	if c.started.Add(1) == 1 {
		return c.first(ctx)
	}
	return c.second(ctx)
}
