package sim_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/retry/retry/bench/sim"
)

func TestLoadInAnOutage(t *testing.T) {
	for caller, want := range map[sim.Caller]float64{
		{Depth: 1}:                  5,
		{Depth: 2}:                  5 * 5,
		{Depth: 1, Throttled: true}: 1,
		{Depth: 3, Throttled: true}: 1,
	} {
		assert.InEpsilon(t, want, caller.Run(sim.Seed, sim.LongOutage).Amplification(), 0.02, "%+v", caller)
	}
}

func TestThrottleCostsCallsInABlip(t *testing.T) {
	assert.Zero(t, sim.Caller{Depth: 1}.Run(sim.Seed, sim.Blip).Failed)
	assert.Positive(t, sim.Caller{Depth: 1, Throttled: true}.Run(sim.Seed, sim.Blip).Failed)
}
