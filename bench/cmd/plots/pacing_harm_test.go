package main

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retry/retry/bench/sim"
)

const harmEvent, harmEnd = time.Minute, 4 * time.Minute

var harmLimiters = []func(sim.Quota, time.Duration) sim.Limiter{sim.TokenBucket, sim.FixedWindows, sim.SlidingWindow}

// harmCase is a random workload, as far as its kind has yet to change it.
type harmCase struct {
	sim.Backlog
	random *rand.Rand
	rate   float64
	free   time.Duration // if not 0, nothing is refused from then on
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func (c *harmCase) limiter(q sim.Quota) sim.Limiter {
	kind := oneOf(c.random, harmLimiters...)
	return kind(q, oneOf(c.random, time.Second, 10*time.Second, time.Minute))
}

// harmKinds have the least share of plain retries' work that a Pacer may do, in any workload of the kind.
var harmKinds = map[string]struct {
	least  float64
	change func(*harmCase)
}{
	"A steady limit": {0.75, func(*harmCase) {}},
	"A job of 20 s": {0.75, func(c *harmCase) {
		c.End, c.Limiter = 20*time.Second, oneOf(c.random, harmLimiters...)(sim.SteadyQuota(c.rate), time.Second)
	}},
	"1 to 8 workers":    {0.75, func(c *harmCase) { c.Workers = 1 + c.random.IntN(8) }},
	"2 to 20 processes": {0.75, func(c *harmCase) { c.Processes, c.Workers = oneOf(c.random, 2, 5, 20), max(c.Workers, 40) }},
	"No burst":          {0.75, func(c *harmCase) { c.Limiter = sim.TokenBucket(sim.SteadyQuota(c.rate), 0) }},
	"No burst, and 2 processes or 5 % refused at random": {0.1, func(c *harmCase) {
		if c.Limiter = sim.TokenBucket(sim.SteadyQuota(c.rate), 0); c.random.IntN(2) == 0 {
			c.Processes = 2
		} else {
			c.Limiter = sim.RandomRefusals(c.random.Uint64(), 0.05).Then(c.Limiter)
		}
	}},
	"2 a second or less": {0.6, func(c *harmCase) {
		c.Limiter = c.limiter(sim.SteadyQuota(oneOf(c.random, 1.0, 2)))
	}},
	"A limit on concurrency": {0.75, func(c *harmCase) {
		c.Limiter, c.Latency, c.MaxInFlight, c.Workers = sim.NoLimit, oneOf(c.random, time.Second, 2*time.Second), oneOf(c.random, 5, 20, 50), 100
	}},
	"A tenfold change": {0.6, func(c *harmCase) {
		q := oneOf(c.random, sim.ChangingQuota(c.rate, c.rate/10, harmEvent), sim.ChangingQuota(c.rate/10, c.rate, harmEvent))
		c.Limiter = c.limiter(q)
	}},
	"Only 429s for 5 s to 150 s": {0.75, func(c *harmCase) {
		c.free = harmEvent + oneOf(c.random, 5*time.Second, 45*time.Second, 150*time.Second)
		c.Limiter, c.Workers, c.Latency = sim.Closed(harmEvent, c.free), oneOf(c.random, 4, 20), 200*time.Millisecond
	}},
	"1 to 15 % refused at random": {0.6, func(c *harmCase) {
		c.Limiter = sim.RandomRefusals(c.random.Uint64(), oneOf(c.random, 0.01, 0.05, 0.15)).Then(c.Limiter)
	}},
	"1 to 20 % of keys always refused": {0.1, func(c *harmCase) { c.BadKeys = oneOf(c.random, 0.01, 0.05, 0.2) }},
}

func newHarmCase(kind string, n int) harmCase {
	c := harmCase{random: rand.New(rand.NewPCG(*studySeed, uint64(n)))}
	c.rate = oneOf(c.random, 10.0, 20, 50)
	c.End, c.Limiter, c.RetryAfter = harmEnd, c.limiter(sim.SteadyQuota(c.rate)), c.random.IntN(3) == 0
	c.Latency = oneOf(c.random, 50*time.Millisecond, 200*time.Millisecond, 2*time.Second)
	c.Workers = max(oneOf(c.random, 4, 20, 100), int(2*c.rate*c.Latency.Seconds()))
	harmKinds[kind].change(&c)
	return c
}

// slowToRecover reports whether the workers are below four fifths of full speed 16 s after the last refusal.
func (c harmCase) slowToRecover(u sim.Usage) bool {
	from := c.free + 16*time.Second
	return c.free > 0 && u.Accepted.Rate(from, from+2*time.Second) < 0.8*float64(c.Workers)/c.Latency.Seconds()
}

// TestPacerBesidePlainRetries runs each random workload with the same policy, with and without a Pacer.
func TestPacerBesidePlainRetries(t *testing.T) {
	each := 8
	if *drawPacing != "" {
		each = 100
	}
	figures := table{{"Workload", "Harmed", "Least work done", "Median", "Calls lost", "By plain retries"}}
	allHarmed := 0
	for k, kind := range slices.Sorted(maps.Keys(harmKinds)) {
		var shares []float64
		var harmed, lost, plainLost int
		for i := range each {
			n := i*len(harmKinds) + k
			c := newHarmCase(kind, n)
			plain, got := runBacklog(t, newHarmCase(kind, n).Backlog, unpaced), runBacklog(t, c.Backlog, paced)
			share := got.Accepted.Rate(0, c.End) / plain.Accepted.Rate(0, c.End)
			losesMore := float64(got.Lost) > float64(plain.Lost)+3*math.Sqrt(float64(plain.Lost))+2 // than chance explains
			if share < 0.9 || losesMore || c.slowToRecover(got) && !c.slowToRecover(plain) {
				harmed++
			}
			shares, lost, plainLost = append(shares, share), lost+got.Lost, plainLost+plain.Lost
		}
		slices.Sort(shares)
		assert.GreaterOrEqual(t, shares[0], harmKinds[kind].least, kind)
		assert.LessOrEqual(t, lost, plainLost, kind)
		allHarmed += harmed
		figures = append(figures, []string{
			kind, fmt.Sprintf("%d of %d", harmed, each), fmt.Sprintf("%.0f %%", 100*shares[0]), fmt.Sprintf("%.0f %%", 100*shares[each/2]),
			thousands(lost), thousands(plainLost),
		})
	}
	t.Logf("%d harmed\n%v", allHarmed, figures)
	assert.LessOrEqual(t, allHarmed, each*len(harmKinds)/5)
}
