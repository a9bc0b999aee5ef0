package pace

import "math"

const (
	// Refusals that outlast mostCuts are not about our rate. A flood, or
	// quietAttempts without a refusal, shows that they were.
	mostCuts      = 4
	quietAttempts = 80

	// Other processes on the same quota also cause refusals that no cut of ours
	// stops. If each took them all for noise, none would give way.
	loudestNoise = 0.3
)

// noise is the refusals that come whatever the rate, such as those for one hot key.
// To go on cutting for them would slow everybody to a crawl.
type noise struct {
	rounds int   // with a refusal, since the last flood or quiet spell
	sample tally // what followed the first mostCuts of those
	quiet  int   // attempts since the last round with a refusal
}

// observe takes in a round, and reports whether that has made the noise known.
func (n *noise) observe(last tally, flood bool) (found bool) {
	known := n.known()
	if n.rounds > 0 && !known {
		n.sample.add(last)
	}
	if n.quiet += last.sent; last.refused > 0 {
		n.rounds, n.quiet = n.rounds+1, 0
	}
	// After a drop in the limit, the slow successes from before it can hide a flood from the score.
	if flood || last.refusedShare() > 0.5 || n.quiet >= quietAttempts {
		*n = noise{}
	}
	return !known && n.known()
}

func (n *noise) known() bool { return n.rounds > mostCuts }

// explains reports whether a round had no more refusals than chance would bring.
func (n *noise) explains(last tally) bool {
	if !n.known() {
		return last.refused == 0
	}
	expected := n.sample.refusedShare() * float64(last.sent)
	return last.refusedShare() <= loudestNoise && float64(last.refused) <= expected+2*math.Sqrt(expected)+1
}
