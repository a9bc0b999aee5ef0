package retry

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/retry/retry/internal/errtree"
	"github.com/retry/retry/internal/inspect"
	"github.com/retry/retry/internal/retryafter"
)

// Class says what kind of failure an error is. Every class but ClassPermanent is
// retried. Classes may be added, so give a switch on one a default.
type Class int

// The classes. Where the parts of one error disagree, the later class wins.
const (
	ClassUnknown    Class = iota // no opinion; retried if nobody has one
	ClassTransient               // may succeed later
	ClassDropped                 // an open connection broke; see Policy.ReconnectAtOnce
	ClassOverloaded              // the other side is too busy; see Exponential.OverloadBase
	ClassPermanent               // repeating cannot help
)

var classNames = [...]string{"unknown", "transient", "dropped", "overloaded", "permanent"}

// String returns "unknown", "transient", "dropped", "overloaded" or "permanent".
func (c Class) String() string {
	if c != ClassUnknown && !c.isOpinion() {
		return "Class(" + strconv.Itoa(int(c)) + ")"
	}
	return classNames[c]
}

func (c Class) isOpinion() bool { return c > ClassUnknown && int(c) < len(classNames) }

// Classifier judges an error, as the operation or Translate returned it. It returns
// ClassUnknown for one that it does not know, which leaves the question to the
// built-in table. A nil Classifier has no opinion.
type Classifier func(error) Class

func (c Classifier) opinion(err error) Class {
	if c != nil {
		if class := c(err); class.isOpinion() {
			return class
		}
	}
	return ClassUnknown
}

// Classify returns the class of err under the zero Policy: its marks come
// first, then the built-in table. A nil error is ClassUnknown.
//
// The built-in table covers the network, TLS, files, HTTP, SQL, gRPC, SSH,
// FTP and SMTP, and the clients for AWS, Google Cloud, Azure, Kubernetes, Redis,
// Kafka, NATS, MongoDB and OAuth 2. It looks through wrapped and joined errors, and
// may grow. See https://github.com/retry/retry/blob/main/docs/classifying.md.
func Classify(err error) Class { return Policy{}.ClassOf(err) }

// ClassOf returns the class that the policy gives err, after its Translate. The
// first to have an opinion decides:
//
//  1. Stop is permanent. So is ErrOutcomeUnknown, unless RetryOutcomeUnknown is set.
//  2. The outermost mark: Permanent, Transient or Mark.
//  3. ErrNotReady is transient.
//  4. The policy's Classify.
//  5. The built-in table.
//
// An inner loop's *Error has the class of its Err, without any Stop in that. A
// Classifier does get the *Error itself. A nil error is ClassUnknown.
//
// An inner ReasonThrottled or ReasonShutdown is different. Most policies take it as
// a Permanent mark. To one that can afford long waits it is ClassOverloaded, unless
// its classifier, which is shown the error with that mark, says ClassPermanent. See
// https://github.com/retry/retry/blob/main/docs/policies.md#nested-retries-multiply.
func (p Policy) ClassOf(err error) Class {
	if err == nil {
		return ClassUnknown
	}
	err = inspect.Translate(p.Translate, err)
	return p.classify(err, inspect.ClassOnly(err), false)
}

// classify gives the class. queued says that a job queue does the waiting, as for Next.
func (p *Policy) classify(err error, f *inspect.Info, queued bool) Class {
	switch {
	case p.mustStop(f):
		return ClassPermanent
	case f.Deferred != 0 && (queued || p.patient()):
		return p.classifyAs(ClassOverloaded, err)
	case f.Mark != inspect.Unknown:
		return Class(f.Mark)
	case f.NotReady:
		return ClassTransient
	case f.Blameless && queued: // the worker was stopped or misconfigured, which says nothing of the job
		return p.classifyAs(ClassTransient, err)
	}
	return cmp.Or(p.Classify.opinion(err), Class(f.BuiltIn))
}

// mustStop reports whether the error ends the loop ahead of all marks and classifiers.
func (p *Policy) mustStop(f *inspect.Info) bool {
	return f.Stop || f.OutcomeUnknown && !p.RetryOutcomeUnknown
}

// isPoll reports whether a failure that got this class is a poll.
func isPoll(f *inspect.Info, class Class) bool { return f.NotReady && class != ClassPermanent }

// If makes a Classifier of a test for "should this be retried?". An error that
// fails the test is permanent. One that passes is retried, whatever the built-in
// table says: it is ClassDropped or ClassOverloaded if that says so, and
// otherwise ClassTransient. A nil test has no opinion.
func If(retryable func(error) bool) Classifier {
	return func(err error) Class {
		if retryable == nil {
			return ClassUnknown
		}
		if !retryable(err) {
			return ClassPermanent
		}
		if class := Class(inspect.ClassOnly(err).BuiltIn); class == ClassDropped || class == ClassOverloaded {
			return class
		}
		return ClassTransient
	}
}

// Match returns a Classifier that gives class to an error that matches one of
// the targets, by errors.Is, and has no opinion of any other.
func Match(class Class, targets ...error) Classifier {
	targets = slices.Clone(targets)
	return func(err error) Class {
		for _, target := range targets {
			if errtree.Is(err, target) {
				return class
			}
		}
		return ClassUnknown
	}
}

