package retry

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"
)

// Backoff is a schedule of nominal waits, before MaxDelay and jitter apply.
//
// Delay returns the nth wait, which follows the failure last. n starts at 1, and
// does so again when the loop resets. A wait that ReconnectAtOnce skips is not
// counted. A negative result means 0. Delay must be a pure function: concurrent
// calls share one Backoff.
type Backoff interface {
	Delay(n int, last Attempt) time.Duration
}

// BackoffFunc makes a Backoff of a function. A nil one is invalid.
type BackoffFunc func(n int, last Attempt) time.Duration

// Delay calls f.
func (f BackoffFunc) Delay(n int, last Attempt) time.Duration { return f(n, last) }

// Fixed waits equally long every time. Fixed(0) does not wait, and is invalid
// with Unlimited attempts.
type Fixed time.Duration

// Delay returns f.
func (f Fixed) Delay(int, Attempt) time.Duration { return max(0, time.Duration(f)) }

// Steps lists the waits in order. The last one repeats. An empty list is invalid,
// and so is a last wait of 0 with Unlimited attempts.
type Steps []time.Duration

// Delay returns the nth step, or the last one.
func (s Steps) Delay(n int, _ Attempt) time.Duration {
	if len(s) == 0 {
		return 0
	}
	return max(0, s[min(max(n, 1), len(s))-1])
}

// stepsOf returns the list of a Backoff that is Steps, and otherwise nil.
func stepsOf(b Backoff) Steps {
	if shared, ok := b.(*Steps); ok && shared != nil {
		return *shared
	}
	steps, _ := b.(Steps)
	return steps
}

// Exponential is exponential backoff: it multiplies the wait by Factor each time.
// Its zero value starts at 1 s and doubles.
type Exponential struct {
	// Base is the first wait. Zero means 1 s.
	Base time.Duration

	// Factor is at least 1. Zero means 2.
	Factor float64

	// OverloadBase replaces Base for a wait that follows a ClassOverloaded
	// failure. Zero means Base.
	OverloadBase time.Duration
}

// Delay returns the base times Factor to the power of n-1, or the longest
// Duration if that is too long.
func (e Exponential) Delay(n int, last Attempt) time.Duration {
	base := e.base()
	if last.Class == ClassOverloaded {
		base = cmp.Or(e.OverloadBase, base)
	}
	return scale(base, math.Pow(cmp.Or(e.Factor, 2), float64(max(n, 1)-1)))
}

func (e Exponential) base() time.Duration { return cmp.Or(e.Base, time.Second) }

func (e Exponential) defaultCap() time.Duration {
	return scale(max(e.base(), e.OverloadBase), defaultCapFactor)
}

func (e Exponential) valid() bool {
	return e.Base >= 0 && e.OverloadBase >= 0 && (e.Factor == 0 || finiteFrom(1, e.Factor))
}

func (e Exponential) validate() error {
	if e.valid() {
		return nil
	}
	return cmp.Or(notNegative("Exponential.Base", e.Base), notNegative("Exponential.OverloadBase", e.OverloadBase),
		fmt.Errorf("Exponential.Factor is %v; want a finite number of 1 or more", e.Factor))
}

func (s Steps) validate(maxAttempts int) error {
	if len(s) == 0 {
		return errors.New("Steps is empty")
	}
	for i, step := range s {
		if step < 0 {
			return notNegative(fmt.Sprintf("Steps[%d]", i), step)
		}
	}
	if s[len(s)-1] == 0 && maxAttempts == Unlimited {
		return errors.New("Steps ends in 0, which would spin when MaxAttempts is Unlimited")
	}
	return nil
}

func validateBackoff(backoff Backoff, maxAttempts int) error {
	switch b := backoff.(type) {
	case Exponential:
		return b.validate()
	case Steps:
		return b.validate(maxAttempts)
	case Fixed:
		if b == 0 && maxAttempts == Unlimited {
			return errors.New("Fixed(0) would spin when MaxAttempts is Unlimited")
		}
		return notNegative("Fixed", time.Duration(b))
	case *Exponential:
		return validatePointer(b, maxAttempts)
	case *Steps:
		return validatePointer(b, maxAttempts)
	case *Fixed:
		return validatePointer(b, maxAttempts)
	}
	return validateCustom(backoff)
}

func validatePointer[B Backoff](b *B, maxAttempts int) error {
	if b == nil {
		return validateCustom(b)
	}
	return validateBackoff(*b, maxAttempts)
}

// finiteFrom reports whether x is a finite number of least or more.
func finiteFrom(least, x float64) bool { return x >= least && x <= math.MaxFloat64 }

// scale returns d times factor, saturated.
func scale(d time.Duration, factor float64) time.Duration {
	if factor == 1 { // a float64 cannot hold every Duration
		return max(0, d)
	}
	return saturate(float64(d) * factor)
}

// saturate rounds nanoseconds to a Duration between 0 and the longest. NaN gives 0.
func saturate(ns float64) time.Duration {
	switch {
	case ns >= math.MaxInt64:
		return math.MaxInt64
	case ns > 0:
		return time.Duration(math.Round(ns))
	}
	return 0
}
