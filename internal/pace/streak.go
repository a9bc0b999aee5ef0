package pace

const (
	// A streak gains refusalScore for each refusal, and loses 1 for each attempt that it
	// spans. So it grows only where more than a quarter of the attempts are refused.
	refusalScore = 4

	// onScore turns the Queue on, which takes floodSize refusals at least. Less would
	// save refusals, and let chance do it.
	floodSize = 10
	onScore   = floodSize * (refusalScore - 1)
)

// streak watches for a flood of refusals while the Queue is off.
type streak struct {
	refusals        int64
	lowest, highest int64 // of their numbers
	first           refusal
	cameBack        float64 // when first did
}

func (s *streak) score() int64 { return refusalScore*s.refusals - (s.highest - s.lowest + 1) }

func (s *streak) unbroken() bool { return s.refusals > s.highest-s.lowest }

// add reports whether r turns the Queue on. Refusals of attempts that were in flight
// together come back in any order, so a gap between those does not end the streak.
func (s *streak) add(now float64, r refusal) bool {
	s.lowest, s.highest = min(s.lowest, r.number), max(s.highest, r.number)
	if s.refusals == 0 || s.score() < 0 && r.started >= s.cameBack {
		*s = streak{lowest: r.number, highest: r.number, first: r, cameBack: now}
	}
	s.refusals++
	return s.score() >= onScore
}
