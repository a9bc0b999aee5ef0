package main

import (
	"flag"
	"fmt"
	"iter"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/bench/sim"
)

var (
	wholeGrid  = flag.Bool("grid", false, "run every workload of the Throttle's grid, and not a sample")
	updateGrid = flag.Bool("update", false, "run the whole grid, and store the results as its baseline")
)

const gridBaseline = "testdata/grid.tsv"

// TestGrid guards the Throttle's rules: one that saves calls on a flaky server tends to lose
// them on a full one. After a change that is meant, run it with -update and read the diff.
func TestGrid(t *testing.T) {
	stored, err := os.ReadFile(gridBaseline)
	require.NoError(t, err)
	baseline, results := string(stored), "workload\t% lost\tattempts per call\tcalls completed\n"
	for i, w := range slices.Collect(grid(*studySeed)) {
		if !*wholeGrid && !*updateGrid && i%17 != 0 {
			continue
		}
		// Workers that give up sooner make more calls, so judge them by what they complete too.
		d := w.run(t, waitingThrottle)
		lost, load := 100*d.LostBetween(w.from, forever), d.LoadBetween(w.from, forever)
		completed := d.Calls.Sum(w.from, forever) - d.Lost.Sum(w.from, forever)
		if results += fmt.Sprintf("%s\t%.2f\t%.3f\t%d\n", w.name, lost, load, completed); *updateGrid {
			continue
		}

		var wasLost, wasLoad, wasCompleted float64
		_, row, _ := strings.Cut(baseline, "\n"+w.name+"\t")
		_, err := fmt.Sscan(row, &wasLost, &wasLoad, &wasCompleted)
		require.NoError(t, err, "%s has no baseline", w.name)
		// Goroutines that wake at one instant run in any order, which moves the losses by up to a point.
		assert.InDelta(t, wasLost, lost, 2.5, "%s: percent lost", w.name)
		assert.InEpsilon(t, wasLoad, load, 0.05, "%s: attempts per call", w.name)
		assert.InDelta(t, wasCompleted, completed, 0.05*wasCompleted+50, "%s: calls completed", w.name)
	}
	if *updateGrid {
		require.NoError(t, os.WriteFile(gridBaseline, []byte(results), 0o644))
	}
}

// grid yields every combination of trouble, traffic, latency, deadline and processes.
func grid(seed uint64) iter.Seq[workload] {
	const end = 90 * time.Second
	troubles := []struct {
		name   string
		server func(latency time.Duration) sim.Server
	}{
		{"outage", func(l time.Duration) sim.Server { return sim.Down(forever, l) }},
		{"blip", func(l time.Duration) sim.Server { return sim.Down(sim.Blip, l) }},
		{"20 % fail", func(l time.Duration) sim.Server { return sim.Flaky(seed, 0.2, l) }},
		{"40 % fail", func(l time.Duration) sim.Server { return sim.Flaky(seed, 0.4, l) }},
		{"sheds above 90/s", func(l time.Duration) sim.Server { return sim.Shedding(90, l) }},
		{"sheds above 50/s", func(l time.Duration) sim.Server { return sim.Shedding(50, l) }},
		{"collapses above 95/s", func(l time.Duration) sim.Server { return sim.Collapsing(seed, 95, l) }},
		{"collapses above 70/s", func(l time.Duration) sim.Server { return sim.Collapsing(seed, 70, l) }},
		{"blip, collapses above 120/s", func(l time.Duration) sim.Server { return sim.Collapsing(seed, 120, l).DownFor(sim.Blip) }},
		{"collapses above 90/s, 80 % not found", func(l time.Duration) sim.Server { return sim.Collapsing(seed, 90, l).Missing(seed, 0.8) }},
		{"a pool for 80/s", func(l time.Duration) sim.Server { return sim.Pooled(int(math.Ceil(80*l.Seconds())), l) }},
		{"queues at 97/s", func(l time.Duration) sim.Server { return sim.Stalling(97, 0, time.Second).Plus(l) }},
		{"stalls", func(l time.Duration) sim.Server { return sim.Stalling(150, stall, time.Second).Plus(l) }},
	}
	return func(yield func(workload) bool) {
		for _, trouble := range troubles {
			for _, latency := range []time.Duration{quick, slow} {
				for _, traffic := range []struct {
					name  string
					storm sim.Storm
				}{
					{"steady", sim.Storm{Rate: 100, End: end}},
					{"fan-out", sim.Storm{Jobs: 2000}},
					{"workers", sim.Storm{Workers: 50, Pause: 500*time.Millisecond - latency, End: end}},
				} {
					for _, deadline := range []time.Duration{0, time.Second} {
						for _, processes := range []int{1, 20, 100} {
							w := workload{storm: traffic.storm, processes: processes, from: sim.TroubleBegins}
							w.name = fmt.Sprintf("%s, %s, calls of %v, deadline %v, %d processes", trouble.name, traffic.name, latency, deadline, processes)
							w.storm.Server, w.storm.Deadline = trouble.server(latency).Uneven(seed), deadline
							if deadline > 0 {
								w.client = requestPath
							}
							if !yield(w) {
								return
							}
						}
					}
				}
			}
		}
	}
}
