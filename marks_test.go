package retry_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
)

func TestWrappersKeepNilMessageAndChain(t *testing.T) {
	for _, wrap := range []func(error) error{
		retry.Permanent, retry.Transient, retry.Progress,
		func(err error) error { return retry.Mark(err, retry.ClassDropped) },
		func(err error) error { return retry.WithRetryAfter(err, sec) },
	} {
		require.NoError(t, wrap(nil))
		require.EqualError(t, wrap(errFlaky), "flaky")
		assert.ErrorIs(t, wrap(errFlaky), errFlaky)
	}
}

func TestWrappersCombine(t *testing.T) {
	all := retry.WithRetryAfter(retry.Progress(retry.Mark(errFlaky, retry.ClassOverloaded)), 9*sec)
	tr := playErrors(retry.Policy{}, errFlaky, all, nil)
	assert.Equal(t, durations{sec, 9 * sec}, tr.waits)
	assert.Equal(t, retry.Attempt{Number: 1, Err: all, Class: retry.ClassOverloaded}, tr.retried[1])
}

type hintError time.Duration

func (hintError) Error() string               { return "slow down" }
func (h hintError) RetryAfter() time.Duration { return time.Duration(h) }

func TestRetryAfterFindsTheHint(t *testing.T) {
	for name, tt := range map[string]struct {
		err  error
		want time.Duration
	}{
		"nil":              {nil, 0},
		"none":             {errFlaky, 0},
		"by method":        {fmt.Errorf("call: %w", hintError(sec)), sec},
		"negative":         {hintError(-sec), 0},
		"outermost":        {retry.WithRetryAfter(hintError(hour), sec), sec},
		"zero hides none":  {retry.WithRetryAfter(hintError(hour), 0), hour},
		"longest of joins": {errors.Join(hintError(sec), hintError(hour), errFlaky), hour},
	} {
		got, ok := retry.RetryAfter(tt.err)
		assert.Equal(t, tt.want, got, name)
		assert.Equal(t, tt.want > 0, ok, name)
	}
}

func TestStopEndsOneLoopOnly(t *testing.T) {
	require.NoError(t, retry.Stop(nil))
	for beneath, class := range map[error]retry.Class{errFlaky: retry.ClassUnknown, io.EOF: retry.ClassDropped, fs.ErrNotExist: retry.ClassPermanent} {
		for _, stop := range []error{retry.Stop(beneath), retry.Transient(retry.Stop(beneath)), errors.Join(errOther, retry.Stop(beneath))} {
			e := gaveUp(t, playErrors(retry.Policy{}, stop).err, retry.ReasonPermanent)
			assert.Equal(t, 1, e.Attempts)
			assert.ErrorIs(t, e, beneath)
		}
		assert.Equal(t, class, retry.Classify(playErrors(retry.Policy{}, retry.Stop(beneath)).err))
	}
}
