// Package errtree searches errors that somebody else made. errors.Is and
// errors.As panic on a typed nil, or on a value that cannot be compared, and hang on
// an error that wraps itself.
package errtree

import (
	"reflect"

	"github.com/retry/retry/internal/recognize"
)

// maxParts bounds a search.
const maxParts = 1 << 20

// Any reports whether match is true of err or of anything that it wraps. It
// passes over typed nils, and over what lies beneath an error whose methods panic.
func Any(err error, match func(error) bool) bool {
	left := maxParts
	return search(err, match, &left)
}

func search(err error, match func(error) bool, left *int) bool {
	for !recognize.IsNil(err) && *left > 0 {
		*left--
		found, branches, next := visit(err, match)
		for i := 0; i < len(branches) && !found; i++ {
			found = search(branches[i], match, left)
		}
		if found {
			return true
		}
		err = next
	}
	return false
}

func visit(err error, match func(error) bool) (found bool, branches []error, next error) {
	returned := false
	defer func() {
		if !returned { // a method that is promoted from a nil embedded pointer, say
			_ = recover()
		}
	}()
	if found = match(err); !found {
		switch e := err.(type) {
		case interface{ Unwrap() error }:
			next = e.Unwrap()
		case interface{ Unwrap() []error }:
			branches = e.Unwrap()
		}
	}
	returned = true
	return found, branches, next
}

// Is is errors.Is.
func Is(err, target error) bool {
	if recognize.IsNil(err) || target == nil {
		return Same(err, target)
	}
	return Any(err, func(part error) bool {
		matcher, ok := part.(interface{ Is(error) bool })
		return Same(part, target) || ok && matcher.Is(target)
	})
}

// Same is a == b, and false where that would panic.
func Same(a, b error) bool {
	t := reflect.TypeOf(a)
	if t != reflect.TypeOf(b) {
		return false
	}
	return (t == nil || t.Kind() == reflect.Pointer || reflect.ValueOf(a).Comparable()) && a == b
}
