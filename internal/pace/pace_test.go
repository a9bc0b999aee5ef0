package pace_test

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/internal/pace"
)

const (
	ms  = time.Millisecond
	sec = time.Second
)

// client drives a Controller with attempts that take no time.
type client struct {
	pace.Controller
	now  time.Time
	hint time.Duration // in each refusal
}

func newClient() *client { return &client{now: time.Unix(1e9, 0)} }

func (c *client) pass(d time.Duration) { c.now = c.now.Add(d) }

func (c *client) rate() float64 { return c.Rate(c.now) }

func (c *client) record(refused bool) {
	c.Record(c.now, pace.Outcome{Started: c.now, Refused: refused, RetryAfter: c.hint})
}

// paced returns a client that ten refusals have just turned on, at 50 a second.
func paced() *client {
	c := newClient()
	for range 10 {
		c.record(true)
	}
	return c
}

// send waits for each slot until d has passed, and returns the number of attempts.
func (c *client) send(d time.Duration, refuses func() bool) (sent int) {
	for end := c.now.Add(d); c.now.Before(end) && c.On(); sent++ {
		c.pass(max(0, c.Until(c.now)))
		c.Take(c.now, true)
		c.record(refuses())
	}
	return sent
}

func never() bool  { return false }
func always() bool { return true }

func oneIn(n int) func() bool {
	i := 0
	return func() bool { i++; return i%n == 0 }
}

// limit is a token bucket that holds a second's worth.
func (c *client) limit(perSecond float64) func() bool {
	tokens, last := 0.0, c.now
	return func() bool {
		if tokens, last = min(perSecond, tokens+perSecond*c.now.Sub(last).Seconds()), c.now; tokens < 1 {
			return true
		}
		tokens--
		return false
	}
}

func TestOnlyAFloodTurnsItOn(t *testing.T) {
	for n, want := range map[int]bool{1: true, 2: true, 3: false, 10: false} {
		c, refuses := newClient(), oneIn(n)
		for range 1000 {
			c.pass(ms)
			if !c.On() {
				c.record(refuses())
			}
		}
		assert.Equal(t, want, c.On(), "one in %d refused", n)
	}
}

func TestFirstRateIsWhatWasAcceptedOrHalfOfWhatWasTried(t *testing.T) {
	assert.Equal(t, 50.0, paced().rate(), "a burst counts as a tenth of a second")

	c := newClient()
	for refuses := oneIn(2); !c.On(); c.pass(10 * ms) {
		c.record(refuses())
	}
	assert.InDelta(t, 50, c.rate(), 2)
}

func TestRetriesOfRefusedCallsAreNoFlood(t *testing.T) {
	c := newClient()
	before := c.now
	for range 100 {
		c.Record(c.now, pace.Outcome{Started: c.now, Refused: true, Repeat: c.Repeats(c.now)})
	}
	assert.False(t, c.On())

	c = paced()
	assert.False(t, c.Repeats(before), "it has turned on since")
	assert.True(t, c.Repeats(c.now.Add(ms)))
}

func TestOldRefusalsAreForgotten(t *testing.T) {
	c := newClient()
	for range 9 {
		c.record(true)
	}
	c.pass(time.Hour)
	for range 10 {
		require.False(t, c.On())
		c.record(true)
	}
	assert.Equal(t, 50.0, c.rate())
}

func TestRefusalsMustBeAFloodAmongTheAttemptsThatStarted(t *testing.T) {
	for name, tt := range map[string]struct {
		quiet, oneIn int
		refusedSince bool
		on           bool
	}{
		"every other one":                   {oneIn: 2, on: true},
		"one in four":                       {oneIn: 4},
		"after a long time with no limit":   {quiet: 100_000, oneIn: 4, on: true},
		"and then a refusal, some time ago": {quiet: 100_000, oneIn: 4, refusedSince: true},
	} {
		c := newClient()
		for range tt.quiet {
			c.Start()
		}
		if tt.refusedSince {
			c.record(true)
			c.pass(time.Hour)
		}
		numbers := make([]int64, 200)
		for i := range numbers {
			numbers[i] = c.Start()
		}
		for i := 0; i < len(numbers); i += tt.oneIn {
			c.Record(c.now, pace.Outcome{Started: c.now, Number: numbers[i], Refused: true})
		}
		assert.Equal(t, tt.on, c.On(), name)
		assert.True(t, c.Flooded(), name)
	}
}

func TestSlowSuccessesShowThatThereWasNoFlood(t *testing.T) {
	for name, tt := range map[string]struct {
		started time.Duration // from the first refused attempt
		stillOn bool
	}{
		"started beside the refusals": {0, false},
		"started before them":         {-sec, true},
		"were paced":                  {ms, true},
	} {
		c := paced()
		started := c.now.Add(tt.started)
		c.pass(sec)
		for range 90 {
			c.Record(c.now, pace.Outcome{Started: started})
		}
		assert.Equal(t, tt.stillOn, c.On(), name)
	}
}

func TestSlotsAreEvenAndMakeUpForALateTimer(t *testing.T) {
	for _, tt := range []struct {
		late, next time.Duration
		waited     bool
	}{
		{0, 20 * ms, true},
		{3 * ms, 17 * ms, true},
		{500 * ms, 10 * ms, true},
		{500 * ms, 20 * ms, false},
	} {
		c := paced()
		c.pass(c.Until(c.now) + tt.late)
		c.Take(c.now, tt.waited)
		assert.Equal(t, tt.next, c.Until(c.now), "%+v", tt)
	}
}

