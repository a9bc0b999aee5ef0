package manual_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retrytest"
)

type APIError struct{ Code string }

func (e *APIError) Error() string { return e.Code }

func classifyAPI(err error) retry.Class {
	var e *APIError
	if errors.As(err, &e) {
		switch e.Code {
		case "invalid_card":
			return retry.ClassPermanent
		case "slow_down":
			return retry.ClassOverloaded
		}
	}
	return retry.ClassUnknown // leave it to the built-in table
}

func Example_classifyingOwnErrors() {
	policy := retry.Policy{Classify: classifyAPI}

	fmt.Println(policy.ClassOf(&APIError{"invalid_card"}), policy.ClassOf(&APIError{"slow_down"}), policy.ClassOf(io.EOF))
	// Output: permanent overloaded dropped
}

func Example_classifyingOverruled() {
	policy := retry.Policy{Classify: retry.Match(retry.ClassTransient, fs.ErrNotExist)}

	fmt.Println(retry.Classify(fs.ErrNotExist), policy.ClassOf(fs.ErrNotExist))
	// Output: permanent transient
}

func Example_classifyingAllowList() {
	policy := retry.Policy{Classify: retry.Only(retry.Chain(classifyAPI, retry.Classify))}

	fmt.Println(policy.ClassOf(&APIError{"slow_down"}), policy.ClassOf(io.EOF), policy.ClassOf(errors.New("odd")))
	// Output: overloaded dropped permanent
}

func TestClassifyingMarks(t *testing.T) {
	refuse := func(locked bool, wait time.Duration, err error) error {
		if locked {
			return retry.Permanent(err)
		}
		return retry.WithRetryAfter(retry.Mark(err, retry.ClassOverloaded), wait)
	}

	assert.Equal(t, retry.ClassPermanent, retry.Classify(refuse(true, 0, io.EOF)))
	wait, err := retry.Policy{Jitter: retry.NoJitter()}.Next(retry.Attempt{Number: 1, Err: refuse(false, time.Minute, io.EOF)})
	require.NoError(t, err)
	assert.Equal(t, time.Minute, wait)
}

func TestClassifyingUnknownOutcome(t *testing.T) {
	orders := 0
	send := func(context.Context) error { orders++; return nil }
	awaitReceipt := func(context.Context) error { return io.EOF }

	placeOrder := func(ctx context.Context) error {
		if err := send(ctx); err != nil {
			return err // nothing left this process
		}
		if err := awaitReceipt(ctx); err != nil {
			return fmt.Errorf("%w: %w", retry.ErrOutcomeUnknown, err)
		}
		return nil
	}

	require.ErrorIs(t, retry.Policy{Clock: retrytest.NewClock()}.Do(t.Context(), placeOrder), retry.ErrOutcomeUnknown)
	assert.Equal(t, 1, orders)
}
