package retry_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
)

func TestErrorSaysWhyAndWhat(t *testing.T) {
	p := retry.Unattended()
	p.Name, p.Jitter = "upload", retry.NoJitter()
	assert.EqualError(t, playErrors(p, errors.New("connection refused")).err,
		"upload: gave up after 6 attempts in 15m30s (attempts exhausted): connection refused")
}

func TestErrorKeepsTheWrapping(t *testing.T) {
	cause := &fs.PathError{Op: "open", Path: "x", Err: errFlaky}
	e := gaveUp(t, playErrors(retry.Policy{}, fmt.Errorf("load x: %w", retry.Permanent(cause))).err, retry.ReasonPermanent)
	assert.Equal(t, 1, e.Attempts)
	require.ErrorContains(t, e, "load x: open x: flaky")
	var found *fs.PathError
	require.ErrorAs(t, e, &found)
	assert.Same(t, cause, found)
}

func TestTimeoutsLookLikeTimeouts(t *testing.T) {
	for name, tt := range map[string]struct {
		err               error
		timeout, deadline bool
	}{
		"plain failure":     {playErrors(retry.Policy{}, errFlaky).err, false, false},
		"early budget stop": {playErrors(retry.Policy{Budget: 5 * sec}, errFlaky).err, true, true},
		"socket timeout":    {playErrors(retry.Policy{}, fmt.Errorf("read: %w", os.ErrDeadlineExceeded)).err, true, false},
		"last attempt cut":  {play(retry.Policy{AttemptTimeout: sec}, step{0, errFlaky}, step{takes: hour}).err, true, true},
		"earlier one cut":   {play(retry.Policy{AttemptTimeout: sec}, step{takes: hour}, step{0, errFlaky}).err, false, false},
	} {
		assert.Equal(t, tt.timeout, (&url.Error{Err: tt.err}).Timeout(), name)
		assert.Equal(t, tt.deadline, errors.Is(tt.err, context.DeadlineExceeded), name)
	}
}

func TestLabels(t *testing.T) {
	assert.Equal(t, "[Reason(0) permanent attempts budget deadline canceled retry_after throttled shutdown Reason(9)]",
		fmt.Sprint([]retry.Reason{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}))
	assert.Equal(t, "[Class(-1) unknown transient dropped overloaded permanent Class(5)]",
		fmt.Sprint([]retry.Class{-1, 0, 1, 2, 3, 4, 5}))
}

func TestGivingUpRemembersAnUnknownOutcome(t *testing.T) {
	lost := fmt.Errorf("%w: %w", retry.ErrOutcomeUnknown, io.EOF)
	for name, tt := range map[string]struct {
		errs    []error
		matches bool
	}{
		"before other failures":      {[]error{lost, errFlaky}, true},
		"as the table reads it":      {[]error{errInDoubt, errFlaky}, true},
		"before a permanent failure": {[]error{lost, retry.Permanent(errFlaky)}, true},
		"in the attempt that resets": {[]error{errOther, retry.Progress(lost), errFlaky}, true},
		"before a reset":             {[]error{lost, retry.Progress(errOther), errFlaky}, false},
	} {
		err := playErrors(retry.Policy{RetryOutcomeUnknown: true}, tt.errs...).err
		assert.Equal(t, tt.errs[len(tt.errs)-1], errors.Unwrap(err), name)
		assert.Equal(t, tt.matches, errors.Is(err, retry.ErrOutcomeUnknown), name)
		assert.Equal(t, tt.matches, strings.Contains(err.Error(), "flaky; an earlier attempt may have taken effect: "), name)
		assert.Equal(t, tt.matches, len(playErrors(retry.Policy{}, err).starts) == 1, "%s: an enclosing loop stops", name)
		assert.Equal(t, tt.matches, nextClass(retry.Policy{}, err) == retry.ClassPermanent, "%s: so does a queue", name)
	}
}
