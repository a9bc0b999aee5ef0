package retry

import (
	"fmt"
	"math"
)

// Throttle is a stock of retries that many calls share, so that an outage does
// not multiply the load on whatever is failing. Others call it a retry budget. A
// retry takes a token, and a success returns a fraction of one. First attempts
// and polls are never held back, and a call that opens a new episode gives back
// the tokens that it took.
//
// With no token left, calls give up with ReasonThrottled instead of retrying,
// which protects the server but loses the calls of a short outage. With
// Policy.ThrottleWait they wait in line for a token, and most are saved.
//
// Use one Throttle for each service that you call. It is safe for concurrent use,
// and owns no goroutine. A success takes no lock unless retries are waiting, and
// nor does a retry without ThrottleWait. The zero Throttle is invalid: use NewThrottle.
type Throttle struct {
	burst int
	ratio float64

	reward int64 // in grains
	line   line  // its bucket has no room if the arguments were bad
}

// NewThrottle returns a Throttle that starts with burst tokens, never holds
// more, and gains ratio of a token for each success. NewThrottle(10, 0.1) allows
// ten retries at once, and one for every ten successes in the long run.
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

// Waiting returns how many retries stand in line for a token. It is for gauges.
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
