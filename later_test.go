package retry_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
)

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
		"not one that a mark overrules":      {throttledOn(retry.Transient(errInDoubt)), waits},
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
