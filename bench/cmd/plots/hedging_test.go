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
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg/draw"

	"github.com/retry/retry/bench/sim"
)

var (
	drawHedging = flag.String("draw", "", "run the hedging study at full length, and draw it into this `file`")
	studySeed   = flag.Uint64("seed", sim.Seed, "the seed of the hedging and storm studies")
)

// TestHedging is the study in bench/README.md. It is a test because only a test
// can have testing/synctest's virtual time.
func TestHedging(t *testing.T) {
	load := sim.Hedging{SlowFrom: 20 * time.Second, SlowUntil: 24 * time.Second, End: 24 * time.Second}
	if *drawHedging != "" {
		load = sim.Hedging{SlowFrom: 2 * time.Minute, SlowUntil: 3 * time.Minute, End: 4 * time.Minute}
	}

	figures := table{{"", "Healthy: p99.9", "Extra calls", "Ten times slower: p99.9", "Extra calls", "Extra calls in the worst second"}}
	var runs []sim.HedgedCalls
	for _, h := range hedgers {
		var calls sim.HedgedCalls
		synctest.Test(t, func(t *testing.T) { calls = load.Run(t.Context(), *studySeed, h.build(t)) })
		for _, c := range calls {
			require.NoError(t, c.Err, h.name)
		}
		runs = append(runs, calls)

		healthy, slow := calls.Between(0, load.SlowFrom), calls.Between(load.SlowFrom, load.SlowUntil)
		figures = append(figures, []string{
			h.name, millis(healthy.P999()), percent(healthy.Extra()), millis(slow.P999()), percent(slow.Extra()),
			percent(slices.Max(extraBySecond(calls))),
		})
	}

	plain, ours := runs[0].Between(0, load.SlowFrom), runs[len(runs)-1]
	assert.LessOrEqual(t, ours.Between(0, load.SlowFrom).P999(), plain.P999()/20)
	assert.LessOrEqual(t, ours.Between(0, load.SlowFrom).Extra(), 0.02)
	assert.LessOrEqual(t, slices.Max(extraBySecond(ours)), 0.02+20.0/sim.HedgingRate)

	if *drawHedging != "" {
		fmt.Print(figures)
		require.NoError(t, hedgingPicture(t, load, runs).save(*drawHedging))
	}
}

func millis(d time.Duration) string {
	return thousands(int(d.Round(time.Millisecond).Milliseconds())) + " ms"
}

func percent(share float64) string { return fmt.Sprintf("%.1f %%", 100*share) }

func extraBySecond(calls sim.HedgedCalls) []float64 {
	var shares []float64
	for second := range slices.Chunk(calls, sim.HedgingRate) {
		shares = append(shares, second.Extra())
	}
	return shares
}

// hedgingPicture has a bar for each library, as curves of such like results would hide each other.
func hedgingPicture(t *testing.T, load sim.Hedging, runs []sim.HedgedCalls) picture {
	tail := func(calls sim.HedgedCalls) (float64, string) { return calls.P999().Seconds(), millis(calls.P999()) }
	extra := func(calls sim.HedgedCalls) (float64, string) { return calls.Extra(), percent(calls.Extra()) }
	var panels []*plot.Plot
	for _, panel := range []struct {
		title       string
		from, until time.Duration
		measure     func(sim.HedgedCalls) (value float64, label string)
	}{
		{"Healthy server:\np99.9 latency", 0, load.SlowFrom, tail},
		{"Ten times slower:\np99.9 latency", load.SlowFrom, load.SlowUntil, tail},
		{"Ten times slower:\nextra calls", load.SlowFrom, load.SlowUntil, extra},
	} {
		p := newPanel("", panel.title, "") // a title would be centred on the names too
		var ends plotter.XYLabels
		var names plot.ConstantTicks
		for i, calls := range runs {
			value, label := panel.measure(calls.Between(panel.from, panel.until))
			y := float64(-i)
			p.Add(box(hedgers[i].color, 0, value, y-0.3, y+0.3))
			ends.XYs, ends.Labels = append(ends.XYs, plotter.XY{X: value, Y: y}), append(ends.Labels, " "+label)
			if len(panels) == 0 {
				names = append(names, plot.Tick{Value: y, Label: hedgers[i].name})
			}
		}
		labels, err := plotter.NewLabels(ends)
		require.NoError(t, err)
		for i := range labels.TextStyle {
			labels.TextStyle[i].Font, labels.TextStyle[i].YAlign = p.Y.Tick.Label.Font, draw.YCenter
		}
		p.Add(labels)
		p.HideX()
		p.Y.Tick.Marker, p.Y.Tick.Length, p.Y.Padding = names, 0, 0
		p.Y.Min, p.Y.Max = 0.5-float64(len(runs)), 0.5
		panels = append(panels, p)
	}
	return picture{height: 280, panels: [][]*plot.Plot{panels}}
}
