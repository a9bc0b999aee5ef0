// Package recognize holds what the library knows about other people's errors:
// a file for each library, and a row for it in the table. It imports no client
// library, and not net/http.
//
// A recogniser judges one error value and never what it wraps. Package inspect
// walks the tree, so that each part is visited once, and combines the verdicts.
package recognize

import (
	"maps"
	"net"
	"net/url"
	"os"
	"reflect"
	"sync/atomic"
)

// reader judges one error. above holds the flags of the errors that wrap it, and
// those that earlier rows of the table gave to this one. A reader may panic on a value
// that it does not expect, which ends the reading of that one error with what is known so far.
type reader func(err error, above Flags) Verdict

// Read judges err itself, which must not be nil or a nil pointer, and not what it wraps. above is
// zero at the top of a tree, and otherwise comes from [Verdict.Beneath].
func Read(err error, above Flags) Verdict {
	// The wrappers of a network error are the most common, and need no look in the table. Its
	// general rules would be wrong for them too: their Timeout only asks what they wrap.
	switch e := err.(type) {
	case *url.Error:
		return urlVerdict(e)
	case *net.OpError:
		return opVerdict(e)
	case *os.SyscallError:
		return Verdict{}
	}
	if IsPlain(err) {
		return readPlain(err, above)
	}
	return readByTable(err, above)
}

func readByTable(err error, above Flags) (v Verdict) {
	readers := readersFor(reflect.TypeOf(err))

	finished := false
	defer func() {
		if !finished { // recover is dear, even without a panic
			_ = recover()
		}
	}()
	for _, read := range readers {
		v = v.Over(read(err, above|v.Flags))
	}
	finished = true
	if v.Has(retryable) && v.rank() <= rankStatus && v.answer == v.rank()|answer(Permanent) {
		v.answer = v.rank() | answer(Transient) // a value knows better than we do what its own status means
	}
	return v
}

// ignorePanic, when deferred, makes a function that panics return zero values.
func ignorePanic() { _ = recover() }

// chosen holds the readers for each type seen so far, by the type's address,
// which is much quicker to hash than a reflect.Type. A program has few error
// types, so the map is copied to add one, and reading it needs no lock.
var chosen atomic.Pointer[map[uintptr][]reader]

func readersFor(t reflect.Type) []reader {
	key := reflect.ValueOf(t).Pointer()
	if known := chosen.Load(); known != nil {
		if readers, ok := (*known)[key]; ok {
			return readers
		}
	}
	return remember(key, choose(t))
}

func remember(key uintptr, readers []reader) []reader {
	for {
		old, grown := chosen.Load(), map[uintptr][]reader{key: readers}
		if old != nil {
			maps.Copy(grown, *old)
		}
		if chosen.CompareAndSwap(old, &grown) {
			return readers
		}
	}
}
