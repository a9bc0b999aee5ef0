package retry

import (
	"fmt"
	"math/rand/v2"
	"time"
)

// Jitter randomises a wait, so that calls which failed together do not come
// back together.
//
// Apply gets the Backoff's wait, limited to MaxDelay; the previous jittered wait,
// or 0 at the start and after a reset; and a random number in [0, 1). A negative
// result means 0. The policy moves one above MaxDelay to somewhat below it, so that
// callers stay spread out. Apply must be a pure function.
type Jitter interface {
	Apply(nominal, previous time.Duration, random float64) time.Duration
}

// JitterFunc makes a Jitter of a function. A nil one is invalid.
type JitterFunc func(nominal, previous time.Duration, random float64) time.Duration

// Apply calls f.
func (f JitterFunc) Apply(nominal, previous time.Duration, random float64) time.Duration {
	return f(nominal, previous, random)
}

// RangedJitter waits between lo and hi times the nominal wait. Both must be
// finite, with 0 ≤ lo ≤ hi.
func RangedJitter(lo, hi float64) Jitter { return rangedJitter{lo, hi} }

// FullJitter waits between nothing and the nominal wait.
func FullJitter() Jitter { return rangedJitter{0, 1} }

// EqualJitter waits between half of the nominal wait and all of it.
func EqualJitter() Jitter { return rangedJitter{0.5, 1} }

// DecorrelatedJitter waits between the nominal wait and three times the larger
// of that and the previous wait. It makes the waits grow by itself, so use it
// with a Fixed backoff and a MaxDelay.
func DecorrelatedJitter() Jitter { return decorrelatedJitter{} }

// NoJitter waits exactly the nominal wait, and exactly as long as a server asks.
// It is for tests, and for a caller that has no peers.
func NoJitter() Jitter { return noJitter{} }

var defaultJitter = RangedJitter(0.5, 1.5)

type rangedJitter struct{ lo, hi float64 }

func (j rangedJitter) Apply(nominal, _ time.Duration, random float64) time.Duration {
	return scale(nominal, j.lo+random*(j.hi-j.lo))
}

func (j rangedJitter) valid() bool { return j.lo >= 0 && finiteFrom(j.lo, j.hi) }

type decorrelatedJitter struct{}

func (decorrelatedJitter) Apply(nominal, previous time.Duration, random float64) time.Duration {
	lo, hi := float64(nominal), 3*float64(max(previous, nominal))
	return saturate(lo + random*(hi-lo))
}

type noJitter struct{}

func (noJitter) Apply(nominal, _ time.Duration, _ float64) time.Duration { return max(0, nominal) }

func validateJitter(jitter Jitter) error {
	switch j := jitter.(type) {
	case noJitter, decorrelatedJitter:
		return nil
	case rangedJitter:
		if !j.valid() {
			return fmt.Errorf("the range is %v to %v; want finite numbers with 0 <= lo <= hi", j.lo, j.hi)
		}
		return nil
	}
	return validateCustom(jitter)
}

func (p *Policy) jitterIsOff() bool {
	_, off := p.Jitter.(noJitter)
	return off
}

// almostOne is the largest float64 below 1.
const almostOne = 1 - 0x1p-53

// random returns a number in [0, 1), whatever a user's Rand returns.
func (p *Policy) random() float64 {
	if p.Rand == nil {
		return rand.Float64()
	}
	if r := p.Rand(); r > 0 {
		return min(r, almostOne)
	}
	return 0
}

// jittered randomises a nominal wait and keeps the result under the ceiling.
func (p *Policy) jittered(nominal, previous, ceiling time.Duration) time.Duration {
	if p.jitterIsOff() || nominal == 0 && p.Jitter == nil && p.Rand == nil {
		return nominal
	}
	wait := p.jitter().Apply(nominal, previous, p.random())
	if farOver(wait, ceiling) {
		return scale(ceiling, 0.5+p.random()/2)
	}
	return fold(wait, ceiling)
}

// fold mirrors a wait above the ceiling back under it. Clamping would put every
// overshoot on the ceiling itself, and so bring a herd back together just when
// the trouble has lasted longest.
func fold(wait, ceiling time.Duration) time.Duration {
	if wait <= ceiling {
		return max(0, wait)
	}
	return scale(ceiling, float64(ceiling)/float64(wait))
}

// farOver reports whether folding would leave less than half of the ceiling.
func farOver(wait, ceiling time.Duration) bool { return wait > ceiling && wait-ceiling > ceiling }

// retryAfterSpread is the most by which a server's Retry-After is lengthened.
const retryAfterSpread = 0.2

// spreadRetryAfter lengthens a Retry-After a little, since the server told everyone the same.
// It takes at most half of the time to spare, so that the attempt has the rest.
func (p *Policy) spreadRetryAfter(wait, longest time.Duration, left timeLeft) time.Duration {
	if p.jitterIsOff() {
		return wait
	}
	room := max(0, min(scale(wait, retryAfterSpread), longest-wait, (left.least()-wait)/2))
	return wait + min(room, scale(room, p.random()))
}
