package retry

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/retry/retry/internal/limit"
)

// Policy is the written answer to four questions: how many attempts, how long
// between them, how much time in all, and what happens at the end.
//
// The zero Policy suits a network blip: 5 attempts, with waits that start at 1 s
// and double, each jittered by 50 % either way.
//
// A Policy is a plain value. All state belongs to one call of Do, so any number
// of goroutines may share or copy it, as long as the hooks and the other
// functions in it are safe for that too. Fields may be added: name them in literals.
type Policy struct {
	// MaxAttempts is the most attempts in an episode, the first included.
	// Zero means 5. For no limit, say Unlimited. Polls are not counted, and
	// each starts the count again: see ErrNotReady.
	MaxAttempts int

	// Backoff gives the nominal waits. Nil means Exponential{}: 1 s, doubling.
	Backoff Backoff

	// MaxDelay caps each wait, jitter included. It never ends the retries.
	// Zero means 30 times the larger base of an Exponential, and no cap for any
	// other Backoff. Only a server's hint can pass it.
	MaxDelay time.Duration

	// Jitter randomises the waits. Nil means RangedJitter(0.5, 1.5).
	Jitter Jitter

	// ResetAfter is for loops meant to live for ever, such as a consumer. An
	// attempt that ran this long before it failed was healthy, and its failure
	// opens a new episode. A failed dial, or an attempt cut by AttemptTimeout,
	// is never healthy. Zero means that only Progress opens an episode.
	ResetAfter time.Duration

	// ReconnectAtOnce skips the wait after an episode's first failure, if that
	// is ClassDropped and carries no hint.
	ReconnectAtOnce bool

	// MaxRetryAfter is the longest wait that a server may ask for. A longer hint
	// ends the call at once. Zero means 1 min, or the cap if there is a larger one.
	MaxRetryAfter time.Duration

	// Budget limits the wall-clock time of the whole call: attempts, waits and
	// hooks. It ends the context of a running attempt, and that context is also
	// cancelled when the attempt returns. Zero means no limit.
	//
	// With ResetAfter, Budget limits each episode instead, and never interrupts
	// an attempt.
	Budget time.Duration

	// AttemptTimeout ends the context of each attempt after this long, and that
	// context is also cancelled when the attempt returns. An attempt that was cut
	// is ClassTransient, unless its error has a class mark or an unknown outcome.
	// Zero means no limit.
	AttemptTimeout time.Duration

	// Throttle limits the retries of all the calls that share it. Nil means no limit.
	Throttle *Throttle

	// ThrottleWait is how long a retry may queue for one of the Throttle's tokens,
	// after its backoff. Zero means that it gives up at once if there is none. It
	// needs a Throttle.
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
	// attempt that is waiting goes at once. While the Pacer is on, the retry of a
	// rate-limited attempt needs no token from the Throttle.
	Pacer *Pacer

	// OnGiveUp, if set, runs once when a call fails, whatever the reason. Its
	// context has the caller's values but never ends, so that it can still park
	// the work; give slow work a timeout. What it returns becomes Error.GiveUpErr.
	OnGiveUp func(context.Context, *Error) error

	// WarnAfter is how long an episode may go on before a warning goes to OnWarn
	// and Logger. Zero means never.
	WarnAfter time.Duration

	// OnWarn, if set, runs at most once in an episode: on time if WarnAfter falls
	// inside a wait, or else when the running attempt has failed and will be
	// retried. It gets the last failure, with Elapsed as of the warning.
	// Keep it quick under ThrottleWait: while it runs for the head of the line, no
	// retry goes without a token.
	OnWarn func(context.Context, Attempt)

	// Classify, if set, is asked after the error's marks and before the built-in
	// knowledge. Its verdict holds for this policy only, not an enclosing one.
	Classify Classifier

	// Translate, if set, replaces each failure before anything else reads it. Use
	// it where a class is not enough, to add a hint, a mark, Progress, ErrNotReady
	// or ErrOutcomeUnknown to another library's error. The result is the failure
	// from then on, also to enclosing loops. Nil keeps the original.
	//
	// It cannot undo an end: an unknown outcome stays unknown, and what was
	// permanent by a mark, by Stop or by an inner loop's Throttle stays so. It
	// must be a pure function, as it may see one failure twice.
	Translate func(error) error

	// RetryOutcomeUnknown says that the work is safe to repeat even if it may
	// have taken effect. Without it, ErrOutcomeUnknown is always permanent.
	RetryOutcomeUnknown bool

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

	// Name names the operation in errors, logs and hooks. It may be empty.
	Name string

	// Logger gets retries and recoveries at Info, the warning at Warn, and giving
	// up at Error (at Info after a cancellation, or if the first attempt failed
	// permanently). Polls are logged at Debug, and a first-try success not at all.
	// A URL in an error is logged without its user, query and fragment. Nil means silence.
	Logger *slog.Logger

	// Clock is the source of all time. Nil means the system clock.
	Clock Clock

	// Rand returns numbers in [0, 1) for jitter. Nil means math/rand/v2.
	Rand func() float64

	// Shutdown, once closed, ends the retries without cancelling the attempt that is
	// running. Nil means never.
	Shutdown <-chan struct{}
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
	return p.MaxAttempts != Unlimited && made >= cmp.Or(p.MaxAttempts, defaultAttempts)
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

// maxDelay returns the cap, or limit.None.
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
	return limit.None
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
