package sim_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/retry/retry/bench/sim"
)

func TestOnlyJitterBreaksUpAHerd(t *testing.T) {
	const jobs = 1000
	for _, h := range sim.Herds() {
		peak := h.Run(sim.Seed, jobs).Peak()
		if h.Name == "NoJitter" {
			assert.Equal(t, jobs, peak)
		} else {
			assert.Less(t, peak, jobs/10, h.Name)
		}
	}
}
