package pace

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// sender drives a controller with first attempts that take no time.
type sender struct {
	controller
	now        float64
	latest     int64
	retryAfter func(now float64) float64
}

// newSender returns one that has just turned on.
func newSender() *sender {
	s := &sender{retryAfter: func(float64) float64 { return 0 }}
	var st streak
	for s.latest = 1; !st.add(0, s.refusal()); {
		s.latest++
	}
	s.controller = turnOn(0, &st, s.refusal())
	return s
}

func (s *sender) refusal() refusal {
	return refusal{number: s.latest, latest: s.latest, started: s.now, retryAfter: s.retryAfter(s.now)}
}

// one sends an attempt in the next slot.
func (s *sender) one(accepts func(now float64) bool) (accepted, inVain bool) {
	s.now += max(0, s.until(s.now, s.latest))
	s.start(s.now, s.latest, false)
	if s.latest++; !accepts(s.now) {
		return false, s.refused(s.now, s.refusal())
	}
	s.passed(s.latest, true)
	return true, false
}

func (s *sender) send(seconds float64, accepts func(float64) bool) (accepted, refused float64) {
	for end := s.now + seconds; s.now < end; {
		if ok, _ := s.one(accepts); ok {
			accepted++
		} else {
			refused++
		}
	}
	return accepted, refused
}

func all(float64) bool  { return true }
func none(float64) bool { return false }

// bucket holds a second's worth of tokens.
func bucket(rate float64) func(float64) bool {
	var tokens, last float64
	return func(now float64) bool {
		if tokens, last = min(rate, tokens+rate*(now-last)), now; tokens < 1 {
			return false
		}
		tokens--
		return true
	}
}

// settled returns a sender that has just cut its rate, at a limit of 50 a second.
func settled() *sender {
	s, limit := newSender(), bucket(50)
	for s.send(60, limit); s.age(s.now) != 0; {
		s.one(limit)
	}
	return s
}

func TestOnlyOverAQuarterRefusedTurnsItOn(t *testing.T) {
	for oneIn, want := range map[int64]int64{1: 10, 2: 15, 3: 28, 4: 0, 10: 0} {
		var s streak
		var took int64
		for n := int64(1); n <= 1000 && took == 0; n++ {
			if s.add(float64(n), refusal{number: n * oneIn, started: float64(n)}) {
				took = n
			}
		}
		assert.Equal(t, want, took, "one in %d", oneIn)
	}
}

func TestRateFindsALimit(t *testing.T) {
	for _, rate := range []float64{5, 50, 1000} {
		s, limit := newSender(), bucket(rate)
		s.send(30, limit)
		accepted, refused := s.send(300, limit)
		assert.InEpsilon(t, 300*rate, accepted, 0.02, "%v a second", rate)
		assert.Less(t, refused, 0.05*accepted, "%v a second", rate)
	}
}

func TestRateLingersAndThenSoars(t *testing.T) {
	s := settled()
	assert.InEpsilon(t, 50, s.rate(s.now), 0.15)
	assert.InEpsilon(t, s.base, s.rate(s.now+5), 0.01)
	assert.Greater(t, s.rate(s.now+15), 100*s.base)
}

func TestPauseHoldsTheQueueAndCutsNothing(t *testing.T) {
	s := settled()
	base := s.base
	_, refused := s.send(60, none)
	assert.Less(t, refused, 50.0)
	assert.Equal(t, base, s.base)

	s.one(all)
	assert.InEpsilon(t, 1/base, s.gap(s.now), 0.01, "one acceptance ends it")
}

func TestHoldFollowsOnlyARetryAfterThatCountsDown(t *testing.T) {
	for name, tt := range map[string]struct {
		retryAfter func(now float64) float64
		hold       float64
	}{
		"a quota's end":  {func(now float64) float64 { return 3600 - now }, maxHold},
		"a fixed figure": {func(float64) float64 { return 3600 }, 2},
	} {
		s := settled()
		s.retryAfter = tt.retryAfter
		s.cut(s.now, s.refusal())
		s.send(32, none)
		assert.InDelta(t, tt.hold, s.hold, 0.1, name)
	}
}

