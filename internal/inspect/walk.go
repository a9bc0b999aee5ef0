package inspect

import (
	"cmp"
	"context"
	"io/fs"
	"os"

	"github.com/retry/retry/internal/errtree"
	"github.com/retry/retry/internal/recognize"
)

type walker struct {
	errtree.Walker
	cause error
}

// place is what lies above a part of an error.
type place struct {
	depth        int32 // in joins and inner loops
	above        recognize.Flags
	inContextEnd bool
	afterFailure bool  // in a join, an earlier branch is a failure that may pass
	inCleanUp    bool  // in a file's error that came after such a failure
	hidden       uint8 // causes that no Unwrap led to
}

// maxHidden ends the walk at an error that is its own hidden cause. Nobody else follows
// those, so nothing has kept its owner from making one.
const maxHidden = 100

// walk adds to r what err says, and returns the verdict of the built-in table.
// The outermost mark and Retry-After win.
func (w *walker) walk(err error, at place, r *Marks) (v recognize.Verdict) {
	var loop GaveUp
	var isLoop bool
	var hidesCause error
	branches := w.Chain(err, int(at.depth), func(err error) bool {
		if m, ok := err.(*marked); ok {
			r.add(&Marks{Mark: m.mark.Class, Deferred: m.mark.deferred, Progress: m.mark.Progress, Stop: m.mark.Stop})
			if v.RetryAfter = cmp.Or(v.RetryAfter, m.mark.RetryAfter); v.RetryAfter > 0 {
				at.above |= recognize.HasRetryAfter
			}
			if m.mark.Conflict {
				v.Flags |= recognize.Conflict
			}
			return true
		}
		plain := recognize.IsPlain(err)
		if !plain {
			if loop, isLoop = AsGaveUp(err); isLoop {
				return false
			}
		}
		part := recognize.Read(err, at.above)
		if hasIs := part.Has(recognize.HasIs); plain || hasIs {
			r.OutcomeUnknown = r.OutcomeUnknown || err == ErrOutcomeUnknown || hasIs && errtree.Claims(err, ErrOutcomeUnknown)
			r.NotReady = r.NotReady || err == ErrNotReady || hasIs && errtree.Claims(err, ErrNotReady)
			if err == ErrInvalidPolicy {
				part = part.As(recognize.Invalid)
			}
		}
		if at.inCleanUp = at.inCleanUp || at.afterFailure && isFileError(err); at.inCleanUp {
			part = part.AnswerOnly()
		}
		if part.Has(recognize.HidesCause) {
			hidesCause = err
		}
		v, at.above = v.Over(part), part.Beneath(at.above)
		at.inContextEnd = at.inContextEnd || w.cause != nil && w.isContextEnd(err)
		return !plain
	})
	switch {
	case isLoop:
		v = v.Over(w.walkInnerLoop(loop, at, r))
	case branches != nil:
		v = v.Over(w.walkJoin(branches, at, r))
	case hidesCause != nil && at.hidden < maxHidden:
		v = v.Over(w.walkHiddenCause(hidesCause, at, r))
	default:
		r.realFailure = !at.inContextEnd
	}
	if branches == nil {
		v = v.ChainEnded()
	}
	if r.Deferred != 0 { // what the table says of the cause was for the inner loop to judge
		v = v.As(recognize.Overloaded)
	}
	return v
}

// isFileError knows what os.Remove, os.Rename and a file's Close return.
func isFileError(err error) bool {
	switch err.(type) {
	case *fs.PathError, *os.LinkError:
		return true
	}
	return false
}

func (w *walker) isContextEnd(err error) bool {
	return errtree.Matches(err, context.Canceled) || errtree.Matches(err, context.DeadlineExceeded) || errtree.Same(err, w.cause)
}

// walkHiddenCause reads the cause of an error that has no Unwrap. One that is not
// certain can help a retry, or say that the work may have taken effect, but ends no loop otherwise.
func (w *walker) walkHiddenCause(err error, at place, r *Marks) recognize.Verdict {
	certain, hidden := recognize.HiddenCause(err)
	at.depth++
	at.hidden++
	var inner Marks
	v := w.walk(hidden, at, &inner)
	if !certain {
		v, inner = v.NeverPermanent(), Marks{OutcomeUnknown: inner.OutcomeUnknown, realFailure: !at.inContextEnd}
	}
	r.add(&inner)
	return v
}

// walkInnerLoop reads the error of a loop that has given up.
func (w *walker) walkInnerLoop(loop GaveUp, at place, r *Marks) recognize.Verdict {
	var inner Marks
	at.depth++
	at.afterFailure = false // it was that loop's own work, such as an item of a batch, and no clean-up
	v := w.walk(loop.Err, at, &inner)
	inner.OutcomeUnknown = inner.OutcomeUnknown || loop.OutcomeUnknown
	if inner.NotReady {
		v = v.As(recognize.Transient)
	}
	inner.Progress, inner.Stop, inner.NotReady = false, false, false
	switch {
	case loop.Deferred != 0 && !inner.NeverAgain():
		// The mark stops a loop that would not wait long, or it would undo the Throttle.
		inner.Mark, inner.Deferred = Permanent, max(inner.Deferred, loop.Deferred)
	case loop.Interrupted && v.Class() == recognize.Permanent:
		v = v.As(recognize.Canceled) // the loop had overruled the table
	}
	r.add(&inner)
	return v
}

// walkJoin walks the branches of a join, where the gravest mark wins.
func (w *walker) walkJoin(branches []error, at place, r *Marks) (v recognize.Verdict) {
	var all, one Marks // declared in the loop, one would escape to the heap
	never, unmarkedPermanent := false, false
	at.depth++
	at.above &^= recognize.ClassOnly // one branch's wait can change another's class
	for _, branch := range branches {
		if branch != nil {
			one = Marks{}
			part := w.walk(branch, at, &one)
			v = v.Beside(part)
			class := part.Class()
			at.afterFailure = at.afterFailure || recognize.Transient <= class && class <= recognize.Canceled
			never = never || one.NeverAgain()
			unmarkedPermanent = unmarkedPermanent || one.Mark == Unknown && class == recognize.Permanent
			all.Mark, all.Deferred = max(all.Mark, one.Mark), max(all.Deferred, one.Deferred)
			all.add(&one)
		}
	}
	// The join's own class is asked too, since a branch may only follow from another.
	if never || unmarkedPermanent && v.Class() == recognize.Permanent {
		all.Deferred = 0
	}
	r.add(&all)
	return v
}

// add combines r with the marks in what it wraps.
func (r *Marks) add(inner *Marks) {
	if r.Mark == Unknown {
		r.Mark, r.Deferred = inner.Mark, inner.Deferred
	}
	r.OutcomeUnknown = r.OutcomeUnknown || inner.OutcomeUnknown
	r.realFailure = r.realFailure || inner.realFailure
	r.Progress = r.Progress || inner.Progress
	r.Stop = r.Stop || inner.Stop
	r.NotReady = r.NotReady || inner.NotReady
}
