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
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
	"github.com/retry/retry/retrytest"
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

var (
	forEver        = retry.Policy{MaxAttempts: retry.Unlimited, ResetAfter: minute}
	errUnavailable = &retryhttp.StatusError{StatusCode: 503}
)

// sqlError is a database's error with this SQLSTATE.
type sqlError string

func (e sqlError) Error() string    { return "SQLSTATE " + string(e) }
func (e sqlError) SQLState() string { return string(e) }

const errInDoubt, errAborted sqlError = "40003", "25P02"

func cancelledOn(err error) error {
	return &retry.Error{Reason: retry.ReasonCanceled, Attempts: 1, Err: err}
}
func throttledOn(err error) error {
	return &retry.Error{Reason: retry.ReasonThrottled, Attempts: 1, Err: err}
}
func shutDownOn(err error) error {
	return &retry.Error{Reason: retry.ReasonShutdown, Attempts: 1, Err: err}
}

// nextClass returns the class that Next gives err.
func nextClass(p retry.Policy, err error) retry.Class {
	class := retry.ClassPermanent
	p.Backoff = retry.BackoffFunc(func(_ int, failed retry.Attempt) time.Duration { class = failed.Class; return sec })
	_, _ = p.Next(retry.Attempt{Number: 1, Err: err})
	return class
}

func TestOnlyAPatientLoopOutlastsAnInnerLoopsLater(t *testing.T) {
	for name, tt := range map[string]struct {
		policy  retry.Policy
		patient bool
	}{
		"the zero Policy":       {retry.Policy{}, false},
		"Unattended":            {retry.Unattended(), true},
		"an endless loop":       {forEver, true},
		"MaxRetryAfter of 5m":   {retry.Policy{MaxRetryAfter: 5 * minute, Backoff: retry.Fixed(0)}, true},
		"just under":            {retry.Policy{MaxRetryAfter: 5*minute - 1}, false},
		"long waits":            {retry.Policy{Backoff: retry.Steps{ms, hour}}, true},
		"a Budget of 5m":        {retry.Policy{MaxRetryAfter: hour, Budget: 5 * minute}, false},
		"a Budget of just over": {retry.Policy{MaxRetryAfter: hour, Budget: 5*minute + 1}, true},
	} {
		for reason, later := range map[retry.Reason]error{retry.ReasonPermanent: throttledOn(io.EOF), retry.ReasonShutdown: shutDownOn(io.EOF)} {
			t.Run(name, func(t *testing.T) {
				tt.policy.ReconnectAtOnce = true
				tr := playErrors(tt.policy, fmt.Errorf("call: %w", later), nil)
				assert.Equal(t, retry.ClassOverloaded, nextClass(tt.policy, later))
				assert.Equal(t, retry.ClassPermanent, retry.Classify(later))
				if !tt.patient {
					assert.Equal(t, 1, gaveUp(t, tr.err, reason).Attempts)
					return
				}
				require.NoError(t, tr.err)
				assert.Equal(t, retry.ClassOverloaded, tr.retried[0].Class)
				assert.GreaterOrEqual(t, tr.waits[0], sec)
			})
		}
	}
}

func TestLaterKeepsTheRetryAfterBeneathIt(t *testing.T) {
	later := throttledOn(retry.WithRetryAfter(errFlaky, 3*minute))
	assert.Equal(t, durations{3 * minute}, playErrors(forEver, later, nil).waits)
	wait, err := retry.Policy{Jitter: retry.NoJitter()}.Next(retry.Attempt{Number: 1, Err: later})
	require.NoError(t, err)
	assert.Equal(t, 3*minute, wait)
}

