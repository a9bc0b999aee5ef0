package main

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/plot"

	"github.com/retry/retry/bench/sim"
)

var drawPacing = flag.String("pacing", "", "run the rate limit study for all libraries, and draw it into this `file`")

const (
	pacingWorkers = 200
	pacingEnd     = 10 * time.Minute
	pacingQuick   = 200 * time.Millisecond
	pacingSlow    = 5 * time.Second
)

// pacingLimit is a way to enforce a quota.
type pacingLimit struct {
	name string
	kind func(sim.Quota, time.Duration) sim.Limiter
	span time.Duration
}

var (
	pacingBucket  = pacingLimit{"Token bucket", sim.TokenBucket, time.Second}
	pacingWindows = pacingLimit{"Windows of 1 s", sim.FixedWindows, time.Second}
)

// backlog has at least twice the workers that it takes to use the quota.
func (l pacingLimit) backlog(rate float64, latency time.Duration) sim.Backlog {
	return sim.Backlog{
		Workers: max(pacingWorkers, int(2*rate*latency.Seconds())),
		End:     pacingEnd, Limiter: l.kind(sim.SteadyQuota(rate), l.span), Latency: latency,
	}
}

func runBacklog(t *testing.T, b sim.Backlog, build func() sim.Retrier) (u sim.Usage) {
	synctest.Test(t, func(t *testing.T) { u = b.Run(t.Context(), *studySeed, build) })
	return u
}

func assertPaced(t *testing.T, u sim.Usage, rate float64, from, to time.Duration) {
	t.Helper()
	assert.GreaterOrEqual(t, u.Accepted.Rate(from, to)/rate, 0.95, "share of the quota used")
	assert.LessOrEqual(t, u.RefusedBetween(from, to), 0.065, "share refused")
}

func TestPacerUsesASteadyQuota(t *testing.T) {
	rates := []float64{10, 30}
	if *drawPacing != "" {
		rates = append(rates, 15, 20, 40, 50, 70, 100)
	}
	for _, limit := range []pacingLimit{pacingBucket, pacingWindows} {
		for _, rate := range rates {
			for _, latency := range []time.Duration{pacingQuick, pacingSlow} {
				for _, retryAfter := range []bool{false, true} {
					t.Run(fmt.Sprintf("%s,%v a second,%v,Retry-After=%v", limit.name, rate, latency, retryAfter), func(t *testing.T) {
						b := limit.backlog(rate, latency)
						b.RetryAfter = retryAfter
						u := runBacklog(t, b, paced)
						t.Log(pacingCell(u, rate))
						assertPaced(t, u, rate, 0, b.End)
						assert.Zero(t, u.Lost, "calls lost")
					})
				}
			}
		}
	}
}

func changingBacklog(limit pacingLimit, before, after float64) sim.Backlog {
	quota := sim.ChangingQuota(before, after, time.Minute)
	return sim.Backlog{Workers: pacingWorkers, End: 3 * time.Minute, Limiter: limit.kind(quota, limit.span), Latency: pacingQuick}
}

func TestPacerFollowsATenfoldChangeWithinAMinute(t *testing.T) {
	for _, limit := range []pacingLimit{pacingBucket, pacingWindows} {
		for before, after := range map[float64]float64{10: 100, 100: 10} {
			t.Run(fmt.Sprintf("%s,%v to %v", limit.name, before, after), func(t *testing.T) {
				u := runBacklog(t, changingBacklog(limit, before, after), paced)
				assertPaced(t, u, after, 2*time.Minute, 3*time.Minute)
				assert.LessOrEqual(t, u.Lost, 3, "calls lost") // just after a drop, an unlucky call can be refused five times
			})
		}
	}
}

