// Package errtree walks errors that somebody else made. errors.Is and errors.As
// panic on a typed nil, or on a value that cannot be compared, and hang on an
// error that wraps itself. Every walk in the module goes through [Walker].
package errtree

import (
	"net"
	"net/url"
	"os"
	"reflect"
)

// The bounds on a walk.
const (
	manyParts = 1 << 16 // from here on it looks out for an error that wraps itself
	maxParts  = 1 << 22 // it ends even on one that makes new parts for ever
	maxDepth  = 1 << 18 // and before the stack overflows
)

// Walker keeps one walk over an error within bounds. The zero Walker is ready to use.
type Walker struct {
	// Incomplete says that parts were left unread, as the error is too large.
	Incomplete bool

	parts int
	seen  map[error]struct{} // nil before manyParts
}

// Chain shows visit err and then each error that it wraps, until visit returns
// false. If that leads to a join, Chain returns the branches, for the caller to
// walk with depth+1. A typed nil ends a chain, and so does an Unwrap that panics.
func (w *Walker) Chain(err error, depth int, visit func(error) (goOn bool)) (branches []error) {
	for branches == nil && !IsNil(err) {
		if w.parts++; w.parts > manyParts && w.mustSkip(err, depth) || !visit(err) {
			break
		}
		branches, err = unwrap(err)
	}
	return branches
}

// mustSkip reports whether a part of a huge error has been read before, or is past the bounds.
func (w *Walker) mustSkip(err error, depth int) bool {
	if w.parts > maxParts || depth > maxDepth {
		w.Incomplete = true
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

// unwrap returns what err wraps: the branches of a join, or one error.
func unwrap(err error) (branches []error, next error) {
	switch e := err.(type) {
	// The layers of a network error come first, as a concrete type is much quicker to test for.
	case *url.Error:
		return nil, e.Err
	case *net.OpError:
		return nil, e.Err
	case *os.SyscallError:
		return nil, e.Err
	case multiError, wrapper, joiner:
		return callUnwrap(err)
	}
	return nil, nil
}

type (
	multiError interface{ WrappedErrors() []error } // hashicorp/go-multierror, whose Unwrap hides the parts
	wrapper    interface{ Unwrap() error }
	joiner     interface{ Unwrap() []error }
)

func callUnwrap(err error) (branches []error, next error) {
	returned := false
	defer ignorePanicUnless(&returned) // a method that is promoted from a nil embedded pointer, say
	switch e := err.(type) {
	case multiError:
		branches = e.WrappedErrors()
	case wrapper:
		next = e.Unwrap()
	case joiner:
		branches = e.Unwrap()
	}
	returned = true
	return branches, next
}

// ignorePanicUnless must be deferred. It asks first because recover is dear, even without a panic.
func ignorePanicUnless(returned *bool) {
	if !*returned {
		_ = recover()
	}
}

// IsNil reports whether v is nil, or holds a nil pointer or function, whose
// methods may panic.
func IsNil[T any](v T) bool {
	value := reflect.ValueOf(v)
	kind := value.Kind()
	return kind == reflect.Invalid || (kind == reflect.Pointer || kind == reflect.Func) && value.IsNil()
}