func TestWhatEndsALater(t *testing.T) {
	const waits, ends = retry.ClassOverloaded, retry.ClassPermanent
	later := throttledOn(errFlaky)
	for name, tt := range map[string]struct {
		err  error
		want retry.Class
	}{
		"Permanent outside":                  {retry.Permanent(later), ends},
		"Permanent beside":                   {errors.Join(later, retry.Permanent(errOther)), ends},
		"Permanent beneath":                  {throttledOn(retry.Permanent(errFlaky)), ends},
		"an unknown outcome outside":         {fmt.Errorf("%w: %w", retry.ErrOutcomeUnknown, later), ends},
		"an unknown outcome beneath":         {shutDownOn(retry.ErrOutcomeUnknown), ends},
		"Stop":                               {retry.Stop(later), ends},
		"a permanent error beside":           {errors.Join(fs.ErrNotExist, later), ends},
		"one beside, in a deeper join":       {errors.Join(errors.Join(later, errOther), fs.ErrNotExist), ends},
		"one beside a marked sibling":        {errors.Join(later, retry.Transient(errOther), fs.ErrNotExist), ends},
		"a commit in doubt beneath":          {throttledOn(errInDoubt), ends},
		"one in a join beneath":              {shutDownOn(errors.Join(errInDoubt, errOther)), ends},
		"even beneath a mark":                {throttledOn(retry.Transient(errInDoubt)), ends},
		"not a sibling that follows from it": {errors.Join(later, errAborted), waits},
		"not its own cause":                  {throttledOn(fs.ErrNotExist), waits},
		"not its own cause, in a join":       {errors.Join(throttledOn(fs.ErrNotExist), errOther), waits},
		"not a cancelled sibling":            {errors.Join(context.Canceled, later), waits},
		"not another later":                  {errors.Join(later, shutDownOn(errOther)), waits},
		"not a sibling marked transient":     {errors.Join(later, retry.Transient(fs.ErrNotExist)), waits},
		"not a middle loop that stopped":     {playErrors(retry.Policy{}, later).err, waits},
		"not a middle loop's Stop":           {playErrors(retry.Policy{}, retry.Stop(later)).err, waits},
		"not a poll that was shut down":      {shutDownOn(retry.ErrNotReady), waits},
		"an outer mark gives its own class":  {retry.Transient(later), retry.ClassTransient},
	} {
		assert.Equal(t, tt.want, forEver.ClassOf(tt.err), name)
		assert.Equal(t, tt.want, nextClass(retry.Policy{}, tt.err), name)
	}
}

func TestAnInnerShutdownGivesItsReasonOnlyIfNothingElseEndsTheWork(t *testing.T) {
	later := shutDownOn(errFlaky)
	for _, err := range []error{retry.Permanent(later), retry.Stop(later), shutDownOn(retry.ErrOutcomeUnknown), errors.Join(later, fs.ErrNotExist)} {
		gaveUp(t, playErrors(retry.Policy{}, err).err, retry.ReasonPermanent)
	}
	gaveUp(t, playErrors(retry.Policy{}, errors.Join(throttledOn(errOther), later)).err, retry.ReasonShutdown)
}

func TestAClassifierCanOnlyMakeALaterPermanent(t *testing.T) {
	for name, tt := range map[string]struct {
		classify retry.Classifier
		want     retry.Class
	}{
		"an allow-list":   {retry.Only(retry.Classify), retry.ClassOverloaded},
		"a milder class":  {retry.Match(retry.ClassDropped, errFlaky), retry.ClassOverloaded},
		"a permanent one": {retry.Match(retry.ClassPermanent, errFlaky), retry.ClassPermanent},
	} {
		p := forEver
		p.Classify = tt.classify
		assert.Equal(t, tt.want, p.ClassOf(throttledOn(errFlaky)), name)
		assert.Equal(t, tt.want, nextClass(retry.Policy{Classify: tt.classify}, throttledOn(errFlaky)), name)
	}
}

