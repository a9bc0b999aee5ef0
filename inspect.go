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
	dial           bool // a connection could not be made
	timeout        bool
	realFailure    bool // some part says more than that the context ended

	// The first loop that sees one of these uses it up.
	progress, stop, notReady bool
}

// inspect gathers the facts in one walk over the tree of err. If the attempt's
// context has ended, cause says why. It is inlined, so the result stays on the stack.
func inspect(err, cause error) *facts {
	w, f := walker{cause: cause}, new(facts)
	w.walk(err, place{}, f)
	return f
}

// The bounds on a walk.
const (
	manyParts = 1 << 16 // from here on it looks out for an error that wraps itself
	maxParts  = 1 << 22 // it ends even on one that makes new parts for ever
	maxDepth  = 1 << 18 // and before the stack overflows
)

type walker struct {
	cause error
	parts int
	seen  map[error]struct{} // nil before manyParts
}

// place is what lies above a part of an error.
type place struct {
	depth                int32 // in joins and inner loops
	inDial, inContextEnd bool
}

// walk follows a chain as far as a join. The outermost mark and hint win.
func (w *walker) walk(err error, at place, f *facts) {
	for !recognize.IsNil(err) {
		if w.parts++; w.parts > manyParts && w.mustSkip(err, at, f) {
			break
		}
		switch e := err.(type) {
		case *marked:
			f.mark, f.hint = cmp.Or(f.mark, e.class), cmp.Or(f.hint, e.hint)
			f.progress, f.stop = f.progress || e.progress, f.stop || e.stop
		case *Error:
			w.walkInnerLoop(e, at, f)
			return
		default:
			w.read(err, &at, f)
		}

		switch e := err.(type) {
		case interface{ WrappedErrors() []error }: // hashicorp/go-multierror, whose Unwrap hides the parts
			w.walkJoin(e.WrappedErrors(), at, f)
			return
		case interface{ Unwrap() error }:
			err = e.Unwrap()
		case interface{ Unwrap() []error }:
			w.walkJoin(e.Unwrap(), at, f)
			return
		default:
			err = nil
		}
	}
	f.realFailure = !at.inContextEnd
}

// mustSkip reports whether a part of a huge error has been read before, or is
// past the bounds. What is left unread might say that the work took effect.
func (w *walker) mustSkip(err error, at place, f *facts) bool {
	if w.parts > maxParts || at.depth > maxDepth {
		f.outcomeUnknown = true
		return true
	}
	if reflect.TypeOf(err).Kind() != reflect.Pointer {
		return false
	}
	if w.seen == nil {
		w.seen = map[error]struct{}{}
	}
	_, seen := w.seen[err]
	w.seen[err] = struct{}{}
	return seen
}

// walkInnerLoop reads the error of a loop that has given up.
func (w *walker) walkInnerLoop(e *Error, at place, f *facts) {
	if e.Reason == ReasonThrottled { // or the outer loop would undo the Throttle
		f.mark = cmp.Or(f.mark, ClassPermanent)
	}
	var inner facts
	at.depth++
	w.walk(e.Err, at, &inner)
	if inner.notReady {
		inner.builtIn = ClassTransient
	}
	inner.progress, inner.stop, inner.notReady = false, false, false
	f.add(&inner)
}

// read adds what one part, other than the library's own wrappers, says.
func (w *walker) read(err error, at *place, f *facts) {
	if recognize.IsDial(err) {
		at.inDial, f.dial = true, true
	}
	f.builtIn = max(f.builtIn, Class(recognize.Part(err, at.inDial)))
	f.timeout = f.timeout || recognize.IsTimeout(err)
	f.outcomeUnknown = f.outcomeUnknown || recognize.Is(err, ErrOutcomeUnknown)
	f.notReady = f.notReady || recognize.Is(err, ErrNotReady)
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

// walkJoin walks the branches of a join, where the highest class and the longest hint win.
func (w *walker) walkJoin(branches []error, at place, f *facts) {
	var all facts
	at.depth++
	for _, branch := range branches {
		if branch != nil {
			var one facts
			w.walk(branch, at, &one)
			all.mark, all.hint = max(all.mark, one.mark), max(all.hint, one.hint)
			all.add(&one)
		}
	}
	f.add(&all)
}

// add combines f with the facts of what it wraps.
func (f *facts) add(inner *facts) {
	f.mark, f.hint = cmp.Or(f.mark, inner.mark), cmp.Or(f.hint, inner.hint)
	f.builtIn = max(f.builtIn, inner.builtIn)
	f.outcomeUnknown = f.outcomeUnknown || inner.outcomeUnknown
	f.dial = f.dial || inner.dial
	f.timeout = f.timeout || inner.timeout
	f.realFailure = f.realFailure || inner.realFailure
	f.progress = f.progress || inner.progress
	f.stop = f.stop || inner.stop
	f.notReady = f.notReady || inner.notReady
}

// onlyContextEnd reports whether the error says nothing but that its context ended.
func (f *facts) onlyContextEnd() bool {
	return !f.realFailure && f.mark == ClassUnknown && !f.outcomeUnknown && !f.stop
}
