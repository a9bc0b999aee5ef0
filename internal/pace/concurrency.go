package pace

import "math"

// concurrency serves a server that limits requests in flight, which evenly spaced attempts
// cannot keep busy. An attempt needs no slot while fewer are in flight than at any recent refusal.
// Under a limit on the rate that proves wrong, and each time it does the margin grows.
type concurrency struct {
	inFlight int
	allowed  int
	fewest   int // in flight at the start of a refused attempt, since the last cut
	margin   int
}

func (c *concurrency) hasRoom() bool { return c.inFlight < c.allowed }

// ended also hears of attempts that began before the count did.
func (c *concurrency) ended() { c.inFlight = max(0, c.inFlight-1) }

func (c *concurrency) refused(r refusal) {
	c.ended()
	c.fewest = min(c.fewest, r.beside)
	if r.beside < c.allowed && !stubborn(r.inARow) {
		c.margin++
		c.allowed = r.beside - c.margin
	}
}

func (c *concurrency) cut() { c.allowed, c.fewest = c.fewest-c.margin, math.MaxInt }
