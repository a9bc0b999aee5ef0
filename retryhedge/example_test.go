package retryhedge_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhedge"
)

// replicas stands for a service whose first replica is stuck.
type replicas struct{ asked atomic.Int32 }

func (r *replicas) UserName(ctx context.Context, id int) (string, error) {
	if r.asked.Add(1) == 1 {
		<-ctx.Done()
		return "", ctx.Err()
	}
	return fmt.Sprint("user ", id), nil
}

// directory stands for a healthy service.
type directory struct{}

func (directory) UserName(_ context.Context, id int) (string, error) {
	return fmt.Sprint("user ", id), nil
}

func ExampleDo() {
	ctx, users := context.Background(), directory{}

	lookups := new(retryhedge.Hedger) // make it once, and share it

	name, err := retryhedge.Do(ctx, lookups, func(ctx context.Context) (string, error) {
		return users.UserName(ctx, 42)
	})
	fmt.Println(name, err)
	// Output: user 42 <nil>
}

// With the hedge inside the retry, the two copies make one attempt, under one
// AttemptTimeout.
func ExampleDo_withRetries() {
	ctx, users := context.Background(), directory{}
	lookups := new(retryhedge.Hedger)
	policy := retry.Policy{MaxAttempts: 3, AttemptTimeout: 5 * time.Second}

	name, err := retry.DoValue(ctx, policy, func(ctx context.Context) (string, error) {
		return retryhedge.Do(ctx, lookups, func(ctx context.Context) (string, error) {
			return users.UserName(ctx, 42)
		})
	})
	fmt.Println(name, err)
	// Output: user 42 <nil>
}

// A fixed delay hedges from the first call, which suits a program that makes too
// few calls to learn from.
func ExampleHedger() {
	ctx, users := context.Background(), new(replicas)

	lookups := &retryhedge.Hedger{After: 20 * time.Millisecond, Extra: 0.1}

	name, err := retryhedge.Do(ctx, lookups, func(ctx context.Context) (string, error) {
		return users.UserName(ctx, 42)
	})
	fmt.Println(name, err)
	// Output: user 42 <nil>
}

func ExampleHedger_Stats() {
	ctx, users := context.Background(), new(replicas)
	lookups := &retryhedge.Hedger{After: 100 * time.Millisecond}
	_, err := retryhedge.Do(ctx, lookups, func(ctx context.Context) (string, error) {
		return users.UserName(ctx, 42)
	})
	if err != nil {
		fmt.Println(err)
	}

	stats := lookups.Stats()
	fmt.Printf("%d of %d calls hedged, after %v\n", stats.Hedges, stats.Calls, stats.After)
	// Output: 1 of 1 calls hedged, after 100ms
}
