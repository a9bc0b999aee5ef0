package retry_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/retry/retry"
	"github.com/retry/retry/retrytest"
)

// lostCommitError has the shape of MongoDB's error for a commit without an answer.
type lostCommitError struct{}

func (lostCommitError) Error() string { return "commit lost" }
func (lostCommitError) Unwrap() error { return io.EOF }

func (lostCommitError) HasErrorLabel(label string) bool {
	return label == "UnknownTransactionCommitResult" || label == "NetworkError"
}

func TestRecognisedUnknownOutcomeStopsEveryLoopAndIsFound(t *testing.T) {
	p := retry.Policy{Clock: retrytest.NewClock(), Classify: func(error) retry.Class { return retry.ClassTransient }}
	attempts := 0
	err := p.Do(t.Context(), func(ctx context.Context) error {
		return p.Do(ctx, func(context.Context) error {
			attempts++
			return errors.Join(io.EOF, fmt.Errorf("save: %w", lostCommitError{}))
		})
	})

	assert.Equal(t, 1, attempts)
	assert.ErrorIs(t, err, retry.ErrOutcomeUnknown)
	assert.Equal(t, retry.ClassDropped, retry.Policy{RetryOutcomeUnknown: true}.ClassOf(err))
	assert.NotErrorIs(t, &retry.Error{Err: io.EOF}, retry.ErrOutcomeUnknown)
}

func TestClassifyingAllocatesNothing(t *testing.T) {
	refused := &url.Error{Op: "Get", Err: &net.OpError{Op: "dial", Err: os.NewSyscallError("connect", syscall.ECONNREFUSED)}}
	for _, err := range []error{refused, io.EOF, errors.Join(assert.AnError, fmt.Errorf("a: %w", refused))} {
		assert.Zero(t, testing.AllocsPerRun(100, func() { retry.Classify(err) }), err)
	}
}
