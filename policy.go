package retry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/retry/retry/internal/deadline"
	"github.com/retry/retry/internal/errtree"
	"github.com/retry/retry/internal/inspect"
)

// Policy is the written answer to four questions: how many attempts, how long
// between them, how much time in all, and what happens on giving up.
//
// The zero Policy suits a brief network fault: 5 attempts, with exponential backoff
// from 1 s, and each wait randomised by 50 % either way. For other jobs, see
// https://github.com/retry/retry/blob/main/docs/policies.md.
//
// A Policy is a plain value. Any number of goroutines may share or copy it, as
// long as the functions in it are safe for that too. Fields may be added or
// reordered: name them in literals.
type Policy struct {
	// # How many attempts?
	//
	// MaxAttempts is the most attempts, the first included. Zero means 5, or enough
	// for every wait in Steps. For no limit, say Unlimited. An attempt that returns
	// ErrNotReady, to say that its result is not there yet, is a poll: it is not
	// counted, and starts the count again.
	MaxAttempts int

	// # How long between them?
	//
	// Backoff gives the waits. Nil means Exponential{}: 1 s, doubling.
	Backoff Backoff

	// Jitter randomises the waits. Nil means RangedJitter(0.5, 1.5).
	Jitter Jitter

	// MaxDelay limits each wait, jitter included. It never ends the retries, and
	// a server's Retry-After can exceed it. Zero means 30 times the Base of an
	// Exponential, or its OverloadBase if larger, and no limit for any other Backoff.
	MaxDelay time.Duration

	// MaxRetryAfter is the longest wait that a server may ask for, as with a
	// Retry-After header. If it asks for more, the call ends at once.
	//
	// Zero means 1 min, or the policy's own longest wait if that is more. It means
	// at least 10 min with both Unlimited and ResetAfter (below), and 24 hours in
	// Policy.Next, which schedules retries on a job queue. With a Pacer, a rate limit
	// may ask for 65 min, so that a job can wait out an hourly quota.
	MaxRetryAfter time.Duration

	// ResetAfter is for loops meant to live for ever, such as a consumer. If an
	// attempt ran this long before it failed, the loop resets: that failure is
	// attempt 1, and the waits, Budget and WarnAfter (both below) start again. A failed
	// dial, or an attempt that reached AttemptTimeout, never resets it. An operation
	// that got some work done can also reset the loop, by returning Progress(err).
	// Zero means that only Progress does.
	ResetAfter time.Duration

	// ReconnectAtOnce skips the wait after attempt 1, if a connection broke
	// (ClassDropped) and the server asked for no wait. If every failure is wrapped
	// in Progress, it skips only every second wait.
	ReconnectAtOnce bool

	// # How much time in all?
	//
	// Budget limits the wall-clock time of the whole call: attempts, waits and
	// callbacks. It ends the context of a running attempt, or of a result of DoValue
	// that is still open. Zero means no limit.
	//
	// With ResetAfter, Budget limits the time since the last reset instead, and
	// never interrupts an attempt.
	Budget time.Duration

	// AttemptTimeout ends the context of each attempt after this long. An attempt that
	// timed out is retried, unless its error forbids that, as with Permanent(err), or
	// with ErrOutcomeUnknown for work that may have taken effect. Zero means no limit.
	AttemptTimeout time.Duration

	// Shutdown stops the retries once it is closed, without cancelling the attempt
	// that is running. Every wait then ends at once, and a call that would have
	// retried or polled gives up with ReasonShutdown. A first attempt still runs.
	//
	// Give it the Done channel of signal.NotifyContext, and run the calls under
	// another context. Nil means never.
	Shutdown <-chan struct{}

	// # What happens on giving up?
	//
	// OnGiveUp, if set, runs once when a call fails, whatever the reason. Its
	// context has the caller's values but never ends, so that it can still save
	// the work, as to a dead-letter queue; give slow work a timeout. What it returns
	// becomes Error.GiveUpErr.
	OnGiveUp func(context.Context, *Error) error

	// WarnAfter is how long a call may keep failing before a warning goes to OnWarn
	// and Logger. Zero means never.
	WarnAfter time.Duration

	// OnWarn, if set, runs at most once until the loop resets: on time if WarnAfter
	// falls inside a wait, or else when the running attempt has failed and will be
	// retried. It gets the last failure, with Elapsed as of the warning.
	OnWarn func(context.Context, Attempt)

	// # Which failures are retried?
	//
	// Classify, if set, gives each failure its Class; all but ClassPermanent are
	// retried. It is asked after any mark, which is a class that Permanent, Transient
	// or Mark put on the error, and before the package's built-in table of errors. Its
	// verdict holds for this policy only, not for a loop around it. See ClassOf.
	Classify Classifier

	// Translate, if set, replaces each failure before anything else reads it. Use
	// it where a class is not enough, to add WithRetryAfter, a mark, Progress,
	// ErrNotReady or ErrOutcomeUnknown to another library's error. The result is the
	// failure from then on, also to enclosing loops. Nil keeps the original.
	//
	// Translate cannot remove Permanent, Stop or ErrOutcomeUnknown, nor the effect of
	// an inner loop's ReasonThrottled or ReasonShutdown. It must be a pure function,
	// as it may see one failure twice.
	Translate func(error) error

	// RetryOutcomeUnknown says that the work is safe to repeat even if it may
	// have taken effect. Without it, ErrOutcomeUnknown is always permanent. With it,
	// a call that gives up all the same still matches that error.
	RetryOutcomeUnknown bool

	// # Limits that many calls share
	//
	// Throttle is a retry budget: a stock of tokens, of which each retry takes one
	// and which successes refill, so that an outage causes no retry storm. Nil means
	// no limit.
	Throttle *Throttle

	// ThrottleWait is how long a retry may queue for a token, after its backoff.
	// Zero means that it gives up at once if there is none. It needs a Throttle.
	//
	// The queue is first come, first served. After 1 s without a token, one retry goes
	// anyway, to see if the server is back. Retries that succeed pass their tokens on,
	// and while most do, so do those that fail. A retry leaves the queue with
	// ReasonThrottled after ThrottleWait, or when Budget or the context's deadline
	// leaves too little time for an attempt.
	//
	// While retries are queued, a policy without ThrottleWait gets no token.
	ThrottleWait time.Duration

	// Pacer spaces out the attempts of all the calls that share it, first ones and
	// polls too, once they meet a rate limit. Nil means no pacing.
	//
	// The wait comes last, after the backoff and the Throttle. It counts against
	// Budget, but not against AttemptTimeout or ResetAfter. On Shutdown, a first
	// attempt that is waiting goes at once. The retry of a rate-limited attempt needs
	// no token from the Throttle if it will wait for the Pacer.
	Pacer *Pacer

	// # Logs and hooks
	//
	// Name names the operation in errors, logs and hooks. It may be empty.
	Name string

	// Logger gets retries and recoveries at Info, the warning at Warn, and giving
	// up at Error (at Info after a cancellation or Shutdown, or if the first attempt
	// failed permanently, unless the outcome is unknown). Polls are logged at Debug, and
	// a first-try success not at all. A URL in an error is logged without its user, query
	// and fragment. Nil means silence.
	Logger *slog.Logger

	// BeforeAttempt, if set, runs at the start of every attempt, the first
	// included. It gets the attempt's context, with its time limits, and returns
	// the one that the operation gets; nil means the same one. The Attempt has the
	// Name, Number and Elapsed of the coming attempt, and the Err, Class and
	// NotReady of the failure before it, if any. WithAttempt fits here.
	BeforeAttempt func(context.Context, Attempt) context.Context

	// AfterAttempt, if set, runs once after every attempt, before the other hooks.
	// It gets the operation's context, which may have ended. It also runs if the
	// operation panics, with an Err that says so, and the panic then goes on.
	AfterAttempt func(context.Context, Attempt)

	// OnRetry, if set, runs after each failure that is to be retried, before the wait.
	OnRetry func(ctx context.Context, failed Attempt, wait time.Duration)

	// OnSuccess, if set, runs when an attempt succeeds, the first included.
	OnSuccess func(context.Context, Attempt)

	// # For tests
	//
	// Clock is the source of all time. Nil means the system clock.
	Clock Clock

	// Rand returns numbers in [0, 1) for jitter. Nil means math/rand/v2.
	Rand func() float64
}

