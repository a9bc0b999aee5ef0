package pace

import "time"

const (
	// A round needs enough attempts for its share of refusals to mean something.
	// At a low rate that would take too long, so it settles for a few.
	shortestRound, enoughAttempts = time.Second, 20
	longRound, fewAttempts        = 10 * time.Second, 2

	// In attempts a second. A rate that has risen to fastest has no limit to find.
	slowest, fastest = 1.0 / 60, 1e6

	deepestCut = 0.5

	// The nth rise after a cut is by riseStep × n², and at most doubles the rate.
	// So the rate lingers where the limit was, yet grows tenfold in 22 rounds.
	riseStep = 0.0007
	doubling = 38 // the first n that doubles

	// A share of refusals up to strayShare does not start the rises afresh, or
	// one stray refusal in a hundred would hold the rate down for ever.
	strayShare = 0.025
)

// tally counts the attempts in a stretch of time.
type tally struct {
	began         time.Time
	sent, refused int
}

func (t *tally) add(other tally) { t.sent, t.refused = t.sent+other.sent, t.refused+other.refused }

func (t tally) sentRate(now time.Time) float64 {
	return float64(t.sent) / max(now.Sub(t.began), shortestRound).Seconds()
}

func (t tally) acceptedRate(now time.Time) float64 { return t.sentRate(now) * (1 - t.refusedShare()) }

func (t tally) refusedShare() float64 { return min(1, float64(t.refused)/float64(t.sent)) }

// round is the attempts since the rate was last corrected.
type round struct {
	tally
	waited bool // somebody did, so there is a use for a higher rate
}

func (r *round) over(now time.Time, flood bool) bool {
	age := now.Sub(r.began)
	return age >= shortestRound && r.sent > 0 && (flood || r.sent >= enoughAttempts || r.sent >= fewAttempts && age >= longRound)
}

// rate is the guess at the limit.
type rate struct {
	perSecond float64
	reached   float64 // the most that was sent since the last cut, or the rate that it set
	sinceCut  tally   // the rounds that are over

	rises int // in a row
	noise noise
	uncut struct { // as before the cuts that noise is watching
		perSecond float64
		rises     int
	}
}

// firstRate is a rough guess, so it doubles until the first cut.
func firstRate(now time.Time, perSecond float64) rate {
	r := rate{rises: doubling}
	r.cutTo(now, perSecond)
	return r
}

func (r *rate) gap() time.Duration { return time.Duration(float64(time.Second) / r.perSecond) }

// covers reports whether an attempt's refusal is news. One that started before
// the last cut tells of a rate that has been corrected already.
func (r *rate) covers(started time.Time) bool { return !started.Before(r.sinceCut.began) }

// correct learns from a round that is over.
func (r *rate) correct(now time.Time, last round, flood bool) {
	r.reached = max(r.reached, last.sentRate(now))
	r.sinceCut.add(last.tally)
	if r.noise.rounds == 0 {
		r.uncut.perSecond, r.uncut.rises = r.perSecond, r.rises
	}
	if r.noise.observe(last.tally, flood) { // the cuts were for nothing
		r.perSecond, r.rises = r.uncut.perSecond, r.uncut.rises
	}
	switch {
	case !r.noise.explains(last.tally):
		r.cut(now, last.tally)
	case last.waited:
		r.rises = min(r.rises+1, doubling)
		rise := min(1, riseStep*float64(r.rises*r.rises))
		r.perSecond = min(max(r.perSecond, last.acceptedRate(now))*(1+rise), fastest)
	}
}

// cut lowers the rate by the share that was refused, but not below what the server
// has been accepting. A long window refuses in one round for the excess of many.
func (r *rate) cut(now time.Time, last tally) {
	from := min(r.perSecond, r.reached) // to cut a rate that nobody used would change nothing
	if last.refusedShare() > strayShare {
		r.rises = 0
	}
	r.cutTo(now, max(from*max(deepestCut, 1-last.refusedShare()), last.acceptedRate(now), min(from, r.sinceCut.acceptedRate(now))))
}

func (r *rate) cutTo(now time.Time, perSecond float64) {
	r.perSecond = max(perSecond, slowest)
	r.reached, r.sinceCut = r.perSecond, tally{began: now}
}
