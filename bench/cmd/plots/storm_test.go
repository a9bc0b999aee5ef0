package main

import (
	"context"
	"flag"
	"fmt"
	"image/color"
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"

	"github.com/retry/retry/bench/sim"
)

var drawStorms = flag.String("storms", "", "run the storm study for all libraries, and draw it into this `file`")

const (
	latency = 10 * time.Millisecond
	stall   = 10 * time.Second
)

// storms is what each trouble did to one retrier.
type storms struct {
	outage, quietBlip, busyBlip, fifth, half, stalled sim.Damage
	alone                                             int // attempts of one call after the outage, with the server still down
}

func runStorm(t *testing.T, build func() sim.Retrier, rate int, end time.Duration, server sim.Server) (d sim.Damage) {
	synctest.Test(t, func(t *testing.T) { d = sim.Storm{Rate: rate, End: end, Server: server}.Run(t.Context(), build()) })
	return d
}

func runStorms(t *testing.T, build func() sim.Retrier) (s storms) {
	synctest.Test(t, func(t *testing.T) {
		call := build()
		s.outage = sim.Storm{Rate: 100, End: 2 * time.Minute, Server: sim.Down(time.Hour, latency)}.Run(t.Context(), call)
		require.Error(t, call(t.Context(), func(context.Context) error { s.alone++; return sim.ErrDown }))
	})
	s.quietBlip = runStorm(t, build, 10, 30*time.Second, sim.Down(sim.Blip, latency))
	s.busyBlip = runStorm(t, build, 1000, 30*time.Second, sim.Down(sim.Blip, latency))
	s.fifth = runStorm(t, build, 100, 3*time.Minute, sim.Flaky(sim.Seed, 0.2, latency))
	s.half = runStorm(t, build, 100, 3*time.Minute, sim.Flaky(sim.Seed, 0.5, latency))
	s.stalled = runStorm(t, build, 100, 3*time.Minute, sim.Stalling(150, stall, time.Second))
	return s
}

func lastMinute(measure func(from, to time.Duration) float64, d sim.Damage) float64 {
	return measure(d.End-time.Minute, d.End)
}

func lost(d sim.Damage) int { return int(math.Round(d.Lost.Rate(0, d.End) * d.End.Seconds())) }

// peak returns the load in the busiest second.
func peak(d sim.Damage) float64 { return float64(slices.Max(d.Load)) / float64(d.Rate) }

func times(load float64) string { return fmt.Sprintf("%.2f×", load) }

func lostAndLoad(d sim.Damage) string {
	return fmt.Sprintf("%.2f %%; %s", 100*d.LostBetween(0, d.End), times(d.LoadBetween(0, d.End)))
}

// recovery says how long after the stall the last call was made that was lost.
func recovery(d sim.Damage) string {
	if lastMinute(d.LostBetween, d) > 0 {
		return "never"
	}
	return fmt.Sprintf("after %.0f s", max(0, time.Duration(len(d.Lost))*time.Second-sim.TroubleBegins-stall).Seconds())
}

// TestStorms is the study in docs/overload.md.
func TestStorms(t *testing.T) {
	plain, ours := runStorms(t, retriers[unthrottled].build), runStorms(t, retriers[waitingThrottle].build)

	assert.LessOrEqual(t, lastMinute(ours.outage.LoadBetween, ours.outage), 1.05)
	assert.Zero(t, lost(ours.quietBlip))
	assert.Zero(t, lost(ours.busyBlip))
	assert.Less(t, peak(ours.busyBlip), 2.5)
	assert.LessOrEqual(t, ours.fifth.LostBetween(0, ours.fifth.End), 0.002)
	assert.LessOrEqual(t, ours.fifth.LoadBetween(0, ours.fifth.End), 1.3)
	assert.Zero(t, lastMinute(ours.stalled.LostBetween, ours.stalled))
	assert.Equal(t, 1.0, lastMinute(plain.stalled.LostBetween, plain.stalled), "plain retries keep the server down")
	assert.Equal(t, 5, ours.alone)

	if *drawStorms != "" {
		reportStorms(t)
	}
}

