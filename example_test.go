package retry_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"strings"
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

// The Throttle has one token. Without ThrottleWait, the second retry would be refused.
func ExamplePolicy_throttleWait() {
	policy := retry.Policy{
		Backoff:      retry.Fixed(time.Millisecond),
		Throttle:     retry.NewThrottle(1, 0.1),
		ThrottleWait: 30 * time.Second,
	}

	fmt.Println(policy.Do(context.Background(), failing(io.EOF, io.EOF)))
	// Output: <nil>
}

func ExampleThrottle_Waiting() {
	throttle := retry.NewThrottle(10, 0.1)

	fmt.Printf("%.0f tokens, %d retries waiting\n", throttle.Tokens(), throttle.Waiting())
	// Output: 10 tokens, 0 retries waiting
}

func ExampleConfig() {
	file := strings.NewReader(`{"max_attempts": 3, "base": "100ms", "budget": "2s"}`)

	var config retry.Config
	decoder := json.NewDecoder(file)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&config); err != nil {
		log.Fatal(err)
	}
	policy, err := config.Apply(retry.Policy{Name: "prices"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(policy.Schedule())
	// Output:
	// attempt  wait   min    max    at
	// 1        0s     0s     0s     0s
	// 2        100ms  50ms   150ms  100ms
	// 3        200ms  100ms  300ms  300ms
	// then gives up: attempts exhausted
}

func ExampleConfig_Apply() {
	_, err := retry.Config{Base: "1000"}.Apply(retry.Policy{})

	fmt.Println(err)
	// Output: retry: invalid policy: base is "1000"; want a duration with a unit, such as 250ms, 30s, 5m or 1h
}

func ExampleConfig_Set() {
	flags := flag.NewFlagSet("service", flag.ExitOnError)

	var config retry.Config
	if err := config.Set(os.Getenv("PRICES_RETRY")); err != nil {
		log.Fatal(err)
	}
	flags.Var(&config, "retry", "the retry policy, such as max_attempts=3,base=100ms")

	_ = flags.Parse([]string{"-retry", "steps=1s/5s, max-attempts=3"})
	fmt.Println(config.String())
	// Output: max_attempts=3,steps=1s/5s
}

func ExamplePolicy_Do() {
	policy := retry.Policy{Name: "ping", MaxAttempts: 3, Backoff: retry.Exponential{Base: time.Millisecond}}

	err := policy.Do(context.Background(), func(context.Context) error { return syscall.ECONNREFUSED })
	fmt.Println(errors.Is(err, syscall.ECONNREFUSED))
	// Output: true
}

func ExampleDo() {
	err := retry.Do(context.Background(), func(context.Context) error {
		_, err := os.ReadFile("no-such-file") // which a retry would not find either
		return err
	})

	var e *retry.Error
	fmt.Println(errors.As(err, &e), e.Attempts, e.Reason)
	// Output: true 1 permanent
}

func ExampleClassify() {
	fmt.Println(retry.Classify(fmt.Errorf("read: %w", io.EOF)), retry.Classify(os.ErrPermission), retry.Classify(errors.New("odd")))
	// Output: dropped permanent unknown
}

func ExampleWithRetryAfter() {
	clock := retrytest.NewClock()
	policy := retry.Policy{Jitter: retry.NoJitter(), Clock: clock}
	send := failing(retry.WithRetryAfter(errors.New("quota exceeded"), 20*time.Second))

	fmt.Println(policy.Do(context.Background(), send), clock.Waits())
	// Output: <nil> [20s]
}

func ExampleErrOutcomeUnknown() {
	charge := func(context.Context) error {
		return fmt.Errorf("%w: %w", retry.ErrOutcomeUnknown, io.EOF) // the request left, and no answer came
	}

	err := retry.Do(context.Background(), charge)
	fmt.Println(errors.Is(err, retry.ErrOutcomeUnknown))
	// Output: true
}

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

// A 429 and the SDKs' throttling codes are known already. For an API that reports
// its rate limit in another way, classify that error as overloaded.
func ExamplePacer() {
	errQuota := errors.New("quota exceeded")
	policy := retry.Policy{
		Pacer:    retry.NewPacer(), // one for each quota, shared by all workers
		Classify: retry.Match(retry.ClassOverloaded, errQuota),
		Clock:    retrytest.NewClock(), // so that the example does not really wait
	}
	fmt.Println("pacing:", policy.Pacer.Rate() > 0)

	for range 5 {
		_ = policy.Do(context.Background(), func(context.Context) error { return errQuota })
	}
	fmt.Println("pacing:", policy.Pacer.Rate() > 0)
	// Output:
	// pacing: false
	// pacing: true
}
