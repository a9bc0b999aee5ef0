package main

import (
	"fmt"
	"time"

	"gonum.org/v1/plot"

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

		pic.panels = append(pic.panels, []*plot.Plot{herdPanel(h, large)})
	}
	pic.panels[len(pic.panels)-1][0].X.Label.Text = "seconds since " + thousands(largeHerd) + " jobs failed together"
	return figures, pic
}

func herdPanel(h sim.Herd, s sim.Stampede) *plot.Plot {
	const seconds, top = 300, 800
	bars := area(grey, s.Retries, seconds)
	if h.Policy.Jitter == nil {
		bars = area(blue, s.Retries, seconds)
	}
	title := fmt.Sprintf("%s: %s retries in the busiest second", h.Name, thousands(s.Peak()))
	if s.Peak() > top {
		title += " (off the scale)"
	}
	p := newPanel(title, "", "retries/s")
	p.Add(bars)
	setAxis(&p.X, 0, seconds, 0, 60, 120, 180, 240, 300)
	setAxis(&p.Y, 0, top, 0, top/2, top)
	return p
}