func TestTranslateKeepsALaterAsItIs(t *testing.T) {
	for name, translate := range map[string]func(error) error{
		"replaced":                  func(error) error { return errOther },
		"replaced by a permanent":   func(error) error { return fs.ErrNotExist },
		"marked transient":          retry.Transient,
		"replaced by another later": func(error) error { return throttledOn(errOther) },
	} {
		t.Run(name, func(t *testing.T) {
			middle := retry.Policy{Translate: translate}
			stopped := playErrors(middle, throttledOn(errFlaky)).err
			assert.Equal(t, 1, gaveUp(t, stopped, retry.ReasonPermanent).Attempts)
			assert.Equal(t, retry.ClassOverloaded, forEver.ClassOf(stopped))
			assert.Equal(t, retry.ClassOverloaded, nextClass(middle, throttledOn(errFlaky)))
			gaveUp(t, playErrors(middle, shutDownOn(errFlaky)).err, retry.ReasonShutdown)
			assert.Equal(t, retry.ClassPermanent, nextClass(middle, retry.Permanent(errFlaky)))
		})
	}
	assert.Equal(t, retry.ClassPermanent, nextClass(retry.Policy{Translate: retry.Permanent}, throttledOn(errFlaky)))
}

func TestAttemptTimeoutDoesNotUndoAnInnerThrottle(t *testing.T) {
	p := retry.Policy{AttemptTimeout: sec}
	p.Translate = func(error) error { return throttledOn(errFlaky) }
	assert.Len(t, play(p, step{takes: minute}).starts, 1)
}

func TestClassOfALaterUnderAnInvalidPolicy(t *testing.T) {
	for _, backoff := range []retry.Backoff{retry.Steps{}, (*retry.Steps)(nil), (*retry.Fixed)(nil), (*retry.Exponential)(nil)} {
		assert.Equal(t, retry.ClassPermanent, retry.Policy{Backoff: backoff}.ClassOf(throttledOn(errFlaky)))
	}
}

func TestCancellation(t *testing.T) {
	const permanent, transient, overloaded = retry.ClassPermanent, retry.ClassTransient, retry.ClassOverloaded
	cancelledDial := &net.OpError{Op: "dial", Err: context.Canceled}
	grpc := errors.New("rpc error: code = Canceled desc = context canceled")
	for name, tt := range map[string]struct {
		err          error
		inDo, inNext retry.Class
	}{
		"alone":                      {context.Canceled, permanent, transient},
		"of a dial":                  {cancelledDial, permanent, transient},
		"gRPC's":                     {grpc, permanent, transient},
		"an inner loop's":            {cancelledOn(context.Canceled), permanent, transient},
		"an inner loop's, on a 503":  {cancelledOn(errUnavailable), overloaded, overloaded},
		"an inner loop's, on a mark": {cancelledOn(retry.Permanent(errOther)), permanent, permanent},
		"an inner loop's, in doubt":  {cancelledOn(errInDoubt), permanent, permanent},
		"marked":                     {retry.Permanent(context.Canceled), permanent, permanent},
		"with an unknown outcome":    {fmt.Errorf("%w: %w", retry.ErrOutcomeUnknown, context.Canceled), permanent, permanent},
		"beside a 503":               {errors.Join(errUnavailable, context.Canceled), overloaded, overloaded},
		"before a 503":               {errors.Join(grpc, errOther, errUnavailable, cancelledDial), overloaded, overloaded},
		"beside a permanent error":   {errors.Join(context.Canceled, fs.ErrNotExist), permanent, permanent},
		"beside an unknown error":    {errors.Join(errOther, context.Canceled), permanent, transient},
		"beside another":             {errors.Join(cancelledDial, context.Canceled), permanent, transient},
		"beside a 503, outcome lost": {errors.Join(errUnavailable, context.Canceled, retry.ErrOutcomeUnknown), permanent, permanent},
	} {
		assert.Equal(t, tt.inDo, retry.Classify(tt.err), name)
		assert.Equal(t, tt.inNext, nextClass(retry.Policy{}, tt.err), name)
	}
	assert.Equal(t, permanent, nextClass(retry.Policy{Classify: retry.Match(permanent, context.Canceled)}, context.Canceled))
}

