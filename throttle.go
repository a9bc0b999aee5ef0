package retry

import (
	"fmt"
	"math"
	"sync/atomic"
)

// Throttle limits the retries of all the calls that share it, so that an outage
// does not multiply the load on a server. It is also known as a retry budget.
//
// Each retry takes a token, and each success earns a fraction of one. So does a
// final response such as "not found", as it shows that the server works. First
// attempts and polls (see [ErrNotReady]) need no token. A call gets its tokens back
// when [Progress] or Policy.ResetAfter starts its count of attempts again.
//
// With no token left, a call gives up with [ReasonThrottled]. That protects the
// server, but loses the calls made during a short outage. Set Policy.ThrottleWait
// to have them queue for a token instead, which saves most of them.
//
// Use one Throttle for each service that you call. It is safe for concurrent use,
// and starts no goroutine. A first attempt takes no lock unless retries are waiting,
// and nor does a retry without ThrottleWait. The zero Throttle is invalid: use [NewThrottle].
//
// See https://github.com/retry/retry/blob/main/docs/overload.md.
type Throttle struct {
	burst int
	ratio float64

	reward int64 // in grains
	line   line  // its bucket has no room if the arguments were bad

	// Moving means over the retries that came through the line, written under its lock.
	takes atomic.Int64 // the time that one needs
	works float64      // the share that worked
}

// NewThrottle returns a Throttle that starts with burst tokens, never holds more,
// and earns ratio of a token for each success.
//
// NewThrottle(10, 0.1) allows ten retries in a row, and then one for every ten
// successes. Under Policy.ThrottleWait, a retry that succeeds passes its token on,
// so the ratio limits only the retries that fail, and a backlog drains about burst
// calls at a time. Make burst about the number of calls that you have in flight.
//
// Policy.Validate refuses a burst below 1, and a ratio that is negative or not finite.
func NewThrottle(burst int, ratio float64) *Throttle {
	t := &Throttle{burst: burst, ratio: ratio}
	if burst >= 1 && finiteFrom(0, ratio) {
		full := min(int64(burst), math.MaxInt64/token/2) * token
		// Round up, so that three thirds make a token too, but not for float noise.
		t.reward = int64(math.Ceil(min(ratio*float64(token)-1e-3, float64(full))))
		t.line.tokens.full = full
		t.line.tokens.grains.Store(full)
	}
	return t
}

// Tokens returns how many retries the Throttle would allow now. It is for gauges.
func (t *Throttle) Tokens() float64 { return float64(t.line.tokens.grains.Load()) / float64(token) }

// Waiting returns how many retries are queued for a token. It is for gauges.
func (t *Throttle) Waiting() int { return int(t.line.length.Load()) }

func (t *Throttle) validate() error {
	if t.line.tokens.full == 0 {
		return fmt.Errorf("Throttle has burst %d and ratio %v; want NewThrottle with a burst of 1 or more and a finite ratio of 0 or more",
			t.burst, t.ratio)
	}
	return nil
}

func (t *Throttle) refund(tokens int) {
	t.line.add(min(int64(tokens), t.line.tokens.full/token) * token)
}

// succeeded rewards a success, if there is a Throttle.
func (t *Throttle) succeeded() {
	if t != nil {
		t.line.add(t.reward)
	}
}