func reportStorms(t *testing.T) {
	figures := table{
		{"Trouble"}, {"A long outage: load"}, {"A 5 s blip at 10 calls a second: calls lost of 50"},
		{"At 1,000 a second: calls lost of 5,000; peak load"}, {"A fifth of attempts fail: calls lost; load"},
		{"Half of them fail: calls lost; load"}, {"A queue stalls for 10 s: losses stop; calls lost"}, {"One call alone after an outage: attempts"},
	}
	var all []storms
	for _, r := range retriers {
		s := runStorms(t, r.build)
		all = append(all, s)
		for i, cell := range []string{
			r.name, times(lastMinute(s.outage.LoadBetween, s.outage)), thousands(lost(s.quietBlip)),
			thousands(lost(s.busyBlip)) + "; " + times(peak(s.busyBlip)), lostAndLoad(s.fifth), lostAndLoad(s.half),
			recovery(s.stalled) + "; " + thousands(lost(s.stalled)), fmt.Sprint(s.alone),
		} {
			figures[i] = append(figures[i], cell)
		}
	}
	fmt.Println(figures)

	for _, burst := range []int{10, 250} {
		d := runStorm(t, func() sim.Retrier { return throttle(burst, 30*time.Second) }, 1000, time.Minute, sim.Down(sim.Blip, 250*time.Millisecond))
		fmt.Printf("The busy blip with calls of 250 ms and a burst of %d: %d lost, peak %s\n", burst, lost(d), times(peak(d)))
	}

	blip := func(s storms) sim.Damage { return s.busyBlip }
	stalled := func(s storms) sim.Damage { return s.stalled }
	require.NoError(t, picture{height: 560, panels: [][]*plot.Plot{
		{loadPanel("A 5 s blip", all, blip, sim.Blip), loadPanel("A queue that stalls for 10 s", all, stalled, stall)},
		{lostPanel(all, blip, sim.Blip), lostPanel(all, stalled, stall)},
	}}.save(*drawStorms))
}

func loadPanel(title string, all []storms, pick func(storms) sim.Damage, trouble time.Duration) *plot.Plot {
	p := newPanel(title, "", "load (attempts per call)")
	addCurves(p, all, pick, trouble, 6, sim.Damage.LoadBetween)
	setAxis(&p.Y, 0, 6, 0, 1, 2, 3, 4, 5)
	return p
}

func lostPanel(all []storms, pick func(storms) sim.Damage, trouble time.Duration) *plot.Plot {
	p := newPanel("", "time (s); shaded: the trouble", "% of calls lost")
	curves := addCurves(p, all, pick, trouble, 105, func(d sim.Damage, from, to time.Duration) float64 { return 100 * d.LostBetween(from, to) })
	setAxis(&p.Y, -3, 105, 0, 50, 100)
	if trouble == stall { // the panel with room for it
		for i, curve := range curves {
			p.Legend.Add(retriers[i].name, curve)
		}
		p.Legend.YOffs, p.Legend.Padding = 70, 4
	}
	return p
}

func addCurves(p *plot.Plot, all []storms, pick func(storms) sim.Damage, trouble time.Duration, top float64,
	measure func(d sim.Damage, from, to time.Duration) float64,
) (curves []*plotter.Line) {
	p.Add(box(pale, sim.TroubleBegins.Seconds(), (sim.TroubleBegins + trouble).Seconds(), 0, top))
	end := pick(all[0]).End
	for i, c := range []color.Color{unthrottled: orange, throttled: grey, waitingThrottle: blue} {
		curve := line(c)
		curve.StepStyle, curve.Width = plotter.PostStep, []vg.Length{5, 3.5, 2}[i] // or the last would hide the others where they agree
		for at := time.Duration(0); at < end; at += time.Second {
			curve.XYs = append(curve.XYs, plotter.XY{X: at.Seconds(), Y: measure(pick(all[i]), at, at+time.Second)})
		}
		p.Add(curve)
		curves = append(curves, curve)
	}
	third := int(end.Seconds()) / 3
	setAxis(&p.X, 0, end.Seconds(), 0, third, 2*third, 3*third)
	return curves
}