func TestPauseIsInVainTwoMinutesPastItsPromise(t *testing.T) {
	for _, promise := range []float64{0, 3600} {
		s := settled()
		began := s.now
		s.retryAfter = func(now float64) float64 { return max(0, began+promise-now) }
		s.cut(s.now, s.refusal())
		for inVain := false; !inVain; {
			_, inVain = s.one(none)
		}
		assert.InDelta(t, promise+maxPause+maxHold, s.now-began, maxHold+2)
	}
}

func TestCheckCutsOnlyIfTwoOfThreeAreRefused(t *testing.T) {
	for refusals, cuts := range []bool{false, false, true} {
		s := settled()
		s.send(1, all)
		s.one(none)
		began := s.now
		for i := range checkSize {
			require.Equal(t, began, s.now, "a check does not wait")
			s.one(func(float64) bool { return i >= refusals })
		}
		assert.Equal(t, cuts, s.agesFrom == began, "%d refused", refusals)
	}
}

func TestRefusalIsBelievedOnlyOnceACheckHasProvedALimit(t *testing.T) {
	for proved, s := range map[bool]*sender{false: newSender(), true: settled()} {
		s.send(3, all)
		s.one(none)
		assert.Equal(t, proved, s.age(s.now) == 0)
	}
}

func TestStubbornRefusalTeachesNothing(t *testing.T) {
	s := settled()
	s.send(3, all)
	before := s.controller
	r := s.refusal()
	r.inARow = 2
	s.refused(s.now, r)
	assert.Equal(t, before.memory.rate(), s.memory.rate())
	assert.Equal(t, before.rate(s.now), s.rate(s.now))
	assert.Zero(t, s.check.last)
}

func TestRateFollowsATenfoldDropWithinSeconds(t *testing.T) {
	s := newSender()
	s.send(60, bucket(500))
	s.send(8, bucket(50))
	assert.Less(t, s.base, 75.0)
}

func TestSkipsPutTheQueueBackByTwoSecondsAtMost(t *testing.T) {
	s := settled()
	s.one(all)
	s.start(s.now, s.latest, true)
	assert.InEpsilon(t, 2/s.base, s.until(s.now, s.latest), 0.01)
	for range 1000 {
		s.start(s.now, s.latest, true)
	}
	assert.InEpsilon(t, maxDebt+1/s.base, s.until(s.now, s.latest), 0.01)
}

func TestAttemptsInFlightNeedNoSlotBelowTheFewestThatWereRefused(t *testing.T) {
	var c concurrency
	c.cut()
	c.refused(refusal{beside: 21})
	c.refused(refusal{beside: 20})
	c.cut()
	assert.Equal(t, 20, c.allowed)

	c.refused(refusal{beside: 10, inARow: 2})
	assert.Equal(t, 20, c.allowed, "its key may be to blame")
	c.refused(refusal{beside: 19})
	c.refused(refusal{beside: 17})
	assert.Equal(t, 15, c.allowed, "the margin grows")
}

func TestRateReachesAFastLimitWithinSeconds(t *testing.T) {
	s, limit := newSender(), bucket(100)
	s.send(8, limit)
	assert.InEpsilon(t, 100, s.rate(s.now), 0.2)
}

func TestSlowLimitIsUsedFromTheStart(t *testing.T) {
	for _, rate := range []float64{3, 5, 10, 15} {
		s, limit := newSender(), bucket(rate)
		accepted, _ := s.send(15, limit)
		assert.Greater(t, accepted, 0.9*15*rate, "%v a second", rate)
	}
}

func TestCutBeforeAnythingIsKnownCostsSeconds(t *testing.T) {
	s := newSender()
	s.cut(s.now, s.refusal())
	assert.Greater(t, s.rate(s.now+5), 40.0)
}

func TestAttemptsThatStartWhileItTurnsOnWereOnTheirWay(t *testing.T) {
	var q Queue
	for !q.On() {
		n := q.Number()
		r := refusal{number: n, latest: n}
		if n == floodSize {
			q.Number() // on another core, while the refusal is being counted
		}
		q.refused(0, r)
	}
	assert.EqualValues(t, floodSize+1, q.control.run.last)
}
