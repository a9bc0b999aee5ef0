package main

import (
	"fmt"
	"math"

	"github.com/retry/retry/bench/sim"
)

func contention(seed uint64) table {
	const runs = 300
	figures := table{{"Waits", "Writes", "Brooker's", "Finished after (ms)", "Brooker's"}}
	for _, c := range sim.Contenders() {
		got := sim.Contend(seed, c.Policy, runs)
		ms := float64(got.Finished.Milliseconds())
		figures = append(figures, []string{
			c.Name,
			thousands(int(math.Round(got.Writes))), published(c.Published.Writes, got.Writes),
			thousands(int(ms)), published(float64(c.Published.Finished.Milliseconds()), ms),
		})
	}
	return figures
}

// published shows their figure, and how far ours is from it.
func published(theirs, ours float64) string {
	if theirs == 0 {
		return "none"
	}
	return fmt.Sprintf("%s (%+.1f %%)", thousands(int(theirs)), 100*(ours/theirs-1))
}
