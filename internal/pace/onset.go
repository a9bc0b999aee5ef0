package pace

import (
	"sync/atomic"
	"time"
)

const (
	// A refusal weighs as much as two other outcomes, so the score climbs only
	// while more than a third are refused. At a tenth, chance takes it to
	// floodScore about once in a billion calls.
	refusalPoints = 2
	floodScore    = 10 * refusalPoints

	// shortestOnset keeps a burst of refusals from suggesting an enormous rate.
	shortestOnset = 100 * time.Millisecond
)

// score tells a flood of refusals from stray ones. It needs no lock.
type score struct{ points atomic.Int64 }

// raise counts a refusal, and reports whether the score was 0.
func (s *score) raise() (first bool) { return s.points.Add(refusalPoints) == refusalPoints }

// lower counts any other outcome. At 0 it only reads, so cores do not contend.
func (s *score) lower() {
	for n := s.points.Load(); n > 0 && !s.points.CompareAndSwap(n, n-1); {
		n = s.points.Load()
	}
}

func (s *score) flood() bool { return s.points.Load() >= floodScore }

func (s *score) clear() { s.points.Store(0) }

// onset is the outcomes of unpaced attempts since the score left 0.
type onset struct {
	began, latest time.Time // when its first refusal came, and its last
	firstStart    time.Time // of the first refused attempt
	refused       int64
	acceptedLate  int64 // since it turned on
}

func (c *Controller) recordWhileOff(now time.Time, o Outcome) {
	switch {
	case o.Repeat:
		return
	case !o.Refused:
		c.Pass()
		return
	case now.Sub(c.onset.latest) >= idleAfter:
		c.score.clear() // or last night's refusals would make today's first rate a crawl
	}
	if c.score.raise() {
		c.onset = onset{began: now, firstStart: o.Started}
	}
	c.onset.latest = now
	c.onset.refused++
	if c.score.flood() {
		// Pass keeps no count, but each call of it has taken a point off.
		passed := c.onset.refused*refusalPoints - c.score.points.Load()
		c.turnOn(now, c.onset.rate(now, passed))
	}
}

// rate guesses the limit: what was accepted, but at least half of what was tried.
func (s *onset) rate(now time.Time, passed int64) float64 {
	return max(float64(passed), float64(passed+s.refused)/2) / max(now.Sub(s.began), shortestOnset).Seconds()
}

// disprovedBy adds the late outcome of an unpaced attempt, and reports whether
// there was no flood after all. Refusals come back sooner than work does, so when
// many calls start together, a few stray ones can look like all of them.
func (s *onset) disprovedBy(o Outcome) bool {
	switch {
	case o.Started.Before(s.firstStart):
	case o.Refused:
		s.refused++
	default:
		s.acceptedLate++
	}
	return s.acceptedLate > 3*s.refused
}
