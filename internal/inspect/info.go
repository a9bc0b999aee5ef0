// Package inspect is the one reader of errors. In a single walk it gathers what
// the library's own marks say and what the built-in table knows.
package inspect

import (
	"time"

	"github.com/retry/retry/internal/recognize"
)

// Info is all that the library wants to know about an error.
type Info struct {
	Marks

	BuiltIn    Class         // the verdict of the built-in table
	RetryAfter time.Duration // the outermost request to wait

	// Blameless says that BuiltIn is Permanent through no fault of the work: it was
	// cancelled, or an inner loop's policy is invalid.
	Blameless bool

	flags recognize.Flags
}

// Marks is what the library's own marks and errors say.
type Marks struct {
	Mark Class // the outermost class mark

	// Deferred is set if Mark is Permanent only because an inner loop found this a bad
	// time. The work itself may be fine, so whoever can afford to wait tries again.
	Deferred Deferral

	OutcomeUnknown bool
	realFailure    bool // some part says more than that the context ended

	// The first loop that sees one of these uses it up.
	Progress, Stop, NotReady bool
}

// NeverAgain reports whether the error is marked permanent, and not merely deferred.
func (r *Marks) NeverAgain() bool { return r.Mark == Permanent && r.Deferred == 0 }

// Of reads err, which may be nil.
func Of(err error) *Info { return OfAttempt(err, nil) }

// OfAttempt is Of for the failure of an attempt. If the attempt's context has
// ended, cause says why. It is inlined, so the result stays on the stack.
func OfAttempt(err, cause error) *Info {
	f := new(Info)
	f.gather(err, cause, 0)
	return f
}

// ClassOnly is Of for a caller that needs no RetryAfter, which is dear to find among headers.
func ClassOnly(err error) *Info {
	f := new(Info)
	f.gather(err, nil, recognize.ClassOnly)
	return f
}

func (f *Info) gather(err, cause error, above recognize.Flags) {
	w := walker{cause: cause}
	v := w.walk(err, place{above: above}, &f.Marks)
	class := v.Class()
	f.BuiltIn, f.Blameless = publicClass[class], class == recognize.Canceled || class == recognize.Invalid
	f.RetryAfter, f.flags = v.RetryAfter, v.Flags
	// What was left unread might say that the work took effect.
	f.OutcomeUnknown = f.OutcomeUnknown || v.Has(recognize.OutcomeUnknown) || w.Incomplete
}

var publicClass = [...]Class{
	recognize.Unknown: Unknown, recognize.Transient: Transient, recognize.Dropped: Dropped,
	recognize.Overloaded: Overloaded, recognize.Canceled: Permanent, recognize.Invalid: Permanent, recognize.Permanent: Permanent,
}

// Has reports whether the table gave some part of the error one of the flags.
func (f *Info) Has(flags recognize.Flags) bool { return f.flags&flags != 0 }

// IsRateLimit tells, of a failure whose class is Overloaded, a rate limit from an outage.
func (f *Info) IsRateLimit() bool {
	return !f.Has(recognize.DoNotRetry) && (f.Has(recognize.RateLimit) || f.BuiltIn != Overloaded) // then it is the user who says so
}

// Timeout reports whether some part of the error says that time ran out.
func (f *Info) Timeout() bool { return f.Has(recognize.Timeout) }

// OnlyContextEnd reports whether the error says nothing but that its context ended.
func (f *Info) OnlyContextEnd() bool {
	return !f.realFailure && f.Mark == Unknown && !f.OutcomeUnknown && !f.Stop
}