// Unlimited is the MaxAttempts that sets no limit.
const Unlimited int = -1

const (
	defaultAttempts  = 5
	defaultCapFactor = 30
)

// Unattended returns a policy for a scheduled transfer that nobody watches:
// 6 attempts, with waits that start at 30 s (2 min if the other side is
// overloaded) and double up to 8 min, jittered by 50 % either way. It warns
// after 5 min and has a budget of 20 min.
func Unattended() Policy {
	return Policy{
		MaxAttempts: 6,
		Backoff:     Exponential{Base: 30 * time.Second, Factor: 2, OverloadBase: 2 * time.Minute},
		MaxDelay:    8 * time.Minute,
		Jitter:      defaultJitter,
		Budget:      20 * time.Minute,
		WarnAfter:   5 * time.Minute,
	}
}

func (p *Policy) outOfAttempts(made int) bool {
	if p.MaxAttempts == 0 {
		return made >= defaultAttempts && made > len(stepsOf(p.Backoff))
	}
	return p.MaxAttempts != Unlimited && made >= p.MaxAttempts
}

func (p *Policy) backoff() Backoff {
	if p.Backoff == nil {
		return Exponential{}
	}
	return p.Backoff
}

func (p *Policy) jitter() Jitter {
	if p.Jitter == nil {
		return defaultJitter
	}
	return p.Jitter
}