// Here all the workers start together, and refusals come back long before successes.
func TestPacerCostsNoThroughputWhereRefusalsAreRandom(t *testing.T) {
	for _, share := range []float64{0.01, 0.1} {
		for _, latency := range []time.Duration{pacingQuick, pacingSlow} {
			accepted := func(build func() sim.Retrier) float64 {
				b := sim.Backlog{Workers: pacingWorkers, End: 100 * latency, Limiter: sim.RandomRefusals(*studySeed, share), Latency: latency}
				return runBacklog(t, b, build).Accepted.Rate(0, b.End)
			}
			assert.InEpsilon(t, accepted(unpaced), accepted(paced), 0.03, "%v refused, calls of %v", share, latency)
		}
	}
}

func pacingCell(u sim.Usage, rate float64) string {
	return fmt.Sprintf("%.0f; %.1f; %s", 100*u.Accepted.Rate(0, pacingEnd)/rate, 100*u.RefusedBetween(0, pacingEnd), thousands(u.Lost))
}

// TestPacingStudy is the study in bench/README.md.
func TestPacingStudy(t *testing.T) {
	if *drawPacing == "" {
		t.Skip("takes minutes, and only reports: run it with -pacing")
	}
	figures := table{{"% of quota used; % refused; calls lost"}}
	for _, column := range pacingColumns {
		figures[0] = append(figures[0], column.name)
	}
	for _, r := range []struct {
		limit              pacingLimit
		rate               float64
		latency            time.Duration
		workers, processes int
	}{
		{pacingBucket, 50, pacingQuick, pacingWorkers, 1},
		{pacingWindows, 50, pacingQuick, pacingWorkers, 1},
		{pacingBucket, 10, pacingSlow, pacingWorkers, 1},
		{pacingBucket, 50, pacingQuick, pacingWorkers, 20},
		{pacingBucket, 2, pacingQuick, pacingWorkers, 1},
		{pacingBucket, 500, 20 * time.Millisecond, 40, 1},
		{pacingLimit{"Token bucket with no burst", sim.TokenBucket, 0}, 50, pacingQuick, pacingWorkers, 1},
		{pacingLimit{"Windows of 10 s", sim.FixedWindows, 10 * time.Second}, 10, pacingQuick, pacingWorkers, 1},
		{pacingLimit{"Windows of 1 min", sim.FixedWindows, time.Minute}, 10, pacingQuick, pacingWorkers, 1},
		{pacingLimit{"Windows of 1 min", sim.FixedWindows, time.Minute}, 50, pacingQuick, pacingWorkers, 1},
	} {
		row := []string{fmt.Sprintf("%s, %v a second, calls of %v, %d workers, processes: %d", r.limit.name, r.rate, r.latency, r.workers, r.processes)}
		for _, column := range pacingColumns {
			b := r.limit.backlog(r.rate, r.latency)
			b.Workers, b.Processes = r.workers, r.processes
			row = append(row, pacingCell(runBacklog(t, b, column.build), r.rate))
		}
		figures = append(figures, row)
	}
	fmt.Println(figures)

	panels := [][]*plot.Plot{{
		pacingPanel("Plain retries", runBacklog(t, changingBacklog(pacingBucket, 20, 60), unpaced)),
		pacingPanel("With a Pacer", runBacklog(t, changingBacklog(pacingBucket, 20, 60), paced)),
	}}
	require.NoError(t, picture{height: 320, panels: panels}.save(*drawPacing))
}

// pacingPanel stacks the refused requests on the accepted ones.
func pacingPanel(title string, u sim.Usage) *plot.Plot {
	const seconds = 120
	all := slices.Clone(u.Accepted)
	for second := range min(len(all), len(u.Refused)) {
		all[second] += u.Refused[second]
	}
	refused, accepted := area(orange, all, seconds), area(blue, u.Accepted, seconds)
	p := newPanel(title, "time (s); the limit triples at 60", "requests a second")
	p.Add(refused, accepted)
	p.Legend.Add("refused", refused)
	p.Legend.Add("accepted", accepted)
	p.Legend.Top = true
	setAxis(&p.X, 0, seconds, 0, 30, 60, 90, 120)
	setAxis(&p.Y, 0, 200, 0, 20, 60, 100, 150, 200)
	return p
}
