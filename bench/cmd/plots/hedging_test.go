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

	"github.com/retry/retry/bench/sim"
)

var (
	drawHedging = flag.String("draw", "", "run the hedging study at full length, and draw it into this `file`")
	hedgingSeed = flag.Uint64("seed", sim.Seed, "the seed of the hedging study")
)

// TestHedging is the study in docs/hedging.md. It is a test because only a test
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
		synctest.Test(t, func(t *testing.T) { calls = load.Run(t.Context(), *hedgingSeed, h.build(t)) })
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
		pic := picture{height: 400, panels: [][]*plot.Plot{{tailPanel(load, runs), extraPanel(load, runs)}}}
		require.NoError(t, pic.save(*drawHedging))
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

// tailPanel spreads the percentiles by their nines: x is the n in "1 call in n is slower".
func tailPanel(load sim.Hedging, runs []sim.HedgedCalls) *plot.Plot {
	p := newPanel("Latency while the server is healthy", "percentile", "ms (log scale)")
	for i, calls := range runs {
		latencies := calls.Between(0, load.SlowFrom).Latencies()
		curve := line(hedgers[i].color)
		for n := 10.0; n <= 2000; n *= 1.02 {
			slowest := int(float64(len(latencies)) / n)
			curve.XYs = append(curve.XYs, plotter.XY{X: n, Y: 1000 * latencies[len(latencies)-slowest].Seconds()})
		}
		p.Add(curve)
	}
	p.X.Scale, p.Y.Scale = plot.LogScale{}, plot.LogScale{}
	p.X.Tick.Marker = plot.ConstantTicks{{Value: 10, Label: "90"}, {Value: 100, Label: "99"}, {Value: 1000, Label: "99.9"}}
	setAxis(&p.Y, 8, 1200, 10, 100, 1000)
	return p
}

func extraPanel(load sim.Hedging, runs []sim.HedgedCalls) *plot.Plot {
	p := newPanel("Extra calls (shaded: ten times slower)", "time (s)", "% of calls")
	p.Add(box(pale, load.SlowFrom.Seconds(), load.SlowUntil.Seconds(), 0, 105))
	for i, calls := range runs {
		curve := line(hedgers[i].color)
		for second, share := range extraBySecond(calls) {
			curve.XYs = append(curve.XYs, plotter.XY{X: float64(second), Y: 100 * share})
		}
		p.Add(curve)
		p.Legend.Add(hedgers[i].name, curve)
	}
	p.Legend.Top, p.Legend.Left = true, true
	p.Legend.TextStyle.Font.Size, p.Legend.ThumbnailWidth, p.Legend.Padding = textSize-4, 12, 5
	setAxis(&p.X, 0, load.End.Seconds(), 0, 60, 120, 180, 240)
	setAxis(&p.Y, 0, 105, 0, 25, 50, 75, 100)
	return p
}
