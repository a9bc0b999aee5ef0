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

	// After quietStarts attempts with no refusal, they are not numbered until the
	// next one. So cores do not contend for the count where there is no limit.
	quietStarts = 1 << 16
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

// Start numbers an attempt that is no repeat, for its [Outcome].
func (c *Controller) Start() int64 {
	if n := c.started.Load(); n-c.startedAtRefusal.Load() >= quietStarts {
		return n
	}
	return c.started.Add(1)
}

// onset is the outcomes of unpaced attempts since the score left 0.
type onset struct {
	began, latest   time.Time // when its first refusal came, and its last
	firstStart      time.Time // of the first refused attempt
	lowest, highest int64     // among the numbers of the refused attempts
	refused         int64
	guess           float64 // at the limit, from when the score first showed a flood
	acceptedLate    int64   // since it turned on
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
	s := &c.onset
	if c.score.raise() {
		*s = onset{began: now, firstStart: o.Started, lowest: o.Number}
	}
	s.latest, s.lowest, s.highest = now, min(s.lowest, o.Number), max(s.highest, o.Number)
	s.refused++
	if !c.score.flood() {
		return
	}
	if s.guess == 0 {
		// Pass keeps no count, but each call of it has taken a point off.
		s.guess = s.rate(now, s.refused*refusalPoints-c.score.points.Load())
	}
	if s.dense() {
		c.turnOn(now, s.guess)
	}
}

// dense reports whether the refusals are also a flood among the attempts that started
// between them. Refusals come back sooner than work does, so until the first slow
// calls end, a few stray ones look like all of them.
func (s *onset) dense() bool {
	others := s.highest - s.lowest + 1 - s.refused
	return s.refused*refusalPoints-others >= floodScore
}

// rate guesses the limit: what was accepted, but at least half of what was tried.
func (s *onset) rate(now time.Time, passed int64) float64 {
	return max(float64(passed), float64(passed+s.refused)/2) / max(now.Sub(s.began), shortestOnset).Seconds()
}

// disprovedBy adds the late outcome of an unpaced attempt, and reports whether
// there was no flood after all. That is for attempts that had no numbers to show it.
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
