// Package pace is the machinery of retry.Pacer. It learns a rate limit from a server's
// refusals, and says when the next attempt may start. It never sleeps.
//
// The model has three parts. The rate is cut to what the server has lately accepted. It
// lingers there and then soars, so it meets the limit again within seconds, or escapes.
// A pause is for a server that still refuses after a cut, as when a minute's quota is
// spent: it holds the queue and cuts nothing. A check tells a limit from a stray refusal:
// three attempts go at once, which a limit refuses and chance does not.
//
// Attempts are numbered as they start, since refusals come back sooner than work does.
// Times are in seconds.
package pace

import "math"

const (
	// The rate has doubled lingerTime after a cut, and its excess doubles every soarTime.
	// Longer times mean fewer refusals, and a later return to full speed.
	lingerTime, soarTime = 10, 0.75

	// offAge is when the rate has become too high to matter.
	offAge = 30

	// startBase is a guess at a limit that is not known yet. A lower one saves
	// refusals at a slow limit, and a higher one saves seconds at a fast one.
	startBase = 10

	// For guessTime after turning on, a cut has too few attempts to go by, and the rate
	// does not linger. A longer time means more refusals.
	guessTime = 1

	// The memory lags behind a rate that soars. So a cut that raises the base by more than
	// lagFactor is likely too deep, and the rate goes on from lagAge, where it begins to rise.
	lagFactor, lagAge = 1.1, 7

	// minBase gives up on slower limits, which become pauses, so that a rate can escape.
	minBase = 0.5

	// maxBase is beyond any server, and keeps the rate finite.
	maxBase = 1e9

	// cutDelay bounds the wait for the attempt that tells a cut from a pause.
	cutDelay = 0.5

	// A refusal sooner than believeAge after a cut is checked. A later one is likely the
	// limit, and believing it saves the refusals of a check.
	believeAge = 2

	// A check is checkSize attempts, and proves a limit if checkProof are refused. More
	// would be fooled less often, and cost more refusals.
	checkSize, checkProof = 3, 2

	// A check that proves a limit shows that the last cut was too mild. One with no
	// refusal shows room. The second must outweigh the first, or noise drags the rate down.
	provedFactor, roomFactor = 0.95, 1.2

	// holdDamping slows the growth of a blind hold: it is 1 s after 8 s, and 3 s after 72 s.
	holdDamping = 8

	// maxHold keeps one key's long Retry-After from freezing all the others.
	maxHold = 10

	// maxPause outlasts a minute's quota, and bounds what an empty account can cost.
	maxPause = 120

	// maxCatchUp makes up for late timers, but allows no burst after a lull.
	maxCatchUp = 0.01

	// maxDebt is how far the attempts that skip the queue can put it back.
	maxDebt = 2
)

// refusal is an attempt that met a rate limit.
type refusal struct {
	number, latest      int64 // its own, and that of the last attempt to start
	started, retryAfter float64
	beside              int   // the attempts that were in flight when it started
	inARow              int   // the refusals of its call just before it
	previous            int64 // the number of the last of those
}

// stubborn reports whether, after so many refusals of one call, its key may be to blame and not the rate.
func stubborn(inARow int) bool { return inARow >= 2 }

// controller decides when attempts start, while the Queue is on.
type controller struct {
	base       float64 // the rate at the last cut
	startAge   float64 // the age at agesFrom, until which it stands still
	agesFrom   float64
	memory     memory
	concurrent concurrency

	// A run is the refusals from a cut on, for as long as nothing is accepted.
	run struct {
		began, promise float64 // promise is when its first Retry-After ends
		first, last    int64   // attempts up to last were on their way, and teach nothing
	}
	hold float64 // the gap between slots in a pause

	check struct {
		last    int64 // the number of its last attempt; 0 if there is no check
		refused int
	}
	doubts bool // that there is a limit: no check has proved one yet, or the last one did not

	slot float64 // when the last one was
}

// turnOn returns a controller for the streak that r has just completed.
func turnOn(now float64, s *streak, r refusal) controller {
	c := controller{memory: memory{began: now, at: now}}
	c.cut(now, r)
	c.base, c.slot, c.doubts = startBase, now, true
	if s.unbroken() {
		c.run.began, c.run.promise, c.run.first = s.first.started, s.cameBack+s.first.retryAfter, s.lowest
	}
	c.pause(now, r)
	return c
}

