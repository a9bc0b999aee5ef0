package retry

import (
	"fmt"
	"math"
	"sync/atomic"
)

// Throttle is a stock of retries that many calls share, so that an outage does
// not multiply the load on whatever is failing. A retry takes a token, and a
// success returns a fraction of one. With no token left, calls give up with
// ReasonThrottled instead of retrying. First attempts are never held back, and a
// call that opens a new episode gives back the tokens that it took.
//
// Use one Throttle for each service that you call. It is safe for concurrent
// use and takes no lock. The zero Throttle is invalid: use NewThrottle.
type Throttle struct {
	burst int
	ratio float64

	full, reward int64 // in grains; full is 0 if the arguments were bad
	grains       atomic.Int64
}

// token is a token in grains. Summed as floats, ten tenths fall short of a whole.
const token int64 = 1e9

// NewThrottle returns a Throttle that starts with burst tokens, never holds
// more, and gains ratio of a token for each success. NewThrottle(10, 0.1) allows
// ten retries at once, and one for every ten successes in the long run.
//
// Policy.Validate refuses a burst below 1, and a ratio that is negative or not finite.
func NewThrottle(burst int, ratio float64) *Throttle {
	t := &Throttle{burst: burst, ratio: ratio}
	if burst >= 1 && finiteFrom(0, ratio) {
		t.full = min(int64(burst), math.MaxInt64/token/2) * token
		// Round up, so that three thirds make a token too, but not for float noise.
		t.reward = int64(math.Ceil(min(ratio*float64(token)-1e-3, float64(t.full))))
		t.grains.Store(t.full)
	}
	return t
}

// Tokens returns how many retries the Throttle would allow now. It is for gauges.
func (t *Throttle) Tokens() float64 { return float64(t.grains.Load()) / float64(token) }

func (t *Throttle) validate() error {
	if t.full == 0 {
		return fmt.Errorf("Throttle has burst %d and ratio %v; want NewThrottle with a burst of 1 or more and a finite ratio of 0 or more",
			t.burst, t.ratio)
	}
	return nil
}

func (t *Throttle) take() bool {
	for {
		have := t.grains.Load()
		if have < token {
			return false
		}
		if t.grains.CompareAndSwap(have, have-token) {
			return true
		}
	}
}

// add only reads when the Throttle is full, as it is in good times, so that
// cores do not fight over the cache line.
func (t *Throttle) add(grains int64) {
	for {
		have := t.grains.Load()
		if have == t.full || t.grains.CompareAndSwap(have, have+min(grains, t.full-have)) {
			return
		}
	}
}

func (t *Throttle) refund(tokens int) { t.add(min(int64(tokens), t.full/token) * token) }

// succeeded rewards a success, if there is a Throttle.
func (t *Throttle) succeeded() {
	if t != nil {
		t.add(t.reward)
	}
}
