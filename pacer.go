package retry

import (
	"time"

	"github.com/retry/retry/internal/pace"
)

// Pacer keeps the calls that share it within an API's rate limit, without being
// told what the limit is. It does nothing until many calls are refused with a 429
// or the like. Then it spaces out all attempts, first ones too, so that the quota
// is used and few are refused. How it finds the rate may change.
//
// A Pacer never gives up on a call. One that has waited for half of the time left
// by its Budget or deadline goes anyway. That leaves it less time, so the limit
// may still run out.
//
// Use one Pacer for each quota. It is safe for concurrent use, and owns no
// goroutine. The zero Pacer is invalid: use NewPacer. See
// https://github.com/retry/retry/blob/main/docs/ratelimits.md.
type Pacer struct {
	control pace.Controller
	slots   slots
}

// slots is all of a Pacer that takes a lock. Its one implementation is slotQueue.
// It is an interface so that the linker drops that code, and package pace, from a
// program that never calls NewPacer.
type slots interface {
	join(clock Clock, urgent bool) *slotWaiter
	check(w *slotWaiter) (until time.Duration)
	stepAside(w *slotWaiter)
	leave(w *slotWaiter, going bool)
	record(clock Clock, ran time.Duration, o pace.Outcome)
	repeats(clock Clock, startedAgo time.Duration) bool
	rate() float64
}

// NewPacer returns a Pacer that is off until it meets a rate limit.
func NewPacer() *Pacer {
	p := new(Pacer)
	p.slots = &slotQueue{control: &p.control}
	return p
}

// Rate returns how many attempts a second the Pacer lets through now, or 0 while
// it is off. It is for gauges.
func (p *Pacer) Rate() float64 {
	if !p.on() {
		return 0
	}
	return p.slots.rate()
}

func (p *Pacer) on() bool { return p != nil && p.control.On() }
