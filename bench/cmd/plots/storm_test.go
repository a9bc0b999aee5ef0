package main

import (
	"cmp"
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

var drawStorms = flag.String("storms", "", "run the storm study for all libraries, and draw it into this `file`")

const (
	quick, slow = 10 * time.Millisecond, 250 * time.Millisecond
	stall       = 10 * time.Second
	forever     = time.Hour
)

// workload is a row of the storm study.
type workload struct {
	name      string
	storm     sim.Storm // its Server has state, so a workload runs once
	client    client    // background if zero
	processes int
	from, to  time.Duration // the calls that count; all by default
	peak      bool          // the load that counts is that of the busiest second

	// What a Throttle with ThrottleWait must stay within.
	mostLost float64 // in percent
	mostLoad float64
}

func (w workload) run(t *testing.T, column int) (d sim.Damage) {
	c := w.client
	if c.attempts == 0 {
		c = background
	}
	c.random = sim.Random(*studySeed, 1)
	synctest.Test(t, func(t *testing.T) {
		d = w.storm.Run(t.Context(), sim.Processes(*studySeed, max(1, w.processes), func() sim.Retrier { return retriers[column].build(c) }))
	})
	return d
}

// measure returns the percentage of calls lost, and the attempts for each call.
func (w workload) measure(t *testing.T, column int) (lost, load float64) {
	d, to := w.run(t, column), cmp.Or(w.to, forever)
	if load = d.LoadBetween(w.from, to); w.peak {
		load = float64(slices.Max(d.Load)) / float64(d.Rate)
	}
	return 100 * d.LostBetween(w.from, to), load
}

func steady(rate int, end time.Duration, server sim.Server) sim.Storm {
	return sim.Storm{Rate: rate, End: end, Server: server}
}

func hurried(rate int, end time.Duration, server sim.Server) sim.Storm {
	return sim.Storm{Rate: rate, End: end, Server: server, Deadline: time.Second}
}

func fanOut(jobs int, server sim.Server) sim.Storm { return sim.Storm{Jobs: jobs, Server: server} }

func outage(processes int) workload {
	return workload{storm: steady(100, 2*time.Minute, sim.Down(forever, quick)), processes: processes, from: time.Minute, to: 2 * time.Minute}
}

// blip counts the calls made during it. The traffic goes on until the last of them has ended.
func blip(rate int, latency time.Duration) workload {
	end := 25 * time.Second
	if latency == slow {
		end = 50 * time.Second
	}
	return workload{storm: steady(rate, end, sim.Down(sim.Blip, latency)), from: sim.TroubleBegins, to: sim.TroubleBegins + sim.Blip, peak: true}
}

func stalled() workload {
	return workload{storm: steady(100, 3*time.Minute, sim.Stalling(150, stall, time.Second))}
}

func (w workload) row(name string, mostLost, mostLoad float64) workload {
	w.name, w.mostLost, w.mostLoad = name, mostLost, mostLoad
	return w
}

// workloads are the rows of the table. Where a server is overloaded, or a workload is one that
// no rule cures, the bound on lost calls is 2 points above what the simplest rules lose: a
// retry passes its token on only if it succeeds while fewer than burst others run.
func workloads() []workload {
	seed := *studySeed
	of := func(s sim.Storm) workload { return workload{storm: s} }
	return []workload{
		outage(1).row("Long outage", 100, 1.05),
		outage(20).row("… 20 processes", 100, 1.25),
		outage(100).row("… 100 processes", 100, 2.1),
		blip(1000, quick).row("5 s outage, 1,000/s", 0, 2.1),
		blip(1000, slow).row("… slow", 32.3, 1.2),
		of(fanOut(2000, sim.Down(sim.Blip, quick).Missing(seed, 0.2))).row(`… 2,000 jobs, 20% "not found"`, 0.5, 2.05),
		of(steady(100, time.Minute, sim.Flaky(seed, 0.2, quick))).row("20% fail", 0.2, 1.3),
		of(steady(500, time.Minute, sim.Flaky(seed, 0.2, slow))).row("… slow, 500/s", 0.5, 1.3),
		of(fanOut(10_000, sim.Flaky(seed, 0.2, quick))).row("… 10,000 jobs", 0.5, 1.3),
		workload{
			storm: hurried(200, 90*time.Second, sim.Flaky(seed, 0.2, slow).DownFor(3*time.Second)), client: requestPath.withThrottle(50, 0.1),
			from: sim.TroubleBegins + 33*time.Second,
		}.row("… slow, deadlines, 200/s, after a short outage", 2, 1.3),
		of(fanOut(10_000, sim.Flaky(seed, 0.25, quick))).row("25% fail, 10,000 jobs", 25.5, 1.35),
		of(steady(100, 3*time.Minute, sim.Flaky(seed, 0.5, quick))).row("50% fail", 46.9, 1.15),
		of(steady(100, 2*time.Minute, sim.Shedding(80, quick))).row("Sheds load above 80/s", 16.8, 1.25),
		of(steady(100, 2*time.Minute, sim.Collapsing(seed, 90, quick))).row("Collapses above 90/s", 19.9, 1.4),
		workload{storm: hurried(100, 2*time.Minute, sim.Collapsing(seed, 90, slow)), client: requestPath}.row("… slow, deadlines", 31.3, 1.2),
		stalled().row("Queue stalls 10 s", 9.1, 1.15),
	}
}

func TestThrottleSavesCallsAndSparesTheServer(t *testing.T) {
	for _, w := range workloads() {
		t.Run(w.name, func(t *testing.T) {
			lost, load := w.measure(t, waitingThrottle)
			t.Logf("%.2f %% lost, %.3f× load", lost, load)
			assert.LessOrEqual(t, lost, w.mostLost, "percent of calls lost")
			assert.LessOrEqual(t, load, w.mostLoad, "attempts for each call")
		})
	}
}

func TestBlipLosesNoCallOfAQuietClient(t *testing.T) {
	lost, _ := blip(10, quick).measure(t, waitingThrottle)
	assert.Zero(t, lost)
}

func TestWaitingKeepsWorkersFromSpinning(t *testing.T) {
	assert.Less(t, workersAttempts(t, waitingThrottle), 100)
}

func TestStalledServerRecoversOnlyUnderAThrottle(t *testing.T) {
	lostAtTheEnd := func(column int) float64 {
		w := stalled()
		w.storm.End, w.from = time.Minute, 40*time.Second
		lost, _ := w.measure(t, column)
		return lost
	}
	assert.Equal(t, 100.0, lostAtTheEnd(unthrottled))
	assert.Zero(t, lostAtTheEnd(throttled))
	assert.Zero(t, lostAtTheEnd(waitingThrottle))
}

// TestStorms is the study in bench/README.md.
func TestStorms(t *testing.T) {
	if *drawStorms == "" {
		t.Skip("it only reports: run it with -storms")
	}
	figures := table{{"Workload"}}
	for _, w := range workloads() {
		figures = append(figures, []string{w.name})
	}
	for column, r := range retriers {
		figures[0] = append(figures[0], r.name)
		for i, w := range workloads() {
			figures[i+1] = append(figures[i+1], cell(w.measure(t, column)))
		}
	}
	fmt.Println(figures)
	reportAdvice(t)

	require.NoError(t, picture{height: 560, panels: [][]*plot.Plot{
		stormPanels(t, "5 s outage", func() workload { return blip(1000, quick) }, 25, 4),
		stormPanels(t, "10 s stall", stalled, 100, 7),
	}}.save(*drawStorms))
}

func cell(lost, load float64) string {
	if lost > 0 && lost < 1 {
		return fmt.Sprintf("%.1g/%.2f", lost, load)
	}
	return fmt.Sprintf("%.0f/%.2f", lost, load)
}

// reportAdvice prints the figures behind the page's advice on settings, and its limits.
func reportAdvice(t *testing.T) {
	seed := *studySeed
	slowBlip := blip(1000, slow)
	slowBlip.client = background.withThrottle(250, 0.1)
	eager := background.withThrottle(10, 0.5)
	for _, w := range []workload{
		slowBlip.row("The 5 s outage with slow calls, burst 250", 0, 0),
		{name: "50% fail, ratio 0.5", storm: steady(100, 3*time.Minute, sim.Flaky(seed, 0.5, quick)), client: eager},
		{name: "Collapses above 70/s, ratio 0.1", storm: steady(100, 2*time.Minute, sim.Collapsing(seed, 70, quick))},
		{name: "Collapses above 70/s, ratio 0.5", storm: steady(100, 2*time.Minute, sim.Collapsing(seed, 70, quick)), client: eager},
		{name: "Long outage, 40% of attempts end in a local error", storm: steady(100, 2*time.Minute, sim.Flaky(seed, 0.6, quick).Missing(seed, 1))},
		outage(1000).row("Long outage, 1,000 processes", 0, 0),
	} {
		fmt.Printf("%s: %s\n", w.name, cell(w.measure(t, waitingThrottle)))
	}
	for column, r := range retriers {
		fmt.Printf("Attempts by 32 workers in a 20 s outage, %s: %s\n", r.name, thousands(workersAttempts(t, column)))
	}
}

func workersAttempts(t *testing.T, column int) int {
	const length = 20 * time.Second
	w := workload{storm: sim.Storm{Workers: 32, End: sim.TroubleBegins + length, Server: sim.Down(length, quick)}}
	return w.run(t, column).Load.Sum(sim.TroubleBegins, w.storm.End)
}

// stormPanels draws one workload under each of our three policies, with room for so many times the usual load.
func stormPanels(t *testing.T, name string, build func() workload, seconds, most int) (panels []*plot.Plot) {
	for column, r := range retriers[:waitingThrottle+1] {
		d := build().run(t, column)
		title := fmt.Sprintf("%s\n%s calls lost", r.name, thousands(d.Lost.Sum(0, time.Duration(seconds)*time.Second)))
		p := newPanel(title, "seconds", "")
		if column == 0 {
			p.Y.Label.Text = fmt.Sprintf("%s at second %.0f\ncount per second", name, sim.TroubleBegins.Seconds())
		}
		attempts, lost := area(lightBlue, d.Load, seconds), area(orange, d.Lost, seconds)
		p.Add(attempts, lost)
		p.Legend.Add("attempts", attempts)
		p.Legend.Add("calls lost", lost)
		p.Legend.Top = true
		setAxis(&p.X, 0, float64(seconds), 0, seconds*2/5, seconds*4/5)
		setAxis(&p.Y, 0, float64(most*d.Rate), 0, d.Rate, 3*d.Rate, 5*d.Rate)
		panels = append(panels, p)
	}
	return panels
}
