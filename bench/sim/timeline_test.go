package sim_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/bench/sim"
)

func TestUnattendedKeepsToItsWindowsAndBudget(t *testing.T) {
	p := retry.Unattended()
	for _, failure := range []error{sim.ErrDown, sim.ErrOverloaded} {
		windows := sim.Windows(p, failure)
		for _, call := range sim.Timelines(sim.Seed, p, failure, 200) {
			for i, at := range call.Attempts {
				require.GreaterOrEqual(t, at, windows[i].Earliest)
				require.LessOrEqual(t, at, windows[i].Latest)
			}
			assert.Equal(t, []time.Duration{p.WarnAfter}, call.Warnings)
			assert.Less(t, call.GaveUp.Elapsed, p.Budget)
		}
	}
}
