package main

import (
	"flag"
	"fmt"
	"iter"
	"math"
	"testing"
	"time"

	"github.com/retry/retry/bench/sim"
)

var printGrid = flag.Bool("grid", false, "print what a Throttle with ThrottleWait does in every workload of the grid")

// TestGrid is for whoever changes the Throttle's rules: compare what it prints before
// and after. A rule that saves calls on a flaky server tends to lose them on a full one.
func TestGrid(t *testing.T) {
	if !*printGrid {
		t.Skip("it takes a minute: run it with -grid")
	}
	for w := range grid(*studySeed) {
		// Workers that give up sooner make more calls, so judge them by what they complete.
		d := w.run(t, waitingThrottle)
		fmt.Printf("%s\t%.2f %% lost\t%.3f× load\t%d completed\n", w.name, 100*d.LostBetween(w.from, forever), d.LoadBetween(w.from, forever),
			d.Calls.Sum(w.from, forever)-d.Lost.Sum(w.from, forever))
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
