package retry_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"syscall"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/retrytest"
)

// failing returns an operation that fails with each of errs in turn, and then works.
func failing(errs ...error) func(context.Context) error {
	return func(context.Context) (err error) {
		if len(errs) > 0 {
			err, errs = errs[0], errs[1:]
		}
		return err
	}
}

func Example() {
	policy := retry.Policy{
		MaxAttempts: 4,
		Backoff:     retry.Exponential{Base: 10 * time.Millisecond},
		Budget:      time.Minute,
		OnRetry: func(_ context.Context, failed retry.Attempt, _ time.Duration) {
			fmt.Printf("attempt %d: %v (%v)\n", failed.Number, failed.Err, failed.Class)
		},
	}
	ping := failing(syscall.ECONNREFUSED, io.EOF)

	fmt.Println(policy.Do(context.Background(), ping))
	// Output:
	// attempt 1: connection refused (transient)
	// attempt 2: EOF (dropped)
	// <nil>
}

func ExampleDoValue() {
	lookUp := func(context.Context) (int, error) { return 42, nil }

	fmt.Println(retry.DoValue(context.Background(), retry.Policy{Budget: time.Second}, lookUp))
	// Output: 42 <nil>
}

func ExampleError() {
	policy := retry.Policy{Name: "login", Clock: retrytest.NewClock()}
	err := policy.Do(context.Background(), func(context.Context) error {
		return retry.Permanent(errors.New("account is locked"))
	})

	var e *retry.Error
	if errors.As(err, &e) {
		fmt.Println(e.Reason, e.Attempts)
	}
	fmt.Println(err)
	// Output:
	// permanent 1
	// login: gave up after 1 attempt in 0s (permanent error): account is locked
}

func ExampleClassifier() {
	errSoldOut, errBusy := errors.New("sold out"), errors.New("busy")
	policy := retry.Policy{Classify: retry.Chain(
		retry.Match(retry.ClassPermanent, errSoldOut),
		retry.Match(retry.ClassOverloaded, errBusy),
	)}

	fmt.Println(policy.ClassOf(fmt.Errorf("order: %w", errSoldOut)), policy.ClassOf(errBusy), policy.ClassOf(io.EOF))
	// Output: permanent overloaded dropped
}

func ExampleProgress() {
	clock := retrytest.NewClock()
	policy := retry.Policy{Jitter: retry.NoJitter(), Clock: clock}
	download := failing(io.EOF, io.EOF, retry.Progress(io.EOF), io.EOF)

	fmt.Println(policy.Do(context.Background(), download), clock.Waits())
	// Output: <nil> [1s 2s 1s 2s]
}

func ExampleNewThrottle() {
	policy := retry.Policy{Throttle: retry.NewThrottle(6, 0.1), Clock: retrytest.NewClock()}

	for range 3 {
		var e *retry.Error
		if errors.As(policy.Do(context.Background(), func(context.Context) error { return io.EOF }), &e) {
			fmt.Println(e.Attempts, e.Reason)
		}
	}
	// Output:
	// 5 attempts
	// 3 throttled
	// 1 throttled
}

func ExamplePolicy_Next() {
	policy := retry.Policy{Name: "webhook", MaxAttempts: 3, Backoff: retry.Steps{time.Minute, time.Hour}, Jitter: retry.NoJitter()}

	fmt.Println(policy.Next(retry.Attempt{Number: 2, Err: io.EOF, Elapsed: time.Minute}))
	fmt.Println(policy.Next(retry.Attempt{Number: 3, Err: io.EOF, Elapsed: 61 * time.Minute}))
	// Output:
	// 1h0m0s <nil>
	// 0s webhook: gave up after 3 attempts in 1h1m0s (attempts exhausted): EOF
}

func ExamplePolicy_Schedule() {
	fmt.Println(retry.Unattended().Schedule())
	// Output:
	// attempt  wait  min   max    at
	// 1        0s    0s    0s     0s
	// 2        30s   15s   45s    30s
	// 3        1m0s  30s   1m30s  1m30s
	// 4        2m0s  1m0s  3m0s   3m30s
	// 5        4m0s  2m0s  6m0s   7m30s
	// 6        8m0s  4m0s  8m0s   15m30s
	// then gives up: attempts exhausted
}
