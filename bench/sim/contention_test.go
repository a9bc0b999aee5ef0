package sim_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/retry/retry/bench/sim"
)

// Times get more room than writes: the published simulator clamps waits at the
// cap, where a Policy spreads them under it.
func TestContentionReproducesThePublishedTable(t *testing.T) {
	for _, c := range sim.Contenders() {
		if c.Published.Writes == 0 {
			continue
		}
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			got := sim.Contend(sim.Seed, c.Policy, 50)
			assert.InEpsilon(t, c.Published.Writes, got.Writes, 0.05)
			assert.InEpsilon(t, c.Published.Finished, got.Finished, 0.10)
		})
	}
}
