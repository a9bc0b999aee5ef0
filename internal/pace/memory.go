package pace

import "math"

const (
	// The sums fade in shortTime and longTime. The short one follows a change, and the
	// long one bridges the idle part of a window.
	shortTime, longTime = 2, 10

	// longTrust is below 1, so that the long sum cannot keep the rate above the limit.
	longTrust = 0.9

	// The sums start empty, so the short one is scaled up to the time that it covers. Counting
	// extraTime more keeps the first few attempts from being taken for a high rate.
	extraTime = 0.1

	// While over dropShare of the last dropSpan or so attempts are refused, the limit has dropped,
	// and each refusal fades the long sum by dropFade. A faster fade would lose fewer
	// calls then, and forget the size of a sliding window.
	dropShare, dropSpan, dropFade = 0.5, 16, 0.97
)

// memory knows how many attempts the server has lately accepted.
type memory struct {
	short, long  float64 // attempts less refusals
	began, at    float64 // when they were empty, and when they last faded
	refusedShare float64
}

func (m *memory) add(now, n float64) {
	m.short = max(0, m.short*math.Exp((m.at-now)/shortTime)+n)
	m.long = max(0, m.long*math.Exp((m.at-now)/longTime)+n)
	m.at = now
}

func (m *memory) accepted() { m.refusedShare -= m.refusedShare / dropSpan }

// Only a first attempt tells of a drop, as a bad key's retries are refused too, and only
// if it came after the run, as a pause is no drop.
func (m *memory) refused(now float64, r refusal, afterRun bool) {
	if r.inARow == 0 && afterRun {
		m.refusedShare += (1 - m.refusedShare) / dropSpan
	}
	if m.refusedShare > dropShare {
		m.long *= dropFade
	}
	if !stubborn(r.inARow) {
		m.add(now, -1)
	}
}

func (m *memory) rate() float64 {
	covered := shortTime * (1 - math.Exp(-(m.at-m.began+extraTime)/shortTime))
	return max(m.short/covered, longTrust*m.long/longTime)
}
