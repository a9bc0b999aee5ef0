package main

import (
	"fmt"
	"image/color"
	"time"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"

	"github.com/retry/retry/bench/sim"
)

func outage(seed uint64) (table, picture) {
	const (
		back        = sim.OutageBegins + sim.LongOutage
		end         = back + sim.Aftermath
		bottom, top = 5, 2_000
	)
	figures := table{{"Caller", "Load in the outage's last minute", "Calls lost to the outage", "Calls lost to the blip"}}
	var panels []*plot.Plot
	for _, throttled := range []bool{false, true} {
		title, suffix := "Without a Throttle", ""
		if throttled {
			title, suffix = "With NewThrottle(10, 0.1)", ", with a Throttle"
		}
		p := newPanel(title, "time (min)", "attempts/s at the server (log)")
		down := box(pale, sim.OutageBegins.Minutes(), back.Minutes(), bottom, top)
		p.Add(down)
		p.Legend.Add("server down", down)

		for _, loops := range []struct {
			name   string
			depth  int
			colour color.Color
		}{{"one loop", 1, blue}, {"three nested loops", 3, orange}} {
			caller := sim.Caller{Depth: loops.depth, Throttled: throttled}
			long, blip := caller.Run(seed, sim.LongOutage), caller.Run(seed, sim.Blip)
			figures = append(figures, []string{
				loops.name + suffix, fmt.Sprintf("%.1f×", long.Amplification()), thousands(long.Failed), thousands(blip.Failed),
			})

			curve := line(loops.colour, rates(long.Load, end)...)
			if loops.depth == 1 {
				curve.Width = 5 // or the other curve would hide it where they agree
			}
			p.Add(curve)
			p.Legend.Add(loops.name, curve)
		}
		setAxis(&p.X, 0, end.Minutes(), 0, 2, 4, 6, 8, 10, 12)
		setAxis(&p.Y, bottom, top, 10, 50, 250, 1250)
		p.Y.Scale = plot.LogScale{}
		p.Legend.Top, p.Legend.Left, p.Legend.XOffs, p.Legend.YOffs, p.Legend.Padding = true, true, 40, -6, 3
		panels = append(panels, p)
	}
	return figures, picture{panels: [][]*plot.Plot{panels}, height: 360}
}

// rates averages the load over a few seconds at a time.
func rates(load sim.Load, end time.Duration) plotter.XYs {
	const step = 5 * time.Second
	var points plotter.XYs
	for at := time.Duration(0); at < end; at += step {
		points = append(points, plotter.XY{X: (at + step/2).Minutes(), Y: load.Rate(at, at+step)})
	}
	return points
}
