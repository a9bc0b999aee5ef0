package retry_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/retry/retry"
)

func ExampleIf() {
	errLocked := errors.New("locked")
	policy := retry.Policy{Classify: retry.If(func(err error) bool { return errors.Is(err, errLocked) })}

	fmt.Println(policy.ClassOf(errLocked), policy.ClassOf(io.EOF))
	// Output: transient permanent
}

// The inner loop cannot succeed with an expired session, but the outer one makes a new session.
func ExampleStop() {
	policy := retry.Policy{Backoff: retry.Fixed(time.Millisecond)}
	sessions := 0

	err := policy.Do(context.Background(), func(ctx context.Context) error {
		sessions++
		return policy.Do(ctx, func(context.Context) error {
			fmt.Println("query in session", sessions)
			if sessions == 1 {
				return retry.Stop(errors.New("session expired"))
			}
			return nil
		})
	})
	fmt.Println(err)
	// Output:
	// query in session 1
	// query in session 2
	// <nil>
}

func ExampleErrNotReady() {
	ctx := context.Background()
	states := []string{"pending", "starting", "running"}
	describe := func(context.Context) (state string, err error) {
		state, states = states[0], states[1:]
		return state, nil
	}

	policy := retry.Policy{Backoff: retry.Fixed(10 * time.Millisecond), Budget: 5 * time.Minute}
	err := policy.Do(ctx, func(ctx context.Context) error {
		state, err := describe(ctx)
		if err == nil && state != "running" {
			return fmt.Errorf("instance is %s: %w", state, retry.ErrNotReady)
		}
		return err
	})
	fmt.Println(err, len(states))
	// Output: <nil> 0
}

// QuotaError stands for the error of a client library that the built-in table does not know.
type QuotaError struct{ ResetIn time.Duration }

func (*QuotaError) Error() string { return "quota exceeded" }

func ExamplePolicy_translate() {
	policy := retry.Policy{Translate: func(err error) error {
		var quota *QuotaError
		if errors.As(err, &quota) {
			return retry.WithRetryAfter(retry.Mark(err, retry.ClassOverloaded), quota.ResetIn)
		}
		return nil // leave it as it is
	}}

	policy.Jitter = retry.NoJitter()
	fmt.Println(policy.Next(retry.Attempt{Number: 1, Err: &QuotaError{ResetIn: 20 * time.Second}}))
	// Output: 20s <nil>
}

func ExamplePolicy_attemptHooks() {
	policy := retry.Policy{
		Backoff: retry.Fixed(time.Millisecond),
		BeforeAttempt: func(ctx context.Context, a retry.Attempt) context.Context {
			fmt.Println("start", a.Number)
			return ctx
		},
		AfterAttempt: func(_ context.Context, a retry.Attempt) { fmt.Println("end", a.Number, a.Err) },
	}

	_ = policy.Do(context.Background(), failing(io.EOF))
	// Output:
	// start 1
	// end 1 EOF
	// start 2
	// end 2 <nil>
}

func ExampleWithAttempt() {
	ctx := retry.WithAttempt(context.Background(), retry.Attempt{Number: 3}) // as a test of an operation might

	attempt, ok := retry.AttemptFrom(ctx)
	fmt.Println(attempt.Number, ok)
	// Output: 3 true
}

func ExampleAttemptFrom() {
	ctx := context.Background()
	query := func(_ context.Context, replica string) error {
		fmt.Println("asking", replica)
		if replica == "a" {
			return io.EOF
		}
		return nil
	}

	replicas := []string{"a", "b", "c"}
	policy := retry.Policy{BeforeAttempt: retry.WithAttempt, ReconnectAtOnce: true}
	err := policy.Do(ctx, func(ctx context.Context) error {
		attempt, _ := retry.AttemptFrom(ctx)
		return query(ctx, replicas[(attempt.Number-1)%len(replicas)])
	})
	fmt.Println(err)
	// Output:
	// asking a
	// asking b
	// <nil>
}

func ExampleWithGiveUpHook() {
	ctx := retry.WithGiveUpHook(context.Background(), func(e *retry.Error) {
		fmt.Println("degraded:", e.Name, e.Reason)
	})

	_ = retry.Policy{Name: "prices", MaxAttempts: 1}.Do(ctx, failing(io.EOF))
	// Output: degraded: prices attempts
}
