package main

import (
	"fmt"
	"image/color"
	"slices"
	"time"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/retry/retry"
	"github.com/retry/retry/bench/sim"
)

func unattended(seed uint64) (table, picture) {
	const calls, drawn = 10_000, 100
	policy := retry.Unattended()
	figures := table{{"Server", "Attempts", "Gives up after", "Median", "Ended by the budget", "Warned first"}}
	pic := picture{height: 560}
	for _, server := range []struct {
		state   string
		failure error
	}{{"down", sim.ErrDown}, {"overloaded", sim.ErrOverloaded}} {
		timelines := sim.Timelines(seed, policy, server.failure, calls)
		figures = append(figures, append([]string{server.state}, summarise(timelines)...))
		title := "Unattended(), while the server is " + server.state
		panel := timelinePanel(title, policy, sim.Windows(policy, server.failure), timelines[:drawn])
		pic.panels = append(pic.panels, []*plot.Plot{panel})
	}
	return figures, pic
}

func summarise(timelines []sim.Timeline) []string {
	var attempts []int
	var lasted []time.Duration
	var byBudget, warned int
	for _, t := range timelines {
		attempts = append(attempts, t.GaveUp.Attempts)
		lasted = append(lasted, t.GaveUp.Elapsed.Truncate(time.Second))
		if t.GaveUp.Reason == retry.ReasonBudget {
			byBudget++
		}
		if len(t.Warnings) > 0 {
			warned++
		}
	}
	slices.Sort(lasted)
	return []string{span(attempts), span(lasted), lasted[len(lasted)/2].String(), thousands(byBudget), thousands(warned)}
}

func span[T int | time.Duration](values []T) string {
	least, most := slices.Min(values), slices.Max(values)
	if least == most {
		return fmt.Sprint(least)
	}
	return fmt.Sprintf("%v to %v", least, most)
}

func timelinePanel(title string, policy retry.Policy, windows []sim.Window, timelines []sim.Timeline) *plot.Plot {
	const half = 0.35 // of a row's height
	p := newPanel(title, "time since the first attempt (min)", "attempt")
	bottom, top := 0.5, float64(len(windows))+0.5

	nominal := &plotter.Scatter{GlyphStyle: draw.GlyphStyle{Color: color.Black, Radius: 4, Shape: draw.BoxGlyph{}}}
	var bounds *plotter.Polygon
	var rows []int
	for i, w := range windows {
		y := float64(i + 1)
		bounds = box(color.NRGBA{0xc6, 0xe0, 0xf2, 0xff}, w.Earliest.Minutes(), min(w.Latest, policy.Budget).Minutes(), y-half, y+half)
		p.Add(bounds)
		if w.Nominal < policy.Budget {
			nominal.XYs = append(nominal.XYs, plotter.XY{X: w.Nominal.Minutes(), Y: y})
		}
		rows = append(rows, i+1)
	}

	attempts := &plotter.Scatter{GlyphStyle: draw.GlyphStyle{Color: blue, Radius: 1.5, Shape: draw.CircleGlyph{}}}
	for i, t := range timelines {
		lane := half * (1.8*float64(i)/float64(len(timelines)) - 0.9)
		for n, at := range t.Attempts {
			attempts.XYs = append(attempts.XYs, plotter.XY{X: at.Minutes(), Y: float64(n+1) + lane})
		}
	}

	upright := func(c color.Color, at time.Duration) *plotter.Line {
		return line(c, plotter.XY{X: at.Minutes(), Y: bottom}, plotter.XY{X: at.Minutes(), Y: top})
	}
	warning, budget := upright(orange, policy.WarnAfter), upright(color.Black, policy.Budget)
	warning.Dashes = []vg.Length{6, 4}

	p.Add(attempts, nominal, warning, budget)
	p.Legend.Add("jitter's bounds", bounds)
	p.Legend.Add(fmt.Sprintf("%d calls", len(timelines)), attempts)
	p.Legend.Add("nominal time", nominal)
	p.Legend.Add("warning", warning)
	p.Legend.Add("budget", budget)
	p.Legend.Top, p.Legend.Padding = true, 4
	setAxis(&p.X, 0, 1.25*policy.Budget.Minutes(), 0, 5, 10, 15, 20) // with room for the legend
	setAxis(&p.Y, bottom, top, rows...)
	return p
}
