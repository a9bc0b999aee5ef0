package main

import (
	"fmt"
	"time"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"

	"github.com/retry/retry/bench/sim"
)

const smallHerd, largeHerd = 40, 10_000

func herd(seed uint64) (table, picture) {
	figures := table{{"Jitter", "Busiest second, 40 jobs", "Busiest second, 10,000 jobs", "Shortest wait", "Median job gives up after"}}
	pic := picture{height: 760}
	for _, h := range sim.Herds() {
		small, large := h.Run(seed, smallHerd), h.Run(seed, largeHerd)
		figures = append(figures, []string{
			h.Name, thousands(small.Peak()), thousands(large.Peak()),
			fmt.Sprintf("%.1f s", large.ShortestWait.Seconds()), large.Lasted.Round(time.Second).String(),
		})

		left, right := herdPanel(h, smallHerd, small), herdPanel(h, largeHerd, large)
		setAxis(&left.Y, 0, smallHerd, 0, smallHerd/2, smallHerd)
		setAxis(&right.Y, floor, largeHerd, 1, 100, largeHerd)
		right.Y.Scale = plot.LogScale{}
		right.Title.Text += " (log scale)"
		pic.panels = append(pic.panels, []*plot.Plot{left, right})
	}
	for _, p := range pic.panels[len(pic.panels)-1] {
		p.X.Label.Text = "time since the jobs failed (s)"
	}
	return figures, pic
}

// floor stands for zero on a log scale.
const floor = 0.5

func herdPanel(h sim.Herd, jobs int, s sim.Stampede) *plot.Plot {
	const seconds = 300
	bars := line(grey)
	if h.Policy.Jitter == nil {
		bars = line(blue)
	}
	bars.StepStyle, bars.FillColor, bars.Width = plotter.PostStep, bars.Color, 0.5
	for second, n := range s.Retries[:seconds+1] {
		y := float64(n)
		if jobs == largeHerd {
			y = max(y, floor)
		}
		bars.XYs = append(bars.XYs, plotter.XY{X: float64(second), Y: y})
	}

	p := newPanel(fmt.Sprintf("%s, %s jobs", h.Name, thousands(jobs)), "", "retries/s")
	p.Add(bars)
	setAxis(&p.X, 0, seconds, 0, 60, 120, 180, 240, 300)
	return p
}
