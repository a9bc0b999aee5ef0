package retry

import "sync/atomic"

// token is a token in grains. Summed as floats, ten tenths fall short of a whole.
const token int64 = 1e9

// bucket holds a Throttle's tokens. It takes no lock.
type bucket struct {
	full   int64 // in grains
	grains atomic.Int64
}

// take removes a token, if there is a whole one.
func (b *bucket) take() bool {
	for {
		have := b.grains.Load()
		if have < token {
			return false
		}
		if b.grains.CompareAndSwap(have, have-token) {
			return true
		}
	}
}

// add reports whether there was room for any of the grains. It only reads when the
// bucket is full, as it is in good times, so that cores do not fight over the cache line.
func (b *bucket) add(grains int64) bool {
	for {
		have := b.grains.Load()
		if have == b.full {
			return false
		}
		if b.grains.CompareAndSwap(have, have+min(grains, b.full-have)) {
			return true
		}
	}
}