func TestNextRetriesALoopThatWasCancelledWhileItRetriedAPermanentError(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	client := retry.Policy{
		Classify: retry.Match(retry.ClassTransient, fs.ErrNotExist), // the file is on its way
		OnRetry:  func(context.Context, retry.Attempt, time.Duration) { cancel() },
	}
	err := client.Do(ctx, func(context.Context) error { return fs.ErrNotExist })

	gaveUp(t, err, retry.ReasonCanceled)
	assert.Equal(t, retry.ClassTransient, nextClass(retry.Policy{}, err))
	assert.Equal(t, retry.ClassPermanent, retry.Classify(err))
}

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

func TestStateInDoubtIsAnUnknownOutcomeLikeAnyOther(t *testing.T) {
	for name, p := range map[string]retry.Policy{
		"Translate": {Translate: func(err error) error { return fmt.Errorf("db: %v", err) }},
		"If":        {Classify: retry.If(func(error) bool { return true })},
	} {
		tr := playErrors(p, errInDoubt)
		assert.Len(t, tr.starts, 1, name)
		assert.ErrorIs(t, tr.err, retry.ErrOutcomeUnknown, name)
	}
	assert.Equal(t, retry.ClassTransient, retry.Policy{RetryOutcomeUnknown: true}.ClassOf(errInDoubt))
}

func TestCleanUpAfterAFailureDoesNotDecide(t *testing.T) {
	const permanent, transient = retry.ClassPermanent, retry.ClassTransient
	missing := filepath.Join(t.TempDir(), "part")
	removed, renamed := os.Remove(missing), os.Rename(missing, missing+"2")
	refused, password := &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}, &textproto.Error{Code: 530}
	for name, tt := range map[string]struct {
		err          error
		inDo, inNext retry.Class
	}{
		"after a refused dial":     {errors.Join(refused, removed), transient, transient},
		"wrapped, and several":     {errors.Join(errors.Join(refused, fmt.Errorf("tidy: %w", renamed)), errors.Join(removed, removed)), transient, transient},
		"after a dropped one":      {errors.Join(io.EOF, removed), retry.ClassDropped, retry.ClassDropped},
		"after a cancellation":     {errors.Join(context.Canceled, removed), permanent, transient},
		"after a throttled client": {errors.Join(throttledOn(errFlaky), removed), permanent, retry.ClassOverloaded},
		"a missing file first":     {errors.Join(removed, refused), permanent, permanent},
		"after a wrong password":   {errors.Join(password, removed), permanent, permanent},
		"after an unknown error":   {errors.Join(errOther, removed), permanent, permanent},
		"marked":                   {errors.Join(refused, retry.Permanent(removed)), permanent, permanent},
		"a server's refusal":       {errors.Join(refused, &fs.PathError{Op: "stor", Err: password}), permanent, permanent},
		"another loop's own work":  {errors.Join(refused, &retry.Error{Reason: retry.ReasonPermanent, Err: removed}), permanent, permanent},
	} {
		assert.Equal(t, tt.inDo, retry.Classify(tt.err), name)
		assert.Equal(t, tt.inNext, nextClass(retry.Policy{}, tt.err), name)
	}
}

// vendorError has a code as OpenAI's has, and wraps the response.
type vendorError struct {
	Code string
	err  error
}

func (e *vendorError) Error() string { return e.Code }
func (e *vendorError) Unwrap() error { return e.err }

// Classify need not read a status's wait, but the class of the error around it may depend on that.
func TestClassifyAgreesWithDoWhereAWaitDecides(t *testing.T) {
	waits := &retryhttp.StatusError{StatusCode: 429, Header: map[string][]string{"Retry-After": {"1"}}}
	empty := &vendorError{"insufficient_quota", &retryhttp.StatusError{StatusCode: 429}}
	for _, err := range []error{&vendorError{"insufficient_quota", waits}, &retry.Error{Err: errors.Join(empty, waits)}, empty} {
		var inDo retry.Class
		failOnce(retry.Policy{AfterAttempt: func(_ context.Context, a retry.Attempt) { inDo = a.Class }}, 1, err)
		assert.Equal(t, inDo, retry.Classify(err))
		assert.Equal(t, err == error(empty), inDo == retry.ClassPermanent)
	}
}