// age is the time since the last cut, not counting a pause.
func (c *controller) age(now float64) float64 { return c.startAge + max(0, now-c.agesFrom) }

func (c *controller) rate(now float64) float64 {
	return c.base * (1 + math.Exp2((min(c.age(now), offAge)-lingerTime)/soarTime))
}

// gap is the time between slots.
func (c *controller) gap(now float64) float64 { return max(1/c.rate(now), c.hold) }

// until returns the time until the next attempt may start, which is negative if that is overdue.
func (c *controller) until(now float64, latest int64) float64 {
	if latest < c.check.last || c.concurrent.hasRoom() {
		return 0
	}
	return c.slot + c.gap(now) - now
}

// start records the attempt after latest. One that skips has no slot, but later slots make room for it.
func (c *controller) start(now float64, latest int64, skips bool) {
	if gap := 1 / c.rate(now); !skips && !c.concurrent.hasRoom() {
		c.slot = now + max(min(0, c.until(now, latest)), -maxCatchUp)
		c.hold /= 2
	} else if c.hold <= gap {
		c.slot = min(max(c.slot+gap, now), now+maxDebt)
	}
	c.memory.add(now, 1)
	c.concurrent.inFlight++
}

// passed records an attempt that was not refused. One that was not served either, as
// when a gateway fails, neither ends a pause nor continues it.
func (c *controller) passed(number int64, served bool) {
	c.memory.accepted()
	c.concurrent.ended()
	switch {
	case served && number > c.run.last:
		c.hold = 0
	case number == c.run.last+1 && c.hold > 0:
		c.run.last++
	}
}

// refused records r, and reports whether a pause has gone on for so long that waiting is in vain.
func (c *controller) refused(now float64, r refusal) (inVain bool) {
	c.memory.refused(now, r, r.number > c.run.last+1)
	c.concurrent.refused(r)
	next := r.number == c.run.last+1
	switch {
	case r.number <= c.run.last:
	case next && stubborn(r.inARow) && r.previous < c.run.first: // it was refused before the run too
		c.run.last++
	case next:
		c.pause(now, r)
		return now-c.run.promise >= maxPause
	case stubborn(r.inARow):
	case !c.doubts && c.age(now) >= believeAge:
		c.cut(now, r)
	case r.number > c.check.last:
		c.beginCheck(r)
	case r.number > c.check.last-checkSize:
		if c.check.refused++; c.check.refused == checkProof {
			c.memory.short *= provedFactor
			c.cut(now, r)
		}
	}
	return false
}

func (c *controller) beginCheck(r refusal) {
	if c.check.last != 0 && c.check.refused == 0 {
		c.base = min(c.base*roomFactor, maxBase)
	}
	c.check.last, c.check.refused, c.doubts = r.latest+checkSize, 0, true
}

// cut lowers the rate to what the server has lately accepted, and begins a run.
func (c *controller) cut(now float64, r refusal) {
	before := c.base
	c.base, c.startAge, c.agesFrom = max(c.memory.rate(), minBase), 0, now
	if now < c.memory.began+guessTime {
		c.startAge = lingerTime
	} else if c.base > lagFactor*before {
		c.startAge = lagAge
	}
	c.check.last, c.doubts, c.hold = 0, false, 0
	c.slot = min(c.slot, now+cutDelay-1/c.rate(now))
	c.run.began, c.run.promise, c.run.first, c.run.last = r.started, now+r.retryAfter, r.number, r.latest
	c.concurrent.cut()
}

// pause continues the run, and holds the queue for longer the longer that has lasted.
func (c *controller) pause(now float64, r refusal) {
	lasted := now - c.run.began
	hold := math.Sqrt(lasted / holdDamping)
	if countsDown := now+r.retryAfter-c.run.promise < lasted/2; countsDown && r.retryAfter > 0 {
		hold = min(lasted, r.retryAfter) // it tells of the quota, and is no fixed figure or one key's
	}
	c.hold, c.run.last, c.check.last = min(hold, maxHold), r.latest, 0
	c.agesFrom = now + c.hold
}
