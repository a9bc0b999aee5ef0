package retry_test

import (
	"errors"
	"io/fs"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
)

func translateTo(result error) func(error) error { return func(error) error { return result } }

func TestTranslationIsTheFailureFromThenOn(t *testing.T) {
	busy := retry.WithRetryAfter(retry.Mark(errOther, retry.ClassOverloaded), 9*sec)
	p := retry.Policy{MaxAttempts: 2, Jitter: retry.NoJitter(), Translate: translateTo(busy)}

	tr := playErrors(p, fs.ErrNotExist)
	assert.Equal(t, durations{9 * sec}, tr.waits)
	assert.Equal(t, busy, tr.retried[0].Err)
	assert.Equal(t, retry.ClassOverloaded, retry.Classify(tr.err), "to an enclosing loop too")
	assert.Equal(t, retry.ClassOverloaded, p.ClassOf(fs.ErrNotExist))

	wait, err := p.Next(retry.Attempt{Number: 1, Err: fs.ErrNotExist})
	require.NoError(t, err)
	assert.Equal(t, 9*sec, wait)
	_, err = p.Next(retry.Attempt{Number: 2, Err: fs.ErrNotExist})
	assert.Equal(t, busy, gaveUp(t, err, retry.ReasonAttempts).Err)
}

func TestNilTranslationKeepsTheFailure(t *testing.T) {
	for _, none := range []error{nil, (*fs.PathError)(nil)} {
		assert.Equal(t, errFlaky, gaveUp(t, playErrors(retry.Policy{Translate: translateTo(none)}, errFlaky).err, retry.ReasonAttempts).Err)
	}
}

func TestTranslateCannotUndoAnEnd(t *testing.T) {
	for name, tt := range map[string]struct {
		err     error
		outside retry.Class
	}{
		"unknown outcome": {retry.ErrOutcomeUnknown, retry.ClassPermanent},
		"mark":            {retry.Permanent(errFlaky), retry.ClassPermanent},
		"inner Throttle":  {&retry.Error{Reason: retry.ReasonThrottled, Err: errFlaky}, retry.ClassPermanent},
		"Stop":            {retry.Stop(errFlaky), retry.ClassTransient},
	} {
		for _, translate := range []func(error) error{retry.Transient, translateTo(errPending)} {
			err := playErrors(retry.Policy{Translate: translate}, tt.err, nil).err
			gaveUp(t, err, retry.ReasonPermanent)
			assert.Equal(t, tt.outside, retry.Classify(err), name)
			assert.Equal(t, errors.Is(tt.err, retry.ErrOutcomeUnknown), errors.Is(err, retry.ErrOutcomeUnknown), name)
		}
	}
}
