package inspect_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/inspect"
)

func TestClassesMirrorThePublicOnes(t *testing.T) {
	for class, public := range map[inspect.Class]retry.Class{
		inspect.Unknown: retry.ClassUnknown, inspect.Transient: retry.ClassTransient, inspect.Dropped: retry.ClassDropped,
		inspect.Overloaded: retry.ClassOverloaded, inspect.Permanent: retry.ClassPermanent,
	} {
		assert.EqualValues(t, public, class)
	}
}

func TestWhatSaysOnlyThatItsContextEnded(t *testing.T) {
	cause := errors.New("the caller left")
	for err, want := range map[error]bool{
		context.Canceled:                             true,
		fmt.Errorf("read: %w", cause):                true,
		errors.Join(cause, context.DeadlineExceeded): true,
		errors.Join(cause, io.EOF):                   false,
		retry.Transient(cause):                       false,
		retry.Stop(cause):                            false,
	} {
		assert.Equal(t, want, inspect.OfAttempt(err, cause).OnlyContextEnd(), err)
		assert.False(t, inspect.Of(err).OnlyContextEnd(), "%v, under a context that has not ended", err)
	}
}

func TestShutdownOutranksAThrottleInAJoin(t *testing.T) {
	throttled, shutDown := &retry.Error{Reason: retry.ReasonThrottled, Err: io.EOF}, &retry.Error{Reason: retry.ReasonShutdown, Err: io.EOF}
	assert.Equal(t, inspect.ShutDown, inspect.Of(errors.Join(throttled, shutDown)).Deferred)
	assert.Equal(t, inspect.ShutDown, inspect.Of(errors.Join(shutDown, throttled)).Deferred)
}

type ownCause struct{ Err error }

func (*ownCause) Error() string { return "its own cause" }

func TestErrorThatIsItsOwnHiddenCauseHasAKnownOutcome(t *testing.T) {
	err := new(ownCause)
	err.Err = err
	assert.False(t, inspect.Of(err).OutcomeUnknown, "the walk was cut short")
}
