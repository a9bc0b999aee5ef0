package retry

import (
	"cmp"
	"context"
	"reflect"
	"time"

	"github.com/retry/retry/internal/recognize"
)

// facts is all that the loop wants to know about an error.
type facts struct {
	mark    Class         // the outermost class mark
	builtIn Class         // the highest built-in verdict on any part
	hint    time.Duration // the outermost hint

	outcomeUnknown bool
	progress       bool // and no inner loop has used it up
	dial           bool // a connection could not be made
	timeout        bool
	realFailure    bool // some part says more than that the context ended
}

// inspect gathers the facts in one walk over the tree of err. If the attempt's
// context has ended, cause says why. It is inlined, so the result stays on the stack.
func inspect(err, cause error) *facts {
	w, f := walker{cause: cause}, new(facts)
	w.walk(err, place{}, f)
	return f
}

// maxParts bounds a walk, so that an error which wraps itself cannot hang it.
const maxParts = 1 << 16

type walker struct {
	cause error
	parts int
}

// place is what lies above a part of an error.
type place struct{ inDial, inInnerLoop, inContextEnd bool }

// walk follows a chain, as far as a join. The outermost mark and hint win.
func (w *walker) walk(err error, at place, f *facts) {
	for !recognize.IsNil(err) && w.parts < maxParts {
		w.parts++
		switch e := err.(type) {
		case *marked:
			f.mark, f.hint = cmp.Or(f.mark, e.class), cmp.Or(f.hint, e.hint)
			f.progress = f.progress || e.progress && !at.inInnerLoop
		case *Error:
			if e.Reason == ReasonThrottled { // or the outer loop would undo the Throttle
				f.mark = cmp.Or(f.mark, ClassPermanent)
			}
			at.inInnerLoop = true
		default:
			w.read(err, &at, f)
		}

		switch e := err.(type) {
		case interface{ WrappedErrors() []error }: // hashicorp/go-multierror, whose Unwrap hides the parts
			*f = f.over(w.walkAll(e.WrappedErrors(), at))
			return
		case interface{ Unwrap() error }:
			err = e.Unwrap()
		case interface{ Unwrap() []error }:
			*f = f.over(w.walkAll(e.Unwrap(), at))
			return
		default:
			err = nil
		}
	}
	f.realFailure = !at.inContextEnd
}

// read adds what one part, other than the library's own wrappers, says.
func (w *walker) read(err error, at *place, f *facts) {
	if recognize.IsDial(err) {
		at.inDial, f.dial = true, true
	}
	f.builtIn = max(f.builtIn, Class(recognize.Part(err, at.inDial)))
	f.timeout = f.timeout || recognize.IsTimeout(err)
	f.outcomeUnknown = f.outcomeUnknown || recognize.Is(err, ErrOutcomeUnknown)
	if err == ErrInvalidPolicy {
		f.builtIn = ClassPermanent
	}
	if e, ok := err.(interface{ RetryAfter() time.Duration }); ok && f.hint == 0 {
		f.hint = max(0, e.RetryAfter())
	}
	if w.cause != nil && !at.inContextEnd {
		at.inContextEnd = recognize.Is(err, context.Canceled) || recognize.Is(err, context.DeadlineExceeded) ||
			reflect.ValueOf(err).Comparable() && err == w.cause
	}
}

// walkAll walks the branches of a join, where the highest class and the longest hint win.
func (w *walker) walkAll(branches []error, at place) (all facts) {
	for _, branch := range branches {
		if branch != nil {
			var f facts
			w.walk(branch, at, &f)
			all.mark, all.hint = max(all.mark, f.mark), max(all.hint, f.hint)
			all = all.over(f)
		}
	}
	return all
}

// over combines f with the facts of what it wraps.
func (f *facts) over(inner facts) facts {
	return facts{
		mark:           cmp.Or(f.mark, inner.mark),
		builtIn:        max(f.builtIn, inner.builtIn),
		hint:           cmp.Or(f.hint, inner.hint),
		outcomeUnknown: f.outcomeUnknown || inner.outcomeUnknown,
		progress:       f.progress || inner.progress,
		dial:           f.dial || inner.dial,
		timeout:        f.timeout || inner.timeout,
		realFailure:    f.realFailure || inner.realFailure,
	}
}

// onlyContextEnd reports whether the error says nothing but that its context ended.
func (f *facts) onlyContextEnd() bool {
	return !f.realFailure && f.mark == ClassUnknown && !f.outcomeUnknown
}
