package errtree

import "reflect"

// Any reports whether match is true of err or of anything that it wraps. A match
// that panics is false.
func Any(err error, match func(error) bool) bool {
	var w Walker
	return w.search(err, 0, match)
}

func (w *Walker) search(err error, depth int, match func(error) bool) bool {
	found, branches := w.searchChain(err, depth, match)
	for i := 0; i < len(branches) && !found; i++ {
		found = w.search(branches[i], depth+1, match)
	}
	return found
}

// InChain is Any, but does not look into a join. It is for proofs: what one
// branch says need not be true of the others.
func InChain(err error, match func(error) bool) bool {
	var w Walker
	found, _ := w.searchChain(err, 0, match)
	return found
}

func (w *Walker) searchChain(err error, depth int, match func(error) bool) (found bool, branches []error) {
	branches = w.Chain(err, depth, func(part error) bool {
		found = try(match, part)
		return !found
	})
	return found, branches
}

func try(match func(error) bool, err error) (found bool) {
	returned := false
	defer ignorePanicUnless(&returned)
	found = match(err)
	returned = true
	return found
}

// Is is errors.Is.
func Is(err, target error) bool {
	if IsNil(err) || target == nil {
		return Same(err, target)
	}
	return Any(err, func(part error) bool { return Same(part, target) || Claims(part, target) })
}

// Matches is errors.Is for err alone, without what it wraps. The target must be comparable.
func Matches(err, target error) bool { return err == target || Claims(err, target) }

// Claims reports whether err has a method Is that accepts target.
func Claims(err, target error) bool {
	matcher, ok := err.(interface{ Is(error) bool })
	return ok && try(matcher.Is, target)
}

// Same is a == b, and false where that would panic.
func Same(a, b error) bool {
	t := reflect.TypeOf(a)
	if t != reflect.TypeOf(b) {
		return false
	}
	return (t == nil || t.Kind() == reflect.Pointer || reflect.ValueOf(a).Comparable()) && a == b
}