func TestAttemptThatSkipsTakesNoSlot(t *testing.T) {
	c := paced()
	c.Skip(c.now)
	assert.Equal(t, 20*ms, c.Until(c.now))
}

func TestRateDoublesUntilTheFirstCutAndThenLingers(t *testing.T) {
	c := paced()
	c.send(2500*ms, never)
	assert.InDelta(t, 200, c.rate(), 1)

	c.send(time.Minute, c.limit(100))
	assert.InEpsilon(t, 100, c.rate(), 0.1)
}

func TestRateFollowsATenfoldChangeWithinAMinute(t *testing.T) {
	c := paced()
	for _, perSecond := range []float64{10, 100, 1000, 100, 10} {
		c.send(time.Minute, c.limit(perSecond))
		assert.InEpsilon(t, perSecond, c.rate(), 0.2)
	}
}

func TestRateThatNobodyWaitsForDoesNotRise(t *testing.T) {
	c := paced()
	for range 300 {
		c.pass(100 * ms)
		c.Take(c.now, false)
	}
	assert.Equal(t, 50.0, c.rate())
}

func TestCutStartsFromTheRateThatWasUsed(t *testing.T) {
	c := paced()
	steady := func(d time.Duration, refuses func() bool) {
		for range d / (10 * ms) {
			c.pass(10 * ms)
			c.Skip(c.now)
			c.record(refuses())
		}
	}
	steady(10*sec, never)
	require.Greater(t, c.rate(), 1e4)
	steady(1100*ms, oneIn(4))
	assert.LessOrEqual(t, c.rate(), 100.0)
}

func TestRefusalsThatNoCutStopsDoNotHoldTheRateDown(t *testing.T) {
	for _, share := range []float64{0.01, 0.03, 0.1} {
		c, random := paced(), rand.New(rand.NewPCG(1, 1))
		c.send(time.Minute, c.limit(10))
		limit := c.limit(100)
		noisy := func() bool { return random.Float64() < share || limit() }
		c.send(3*time.Minute, noisy)
		assert.InEpsilon(t, 100, float64(c.send(time.Minute, noisy))/60, 0.25, "%v refused at random", share)
	}
}

func TestDropInTheLimitIsNoNoiseThoughSlowSuccessesHideTheFlood(t *testing.T) {
	for drop := time.Minute; drop < time.Minute+20*sec; drop += 700 * ms {
		c := paced()
		c.send(drop, c.limit(100))
		refuses, refused := c.limit(10), 0
		c.send(10*sec, func() bool {
			for range 2 {
				c.Record(c.now, pace.Outcome{Started: c.now.Add(-10 * sec)})
			}
			return refuses()
		})
		sent := c.send(time.Minute, func() bool {
			tooMany := refuses()
			if tooMany {
				refused++
			}
			return tooMany
		})
		assert.Less(t, refused, sent/20, "a drop after %v", drop)
	}
}

func TestGapGrowsWhileEverythingIsRefused(t *testing.T) {
	for _, tt := range []struct{ lasts, hint, gap time.Duration }{
		{20 * sec, 0, 5 * sec},
		{20 * sec, 24 * time.Hour, 5 * sec},
		{time.Hour, 0, 10 * sec},
		{time.Hour, time.Minute, time.Minute},
	} {
		c := paced()
		c.hint = tt.hint
		c.send(tt.lasts, always)
		assert.InEpsilon(t, tt.gap, c.Until(c.now), 0.25, "%+v", tt)
		assert.InEpsilon(t, 1/tt.gap.Seconds(), c.rate(), 0.25, "%+v", tt)

		c.send(1, never)
		assert.Less(t, c.Until(c.now), 100*ms, "one success ends it")
	}
}

func TestSilenceEndsARunOfRefusals(t *testing.T) {
	c := paced()
	c.send(time.Minute, always)
	for range 3 {
		assert.Equal(t, 10*sec, c.Until(c.now))
		c.pass(10 * sec)
		c.Take(c.now, true)
	}
	assert.Less(t, c.Until(c.now), 100*ms)
}

func TestItTurnsOffWhenItIsNotNeeded(t *testing.T) {
	c := paced()
	c.Idle(c.now.Add(59 * sec))
	assert.True(t, c.On())
	c.Idle(c.now.Add(60 * sec))
	assert.False(t, c.On(), "nobody has waited for a minute")
	assert.Zero(t, c.rate())
	assert.Zero(t, c.Until(c.now))

	c = paced()
	for range 30 * 20 { // calls that come in pairs wait at any rate, if only for a moment
		c.pass(50 * ms)
		c.Idle(c.now)
		c.Take(c.now, true)
	}
	assert.False(t, c.On(), "the rate has outgrown any limit")
}

func TestGapIsSaneWhateverTheClocksSay(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	jumps := []time.Duration{0, 0, 1, ms, ms, 50 * ms, sec, time.Minute, -sec, math.MaxInt64, math.MinInt64}
	c := paced()
	for range 50_000 {
		c.pass(jumps[random.IntN(len(jumps))])
		switch random.IntN(3) {
		case 0:
			c.Take(c.now, random.IntN(2) == 0)
		case 1:
			c.Skip(c.now)
		default:
			c.record(random.IntN(2) == 0)
		}
		if until, rate := c.Until(c.now), c.rate(); until > time.Minute+ms || c.On() && !(rate > 0 && rate <= 1e6) {
			require.Failf(t, "out of range", "next slot in %v, at a rate of %v", until, rate)
		}
	}
}
