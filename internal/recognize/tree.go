package recognize

import (
	"net"
	"net/url"
	"os"
)

func unwrap(err error) (branches []error, next error) {
	switch e := err.(type) {
	// The layers of a network error come first, as a concrete type is much quicker to test for.
	case *url.Error:
		return nil, e.Err
	case *net.OpError:
		return nil, e.Err
	case *os.SyscallError:
		return nil, e.Err
	case interface{ WrappedErrors() []error }: // hashicorp/go-multierror, whose Unwrap hides the parts
		return e.WrappedErrors(), nil
	case interface{ Unwrap() error }:
		return nil, e.Unwrap()
	case interface{ Unwrap() []error }:
		return e.Unwrap(), nil
	}
	return nil, nil
}

type matcher interface{ Is(error) bool }

// Is is errors.Is for err alone, and never panics. The target must be comparable.
func Is(err, target error) bool {
	if err == target {
		return true
	}
	m, ok := err.(matcher)
	return ok && matches(m, target)
}

func matches(m matcher, target error) bool {
	defer ignorePanic()
	return m.Is(target)
}

// searchLimit bounds this package's own searches, so that an error which wraps
// itself cannot hang them. They look at what one driver or transport returned,
// which is never near that size, and finding nothing is their safe result.
const searchLimit = 1000

// inChain reports whether found is true of err or of what it wraps, as far as a join.
func inChain(err error, found func(error, Verdict) bool) bool {
	for n := 0; !IsNil(err) && n < searchLimit; n++ {
		v, _, next := Read(err, 0)
		if found(err, v) {
			return true
		}
		err = next
	}
	return false
}

// flagged reports whether any part of err has the flag.
func flagged(err error, flag Flags) bool {
	parts := []error{err}
	for i := 0; i < len(parts) && i < searchLimit; i++ {
		if IsNil(parts[i]) {
			continue
		}
		v, branches, next := Read(parts[i], 0)
		if v.Has(flag) {
			return true
		}
		parts = append(append(parts, next), branches[:min(len(branches), searchLimit)]...)
	}
	return false
}
