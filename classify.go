package retry

import (
	"slices"
	"strconv"

	"github.com/retry/retry/internal/errtree"
	"github.com/retry/retry/internal/inspect"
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
	return p.classify(err, inspect.Of(err), inLoop)
}

// venue says where the waiting is done.
type venue bool

const (
	inLoop  venue = false // Do
	inQueue venue = true  // a job queue, with Next
)

func (p *Policy) classify(err error, f *inspect.Info, where venue) Class {
	switch {
	case p.mustStop(f):
		return ClassPermanent
	case f.Deferred != 0 && (where == inQueue || p.patient()):
		return p.classifyLater(err)
	case f.Mark != inspect.Unknown:
		return Class(f.Mark)
	case f.NotReady:
		return ClassTransient
	}
	if class := p.Classify.opinion(err); class != ClassUnknown {
		return class
	}
	if f.Canceled && where == inQueue { // the worker was stopped, which says nothing of the job
		return ClassTransient
	}
	return Class(f.BuiltIn)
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
		if class := Class(inspect.Of(err).BuiltIn); class == ClassDropped || class == ClassOverloaded {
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
