package retry_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/textproto"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
)

// multiError is shaped like hashicorp/go-multierror's, whose Unwrap does not lead to the parts.
type multiError []error

func (multiError) Error() string            { return "several" }
func (multiError) Unwrap() error            { return errOther }
func (e multiError) WrappedErrors() []error { return e }

func TestWhoSpeaksFirst(t *testing.T) {
	busy := retry.Mark(errOther, retry.ClassOverloaded)
	p := retry.Policy{Classify: retry.Match(retry.ClassDropped, errFlaky, fs.ErrNotExist)}
	for name, tt := range map[string]struct {
		err  error
		want retry.Class
	}{
		"nil":                         {nil, retry.ClassUnknown},
		"nobody":                      {errOther, retry.ClassUnknown},
		"built-in":                    {fs.ErrPermission, retry.ClassPermanent},
		"classifier before built-in":  {fs.ErrNotExist, retry.ClassDropped},
		"mark before classifier":      {retry.Transient(errFlaky), retry.ClassTransient},
		"outermost mark":              {retry.Transient(fmt.Errorf("x: %w", retry.Permanent(errFlaky))), retry.ClassTransient},
		"mark over a join":            {retry.Transient(errors.Join(busy)), retry.ClassTransient},
		"gravest of joined marks":     {errors.Join(retry.Transient(errFlaky), busy, retry.Transient(errFlaky)), retry.ClassOverloaded},
		"mark in a multierror":        {multiError{errOther, retry.Permanent(errOther)}, retry.ClassPermanent},
		"unknown marks nothing":       {retry.Mark(busy, retry.ClassUnknown), retry.ClassOverloaded},
		"nor does a made-up class":    {retry.Mark(busy, 99), retry.ClassOverloaded},
		"a hint has no class":         {retry.WithRetryAfter(errOther, sec), retry.ClassUnknown},
		"unknown outcome before all":  {retry.Transient(errors.Join(errFlaky, retry.ErrOutcomeUnknown)), retry.ClassPermanent},
		"inner loop by its Err alone": {&retry.Error{Reason: retry.ReasonCanceled, Err: io.EOF, GiveUpErr: fs.ErrPermission}, retry.ClassDropped},
		"throttled inner loop":        {&retry.Error{Reason: retry.ReasonThrottled, Err: errFlaky}, retry.ClassPermanent},
	} {
		assert.Equal(t, tt.want, p.ClassOf(tt.err), name)
	}
}

func TestCombiningClassifiers(t *testing.T) {
	chain := retry.Chain(nil, retry.Match(retry.ClassOverloaded, errFlaky), retry.Match(retry.ClassTransient, errFlaky, errOther))
	assert.Equal(t, retry.ClassOverloaded, chain(fmt.Errorf("x: %w", errFlaky)))
	assert.Equal(t, retry.ClassTransient, chain(errOther))
	assert.Equal(t, retry.ClassUnknown, chain(io.EOF))
	assert.Equal(t, retry.ClassTransient, retry.Only(chain)(errOther))
	assert.Equal(t, retry.ClassPermanent, retry.Only(chain)(io.EOF))
	assert.Equal(t, retry.ClassDropped, retry.Only(retry.Classify)(io.EOF))
}

type (
	panickyError struct{}
	loopError    struct{ next error }
	forkError    struct{ branches []error }
	sliceError   []string
)

func (panickyError) Error() string   { panic("Error was called") }
func (e *loopError) Error() string   { return "loop" }
func (e *loopError) Unwrap() error   { return e.next }
func (*forkError) Error() string     { return "fork" }
func (e *forkError) Unwrap() []error { return e.branches }
func (sliceError) Error() string     { return "cannot be compared" }

func TestOddErrorsAreOrdinaryFailures(t *testing.T) {
	loop, fork := &loopError{}, &forkError{}
	loop.next, fork.branches = loop, []error{fork, nil, fork}
	for i, odd := range []error{
		panickyError{}, retry.Progress(retry.Permanent(panickyError{})), sliceError{"a"}, loop, fork, &forkError{},
		(*loopError)(nil), (*net.OpError)(nil), (*retry.Error)(nil), &url.Error{Err: (*net.DNSError)(nil)}, &retry.Error{},
	} {
		e, ok := playErrors(retry.Policy{MaxAttempts: 2}, odd).err.(*retry.Error)
		require.True(t, ok, "error %d", i)
		assert.Contains(t, e.Error(), "gave up after", "error %d", i)
		assert.False(t, e.Timeout(), "error %d", i)
	}
}

func TestCauseNeedNotBeComparable(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	gaveUp(t, retry.Do(ctx, func(context.Context) error { cancel(sliceError{}); return sliceError{} }), retry.ReasonCanceled)
}

func TestIfKeepsTheBuiltInClassOfWhatItRetries(t *testing.T) {
	always := retry.If(func(error) bool { return true })
	assert.Equal(t, retry.ClassTransient, always(errFlaky))
	assert.Equal(t, retry.ClassTransient, always(fs.ErrNotExist))
	assert.Equal(t, retry.ClassDropped, always(io.EOF))
	assert.Equal(t, retry.ClassOverloaded, always(&textproto.Error{Code: 421}))
	assert.Equal(t, retry.ClassPermanent, retry.If(func(error) bool { return false })(io.EOF))
	assert.Equal(t, retry.ClassUnknown, retry.If(nil)(io.EOF))
}

// endlessError makes a new part each time that it is unwrapped.
type endlessError int

func (endlessError) Error() string   { return "endless" }
func (e endlessError) Unwrap() error { return e + 1 }

func TestVerdictIsNotLostInAHugeError(t *testing.T) {
	flat, nested := make([]error, 70_000), retry.ErrOutcomeUnknown
	for i := range flat {
		flat[i], nested = &loopError{errFlaky}, errors.Join(errFlaky, nested)
	}
	assert.Equal(t, retry.ClassUnknown, retry.Classify(errors.Join(flat...)), "size alone says nothing")
	for i, huge := range []error{errors.Join(append(flat, retry.ErrOutcomeUnknown)...), nested, endlessError(0)} {
		assert.Equal(t, retry.ClassPermanent, retry.Classify(huge), "error %d", i)
	}
}
