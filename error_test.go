package retry_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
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
