// Package pace learns a rate limit from a server's refusals, and says when the
// next attempt may go. It reads no clock and does no waiting.
//
// It is off until about a third of calls are refused (onset.go). While it is on,
// attempts go a gap apart. The gap comes from a rate that is corrected after each
// round of about a second (round.go), unless the refusals have proved not to
// depend on it (noise.go). It is stretched during a run of nothing but refusals,
// as when a window's quota is used up (run.go).
package pace

import (
	"sync/atomic"
	"time"
)

const (
	// idleAfter is how long nobody must have waited for pacing to end.
	idleAfter = time.Minute

	// lateness is how much of a timer's delay is made up. Timers fire up to a
	// millisecond late at best, which would otherwise be a ceiling on the rate.
	lateness = 10 * time.Millisecond
)

// Controller is the state of one quota. The zero Controller is off.
//
// On, Flooded, Start and Pass are safe at any time. The other methods need a lock around them.
type Controller struct {
	on    atomic.Bool
	score score
	onset onset

	started, startedAtRefusal atomic.Int64

	rate  rate
	round round
	run   run

	since  time.Time // when it turned on
	slot   time.Time // the last that was taken
	waited time.Time // when somebody last had to wait
}

// Outcome is how an attempt ended.
type Outcome struct {
	Started    time.Time
	Number     int64         // from [Controller.Start]
	Refused    bool          // by a rate limit
	RetryAfter time.Duration // in the refusal

	// Repeat keeps the outcome out of the score. See [Controller.Repeats].
	Repeat bool
}

// On reports whether attempts are being paced.
func (c *Controller) On() bool { return c.on.Load() }

// Flooded reports whether c is on, or may be as soon as the running attempts have ended.
func (c *Controller) Flooded() bool { return c.On() || c.score.flood() }

// Pass is all that Record does, while c is off, for an attempt that was not refused.
func (c *Controller) Pass() { c.score.lower() }

// Repeats reports whether the retry of a refused attempt, which began at started,
// only asks the same question again. A key that is always refused would otherwise
// count as many calls. But once pacing has begun, the question is a new one.
func (c *Controller) Repeats(started time.Time) bool { return !c.On() || started.After(c.since) }

// Record takes in the outcome of an attempt.
func (c *Controller) Record(now time.Time, o Outcome) {
	if o.Refused {
		c.startedAtRefusal.Store(c.started.Load())
	}
	if !c.On() {
		c.recordWhileOff(now, o)
		return
	}
	switch {
	case o.Repeat:
	case !o.Started.After(c.since) && c.onset.disprovedBy(o):
		c.turnOff()
		return
	case !o.Refused:
		c.score.lower()
	case c.rate.covers(o.Started):
		c.score.raise()
	}
	if !o.Refused {
		c.run.accepted(o.Started)
		return
	}
	c.run.refused(o.Started, o.RetryAfter)
	if c.rate.covers(o.Started) {
		c.round.refused++
	}
}

// Until returns the time until the next slot, which is due if that is 0 or less.
func (c *Controller) Until(now time.Time) time.Duration {
	if !c.On() {
		return 0
	}
	if c.slot.After(now) { // it was taken on another clock, whose lead is no reason to wait
		c.slot, c.round.began = now, now
	}
	c.run.expire(now, c.gap())
	return c.gap() - now.Sub(c.slot)
}

// Take gives the slot that is due to an attempt, which may have waited for it.
func (c *Controller) Take(now time.Time, waited bool) {
	if !c.On() {
		return
	}
	slot := now
	if waited {
		slot = now.Add(max(c.Until(now), -lateness))
	}
	c.slot = slot
	c.count(now, waited)
	c.run.probe(now)
}

// Skip counts an attempt that goes without a slot, because it can wait no longer.
func (c *Controller) Skip(now time.Time) {
	if c.On() {
		c.count(now, true)
	}
}

// Idle says that nobody is waiting, and ends the pacing if that has long been so.
func (c *Controller) Idle(now time.Time) {
	if c.On() && (now.Sub(c.waited) >= idleAfter || c.rate.perSecond >= fastest) {
		c.turnOff()
	}
}

// Rate returns the attempts that may go in a second, or 0 while c is off.
func (c *Controller) Rate(now time.Time) float64 {
	if !c.On() {
		return 0
	}
	if c.run.expire(now, c.gap()); c.run.gap > c.rate.gap() {
		return 1 / c.run.gap.Seconds()
	}
	return c.rate.perSecond
}

func (c *Controller) gap() time.Duration { return max(c.rate.gap(), c.run.gap) }

// count adds an attempt to the round, or begins the next round with it.
func (c *Controller) count(now time.Time, waited bool) {
	if waited {
		c.waited, c.round.waited = now, true
	}
	if flood := c.score.flood(); !c.run.open && c.round.over(now, flood) {
		if flood {
			c.score.clear()
		}
		c.rate.correct(now, c.round, flood)
		c.round = round{tally: tally{began: now}}
	}
	c.round.sent++
}

func (c *Controller) turnOn(now time.Time, perSecond float64) {
	c.rate = firstRate(now.Add(1), perSecond) // so that it covers no attempt that has started
	c.round, c.run = round{tally: tally{began: now}}, run{}
	c.since, c.slot, c.waited = now, now, now
	c.score.clear()
	c.on.Store(true)
}

func (c *Controller) turnOff() {
	c.score.clear()
	c.on.Store(false)
}
