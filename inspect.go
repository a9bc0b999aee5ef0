package retry

import (
	"cmp"
	"context"
	"time"

	"github.com/retry/retry/internal/errtree"
	"github.com/retry/retry/internal/recognize"
)

// facts is all that the loop wants to know about an error.
type facts struct {
	remarks

	builtIn Class         // the verdict of the built-in knowledge
	hint    time.Duration // the outermost hint
	dial    bool          // a connection could not be made
	timeout bool
}

// remarks is what this library's own marks and errors say.
type remarks struct {
	mark Class // the outermost class mark

	outcomeUnknown bool
	realFailure    bool // some part says more than that the context ended

	// The first loop that sees one of these uses it up.
	progress, stop, notReady bool
}

// inspect gathers the facts in one walk over the tree of err. If the attempt's
// context has ended, cause says why. It is inlined, so the result stays on the stack.
func inspect(err, cause error) *facts {
	f := new(facts)
	f.gather(err, cause)
	return f
}

func (f *facts) gather(err, cause error) {
	w := walker{cause: cause}
	v := w.walk(err, place{}, &f.remarks)
	f.builtIn, f.hint = Class(v.Class()), v.Hint
	f.dial, f.timeout = v.Has(recognize.Dial), v.Has(recognize.Timeout)
	// What was left unread might say that the work took effect.
	f.outcomeUnknown = f.outcomeUnknown || v.Has(recognize.OutcomeUnknown) || w.Incomplete
}

type walker struct {
	errtree.Walker
	cause error
}

// place is what lies above a part of an error.
type place struct {
	depth        int32 // in joins and inner loops
	above        recognize.Flags
	inContextEnd bool
}

// walk adds to r what err says, and returns the verdict of the built-in
// knowledge. The outermost mark and hint win.
func (w *walker) walk(err error, at place, r *remarks) (v recognize.Verdict) {
	var inner *Error
	branches := w.Chain(err, int(at.depth), func(err error) bool {
		switch e := err.(type) {
		case *marked:
			r.mark, v.Hint = cmp.Or(r.mark, e.class), cmp.Or(v.Hint, e.hint)
			r.progress, r.stop = r.progress || e.progress, r.stop || e.stop
			return true
		case *Error:
			inner = e
			return false
		}
		part := recognize.Read(err, at.above)
		if part.Has(recognize.MayMatch) {
			r.outcomeUnknown = r.outcomeUnknown || errtree.Matches(err, ErrOutcomeUnknown)
			r.notReady = r.notReady || errtree.Matches(err, ErrNotReady)
			if err == ErrInvalidPolicy {
				part = part.As(recognize.Permanent)
			}
		}
		v, at.above = v.Over(part), part.Beneath(at.above)
		at.inContextEnd = at.inContextEnd || w.cause != nil && w.isContextEnd(err)
		return true
	})
	switch {
	case inner != nil:
		return v.Over(w.walkInnerLoop(inner, at, r))
	case branches != nil:
		return v.Over(w.walkJoin(branches, at, r))
	}
	r.realFailure = !at.inContextEnd
	return v
}

func (w *walker) isContextEnd(err error) bool {
	return errtree.Matches(err, context.Canceled) || errtree.Matches(err, context.DeadlineExceeded) || errtree.Same(err, w.cause)
}

// walkInnerLoop reads the error of a loop that has given up.
func (w *walker) walkInnerLoop(e *Error, at place, r *remarks) recognize.Verdict {
	if e.Reason == ReasonThrottled { // or the outer loop would undo the Throttle
		r.mark = cmp.Or(r.mark, ClassPermanent)
	}
	var inner remarks
	at.depth++
	v := w.walk(e.Err, at, &inner)
	if inner.notReady {
		v = v.As(recognize.Transient)
	}
	inner.progress, inner.stop, inner.notReady = false, false, false
	r.add(&inner)
	return v
}

// walkJoin walks the branches of a join, where the highest mark wins.
func (w *walker) walkJoin(branches []error, at place, r *remarks) (v recognize.Verdict) {
	var all, one remarks // declared in the loop, one would escape to the heap
	at.depth++
	for _, branch := range branches {
		if branch != nil {
			one = remarks{}
			v = v.Beside(w.walk(branch, at, &one))
			all.mark = max(all.mark, one.mark)
			all.add(&one)
		}
	}
	r.add(&all)
	return v
}

// add combines r with the remarks in what it wraps.
func (r *remarks) add(inner *remarks) {
	r.mark = cmp.Or(r.mark, inner.mark)
	r.outcomeUnknown = r.outcomeUnknown || inner.outcomeUnknown
	r.realFailure = r.realFailure || inner.realFailure
	r.progress = r.progress || inner.progress
	r.stop = r.stop || inner.stop
	r.notReady = r.notReady || inner.notReady
}

// isPoll reports whether a failure that got this class is a poll.
func (f *facts) isPoll(class Class) bool { return f.notReady && class != ClassPermanent }

// onlyContextEnd reports whether the error says nothing but that its context ended.
func (f *facts) onlyContextEnd() bool {
	return !f.realFailure && f.mark == ClassUnknown && !f.outcomeUnknown && !f.stop
}
