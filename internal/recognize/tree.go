package recognize

// Unwrap returns the one error that err wraps, or the branches if it is a join.
// A method that panics, as one promoted from a nil pointer does, wraps nothing.
func Unwrap(err error) (next error, branches []error) { //nolint:revive,staticcheck // both results are errors
	defer ignorePanic()
	switch e := err.(type) {
	case interface{ WrappedErrors() []error }: // hashicorp/go-multierror, whose Unwrap hides the parts
		return nil, e.WrappedErrors()
	case interface{ Unwrap() error }:
		return e.Unwrap(), nil
	case interface{ Unwrap() []error }:
		return nil, e.Unwrap()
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

// searchLimit bounds the searches below, so that an error which wraps itself
// cannot hang them. They look at what one driver or transport returned, which is
// never near that size, and finding nothing is their safe result.
const searchLimit = 1000

// inChain reports whether found is true of err or of what it wraps, as far as a join.
func inChain(err error, found func(error) bool) bool {
	for n := 0; !IsNil(err) && n < searchLimit; n++ {
		if found(err) {
			return true
		}
		err, _ = Unwrap(err)
	}
	return false
}

// inTree reports whether found is true of any part of err.
func inTree(err error, found func(error) bool) bool {
	parts := []error{err}
	for i := 0; i < len(parts) && i < searchLimit; i++ {
		if IsNil(parts[i]) {
			continue
		}
		if found(parts[i]) {
			return true
		}
		next, branches := Unwrap(parts[i])
		parts = append(append(parts, next), branches[:min(len(branches), searchLimit)]...)
	}
	return false
}

// Matches is errors.Is for an error that may hold a nil pointer, or wrap itself.
func Matches(err, target error) bool {
	return inTree(err, func(part error) bool { return Is(part, target) })
}
