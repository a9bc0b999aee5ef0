package retryotel_test

import (
	"context"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retrytest"
)

// turnOn has calls that take so long refused, until the Pacer is on.
func turnOn(t *testing.T, pacer *retry.Pacer, takes time.Duration) {
	clock := retrytest.NewClock()
	p := retry.Policy{MaxAttempts: 1, Pacer: pacer, Clock: clock}
	for calls := 0; pacer.Rate() == 0; calls++ {
		require.Less(t, calls, 100)
		require.Error(t, p.Do(t.Context(), func(ctx context.Context) error {
			assert.NoError(t, clock.Sleep(ctx, takes))
			return retry.Mark(errFlaky, retry.ClassOverloaded)
		}))
	}
}

func TestTheGaugeFollowsTheSlowestPacerUnderEachName(t *testing.T) {
	tel := newTelemetry(t)
	off, fast, slow := retry.NewPacer(), retry.NewPacer(), retry.NewPacer()
	for name, pacers := range map[string][]*retry.Pacer{"off": {off}, "fast": {fast, off}, "all": {fast, slow, off}} {
		for _, pacer := range pacers {
			tel.instrument(retry.Policy{Name: name, Pacer: pacer})
		}
	}
	assert.Equal(t, series{"off": 0, "fast": 0, "all": 0}, tel.series("retry.pacer.rate"))

	turnOn(t, fast, time.Millisecond)
	turnOn(t, slow, time.Second)

	require.Less(t, slow.Rate(), fast.Rate())
	assert.Equal(t, series{"off": 0, "fast": fast.Rate(), "all": slow.Rate()}, tel.series("retry.pacer.rate"))
	runtime.KeepAlive([]*retry.Pacer{off, fast, slow})
}

func TestTheGaugeDoesNotKeepAPacerAlive(t *testing.T) {
	tel := newTelemetry(t)
	p := tel.instrument(retry.Policy{Name: "op", Pacer: retry.NewPacer()})
	require.Equal(t, series{"op": 0}, tel.series("retry.pacer.rate"))
	runtime.KeepAlive(p.Pacer)

	p.Pacer = nil
	runtime.GC()
	assert.Empty(t, tel.series("retry.pacer.rate"))
	runtime.KeepAlive(p)
}
