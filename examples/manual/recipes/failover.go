package recipes

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhedge"
)

// Failover sends each attempt, and each hedge, to the next of the replicas,
// starting with the first. A replica that asks for a wait is skipped for that
// long, within this call. hedger may be nil, and must be unless query only reads.
func Failover[R, T any](ctx context.Context, policy retry.Policy, hedger *retryhedge.Hedger,
	replicas []R, query func(context.Context, R) (T, error),
) (T, error) {
	if len(replicas) == 0 {
		var zero T
		return zero, fmt.Errorf("%w: there are no replicas", retry.ErrInvalidPolicy)
	}
	turns := newRotation(len(replicas)) // one for each call
	return retry.DoValue(ctx, policy, func(ctx context.Context) (T, error) {
		value, err := retryhedge.Do(ctx, hedger, func(ctx context.Context) (T, error) {
			i := turns.next()
			value, err := query(ctx, replicas[i])
			turns.noteRetryAfter(i, err)
			return value, err
		})
		return value, turns.withShortestWait(err)
	})
}

// rotation counts the requests of one call. The attempt's number would not do,
// as a hedge has the same number as the request that it copies.
type rotation struct {
	mu        sync.Mutex // a hedge runs on another goroutine
	count     int
	notBefore []time.Time // by replica
}

func newRotation(replicas int) *rotation {
	return &rotation{notBefore: make([]time.Time, replicas)}
}

// next returns the next replica in turn that is not waiting out a Retry-After.
func (r *rotation) next() (i int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for range r.notBefore {
		i = r.count % len(r.notBefore)
		r.count++
		if time.Until(r.notBefore[i]) <= 0 {
			break
		}
	}
	return i
}

func (r *rotation) noteRetryAfter(i int, err error) {
	if wait, ok := retry.RetryAfter(err); ok {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.notBefore[i] = time.Now().Add(wait)
	}
}

// withShortestWait replaces one replica's Retry-After in err with the time until any is ready.
func (r *rotation) withShortestWait(err error) error {
	if _, ok := retry.RetryAfter(err); !ok {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	wait := time.Until(slices.MinFunc(r.notBefore, time.Time.Compare))
	return retry.WithRetryAfter(err, max(wait, time.Nanosecond)) // 0 would replace nothing
}