// Chain returns a Classifier that asks each of the classifiers in turn. The
// first opinion wins.
func Chain(classifiers ...Classifier) Classifier {
	classifiers = slices.Clone(classifiers)
	return func(err error) Class {
		for _, c := range classifiers {
			if class := c.opinion(err); class != ClassUnknown {
				return class
			}
		}
		return ClassUnknown
	}
}

// Only makes an allow-list of c: an error of which c has no opinion is
// permanent. Only(Classify) retries just what the built-in table expects to succeed later.
func Only(c Classifier) Classifier {
	return Chain(c, func(error) Class { return ClassPermanent })
}

// ErrOutcomeUnknown says that the work may have taken effect, as when the reply
// to a COMMIT or a POST is lost. Wrap it beside the cause:
//
//	return fmt.Errorf("%w: %w", retry.ErrOutcomeUnknown, err)
//
// An error that matches it is permanent ahead of all marks and classifiers, in
// every enclosing loop, unless that loop's policy sets RetryOutcomeUnknown.
var ErrOutcomeUnknown = inspect.ErrOutcomeUnknown

// ErrNotReady says that the attempt worked, and that the result is not there
// yet. Wrap it with the state that you saw, and the loop polls:
//
//	return fmt.Errorf("instance is %s: %w", state, retry.ErrNotReady)
//
// An error that matches it is ClassTransient, unless a mark says otherwise, and
// is a poll unless that makes it permanent. After a poll the loop waits as after any
// failure, for at least 1 ms. A poll takes no token from the Throttle, is logged at
// Debug, and does not count against MaxAttempts, which then limits real failures in
// a row. With no Budget, no deadline and no Unlimited, the polling ends with
// ReasonBudget after 24 hours.
//
// To an enclosing loop, polling that has ended is an ordinary transient failure.
var ErrNotReady = inspect.ErrNotReady

// Permanent marks err as not worth retrying. The mark stops every enclosing loop.
func Permanent(err error) error { return Mark(err, ClassPermanent) }

// Stop ends the loop that sees it, with ReasonPermanent, whatever else err says.
// Unlike Permanent, it ends no other: an enclosing loop judges err for itself. Use
// it when this loop cannot succeed but a fresh start can, as with an expired token.
func Stop(err error) error { return inspect.Mark{Stop: true}.On(err) }

// Transient marks err as worth retrying, whatever a classifier would say.
func Transient(err error) error { return Mark(err, ClassTransient) }

// Mark gives err a class, which outranks classifiers and the built-in table, and
// travels with the error into enclosing loops. The outermost mark wins.
// ClassUnknown marks nothing.
//
// Like all the wrappers here, Mark returns nil for nil, keeps the message, and
// leaves err visible to errors.Is and errors.As.
func Mark(err error, class Class) error {
	if !class.isOpinion() {
		return err
	}
	return inspect.Mark{Class: inspect.Class(class)}.On(err)
}

// WithRetryAfter attaches a server's request to wait, such as a Retry-After header.
// The next wait is at least that long, even above MaxDelay, and jitter adds up to
// 20 %, as far as the time limits leave room. A wait above MaxRetryAfter ends the
// call, and one of zero or less is ignored. The error's class does not change.
func WithRetryAfter(err error, wait time.Duration) error {
	if wait <= 0 {
		return err
	}
	return inspect.Mark{RetryAfter: wait}.On(err)
}

// Progress says that the attempt got somewhere before it failed with err. The
// loop resets as under Policy.ResetAfter, so the attempt count and the waits start
// again. Only the first loop that sees the mark resets, and not those around it.
func Progress(err error) error { return inspect.Mark{Progress: true}.On(err) }

// RetryAfter returns the wait that err asks for: from WithRetryAfter, from any
// error in the chain with a method RetryAfter() time.Duration, or from a client
// library's error that the package knows. The outermost positive wait counts, and
// among joined errors the longest.
func RetryAfter(err error) (time.Duration, bool) {
	wait := inspect.Of(err).RetryAfter
	return wait, wait > 0
}

// An inner loop that ends with ReasonThrottled or ReasonShutdown defers the work: that
// may be fine, but now is a bad time. A request path must stop, or it would
// undo the Throttle. A loop that can afford to wait must not, or it would lose the work.

// minDeferredWait keeps a patient loop with short waits from hammering a throttled client.
const minDeferredWait = time.Second

// patient reports whether the policy would wait out a server's "do not retry".
func (p *Policy) patient() bool {
	return (p.Budget == 0 || p.Budget > retryafter.DoNotRetry) && p.maxRetryAfter(0) >= retryafter.DoNotRetry
}

// classifyAs gives err the class, unless the classifier calls it permanent. That sees the
// error marked, since Classify would call it permanent, and Only(Classify) would too.
func (p *Policy) classifyAs(class Class, err error) Class {
	if p.Classify != nil && p.Classify(Mark(err, class)) == ClassPermanent {
		return ClassPermanent
	}
	return class
}
