package recognize_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retry/retry"
	"github.com/retry/retry/retrytest"
)

type (
	origError         struct{ orig error }
	fieldError[T any] struct{ Err T }
	unwrappingError   struct {
		stranger
		Err error
	}
	ownCauseError struct{}

	TransactionOutcomeUnknownError struct{ stranger }
	TransactionOutcomeError        struct{ stranger }
)

func (origError) Error() string        { return "orig" }
func (e origError) OrigErr() error     { return e.orig }
func (fieldError[T]) Error() string    { return "field" }
func (ownCauseError) Error() string    { return "own" }
func (e ownCauseError) OrigErr() error { return e }

func inField(err error) error { return &fieldError[error]{err} }

func TestCauseWithoutUnwrap(t *testing.T) {
	cycle := &fieldError[error]{}
	cycle.Err = cycle
	for name, tt := range map[string]struct {
		err   error
		class retry.Class
		hint  time.Duration
	}{
		"OrigErr":           {origError{io.EOF}, retry.ClassDropped, 0},
		"OrigErr, for good": {origError{fs.ErrNotExist}, retry.ClassPermanent, 0},
		"OrigErr, a mark":   {origError{retry.Permanent(io.EOF)}, retry.ClassPermanent, 0},
		"OrigErr is nil":    {origError{}, retry.ClassUnknown, 0},
		"OrigErr is itself": {ownCauseError{}, retry.ClassUnknown, 0},

		"Err":                        {inField(io.EOF), retry.ClassDropped, 0},
		"Err, twice and wrapped":     {inField(fmt.Errorf("a: %w", inField(statusError(429)))), retry.ClassOverloaded, 0},
		"Err of a concrete type":     {fieldError[statusError]{503}, retry.ClassOverloaded, 0},
		"Err, a wait":                {inField(retry.WithRetryAfter(errors.New("odd"), time.Minute)), retry.ClassUnknown, time.Minute},
		"Err, never permanent":       {inField(fs.ErrNotExist), retry.ClassUnknown, 0},
		"Err, nor cancelled":         {inField(context.Canceled), retry.ClassUnknown, 0},
		"Err, nor through OrigErr":   {inField(origError{fs.ErrNotExist}), retry.ClassUnknown, 0},
		"Err, nor marked":            {inField(retry.Permanent(errors.New("odd"))), retry.ClassUnknown, 0},
		"Err, nor marked as passing": {inField(retry.Transient(errors.New("odd"))), retry.ClassUnknown, 0},
		"Err, nor stopped":           {inField(retry.Stop(errors.New("odd"))), retry.ClassUnknown, 0},
		"Err, nor a poll":            {inField(retry.ErrNotReady), retry.ClassUnknown, 0},
		"Err beside Unwrap":          {unwrappingError{Err: io.EOF}, retry.ClassUnknown, 0},
		"Err that is text":           {fieldError[string]{"EOF"}, retry.ClassUnknown, 0},
		"Err is nil":                 {inField(nil), retry.ClassUnknown, 0},
		"Err is a typed nil":         {fieldError[*apiError]{}, retry.ClassUnknown, 0},
		"Err is itself":              {cycle, retry.ClassUnknown, 0},
	} {
		hint, _ := retry.RetryAfter(tt.err)
		assert.Equal(t, fmt.Sprint(tt.class, tt.hint), fmt.Sprint(retry.Classify(tt.err), hint), name)
	}
}

func TestWriteThatMayHaveTakenEffect(t *testing.T) {
	overrule := func(error) retry.Class { return retry.ClassTransient }
	for name, tt := range map[string]struct {
		err      error
		policy   retry.Policy
		attempts int
		matches  bool
	}{
		"Spanner's type":             {TransactionOutcomeUnknownError{stranger{io.EOF}}, retry.Policy{Classify: overrule}, 1, true},
		"Spanner's type, if safe":    {&TransactionOutcomeUnknownError{stranger{io.EOF}}, retry.Policy{RetryOutcomeUnknown: true}, 2, true},
		"a type with a like name":    {TransactionOutcomeError{stranger{io.EOF}}, retry.Policy{}, 2, false},
		"in a field":                 {inField(fmt.Errorf("%w: %w", retry.ErrOutcomeUnknown, fs.ErrNotExist)), retry.Policy{}, 1, true},
		"a state in a field":         {inField(stateError("40003")), retry.Policy{}, 1, true},
		"a state":                    {stateError("08007"), retry.Policy{}, 1, true},
		"a state, even if safe":      {stateError("40003"), retry.Policy{RetryOutcomeUnknown: true}, 2, true},
		"a state and a classifier":   {stateError("40003"), retry.Policy{Classify: overrule}, 1, true},
		"a state and a mark":         {retry.Transient(stateError("40003")), retry.Policy{}, 1, true},
		"a state from an inner loop": {&retry.Error{Reason: retry.ReasonPermanent, Err: stateError("40003")}, retry.Policy{Classify: overrule}, 1, true},
		"another state":              {stateError("40001"), retry.Policy{}, 2, false},
	} {
		attempts := 0
		tt.policy.MaxAttempts, tt.policy.Clock = 2, retrytest.NewClock()
		err := tt.policy.Do(t.Context(), func(context.Context) error {
			attempts++
			return tt.err
		})
		assert.Equal(t, tt.attempts, attempts, name)
		assert.Equal(t, tt.matches, errors.Is(err, retry.ErrOutcomeUnknown), name)
	}
}