// maxDelay returns MaxDelay or its default, which may be deadline.None.
func (p *Policy) maxDelay() time.Duration {
	if p.MaxDelay > 0 {
		return p.MaxDelay
	}
	switch b := p.backoff().(type) {
	case Exponential:
		return b.defaultCap()
	case *Exponential:
		return b.defaultCap()
	}
	return deadline.None
}

func (p *Policy) shuttingDown() bool {
	if p.Shutdown == nil {
		return false
	}
	select {
	case <-p.Shutdown:
		return true
	default:
		return false
	}
}

// ErrInvalidPolicy is wrapped by the error for a policy, or an argument, that
// cannot be run. Nothing has run when it is returned, and no hook has been called.
var ErrInvalidPolicy = inspect.ErrInvalidPolicy

// Validate returns nil if the policy can be run. Otherwise its error wraps
// ErrInvalidPolicy and names the field and its value. Do makes the same check;
// call Validate to refuse a bad configuration at start-up.
//
// It also calls the method Validate() error of a Backoff or Jitter that has one.
func (p Policy) Validate() error {
	if err := p.validate(); err != nil {
		return invalid(err)
	}
	return nil
}

func invalid(fault error) error { return fmt.Errorf("%w: %w", ErrInvalidPolicy, fault) }

// validate returns the first thing that is wrong with the policy.
func (p *Policy) validate() error {
	if p.MaxDelay < 0 || p.ResetAfter < 0 || p.MaxRetryAfter < 0 || p.Budget < 0 || p.AttemptTimeout < 0 || p.WarnAfter < 0 || p.ThrottleWait < 0 {
		return p.negativeDuration()
	}
	if p.MaxAttempts < Unlimited {
		return fmt.Errorf("MaxAttempts is %d; want 0 or more, or Unlimited", p.MaxAttempts)
	}
	if p.timeoutPreventsReset() {
		return fmt.Errorf("AttemptTimeout is %v, so no attempt can outlast ResetAfter, %v", p.AttemptTimeout, p.ResetAfter)
	}
	// Every call comes this way, so the usual Backoff and Jitter are checked inline.
	if e, ok := p.Backoff.(Exponential); p.Backoff != nil && (!ok || !e.valid()) {
		if err := validateBackoff(p.Backoff, p.MaxAttempts); err != nil {
			return fmt.Errorf("Backoff: %w", err)
		}
	}
	if j, ok := p.Jitter.(rangedJitter); p.Jitter != nil && (!ok || !j.valid()) {
		if err := validateJitter(p.Jitter); err != nil {
			return fmt.Errorf("Jitter: %w", err)
		}
	}
	if p.Pacer != nil && !p.Pacer.valid {
		return errors.New("Pacer is the zero Pacer; want one from NewPacer")
	}
	if p.Throttle != nil {
		return p.Throttle.validate()
	}
	if p.ThrottleWait > 0 {
		return fmt.Errorf("ThrottleWait is %v, but there is no Throttle to wait for", p.ThrottleWait)
	}
	return nil
}

func (p *Policy) timeoutPreventsReset() bool {
	return p.AttemptTimeout > 0 && p.AttemptTimeout <= p.ResetAfter
}

func (p *Policy) negativeDuration() error {
	return cmp.Or(
		notNegative("MaxDelay", p.MaxDelay),
		notNegative("ResetAfter", p.ResetAfter),
		notNegative("MaxRetryAfter", p.MaxRetryAfter),
		notNegative("Budget", p.Budget),
		notNegative("AttemptTimeout", p.AttemptTimeout),
		notNegative("WarnAfter", p.WarnAfter),
		notNegative("ThrottleWait", p.ThrottleWait))
}

func notNegative(field string, d time.Duration) error {
	if d < 0 {
		return fmt.Errorf("%s is %v; want 0 or more", field, d)
	}
	return nil
}

// validateCustom checks a Backoff or Jitter that a user wrote.
func validateCustom[T any](plugin T) error {
	if errtree.IsNil(plugin) {
		return fmt.Errorf("%T is nil", plugin)
	}
	if v, ok := any(plugin).(interface{ Validate() error }); ok {
		return v.Validate()
	}
	return nil
}
