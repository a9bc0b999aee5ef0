package retry_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
)

func TestScheduleBoundsHoldAndAreTight(t *testing.T) {
	for name, jitter := range realJitters() {
		p := retry.Policy{MaxAttempts: 8, MaxDelay: 20 * sec, Jitter: jitter, Rand: seeded(1).Float64}
		rows := p.Schedule().Rows[1:]
		least, most := longest, time.Duration(0)
		for range 500 {
			waits := playErrors(p, errFlaky).waits
			for i, row := range rows {
				require.GreaterOrEqual(t, waits[i], row.MinWait, name)
				require.LessOrEqual(t, waits[i], row.MaxWait, name)
			}
			least, most = min(least, waits[6]), max(most, waits[6])
		}
		assert.InDelta(t, rows[6].MinWait, least, float64(500*ms), name)
		assert.InDelta(t, rows[6].MaxWait, most, float64(500*ms), name)
	}
}

func TestScheduleIsCutAtAHundredRows(t *testing.T) {
	for attempts, reason := range map[int]retry.Reason{100: retry.ReasonAttempts, 101: 0, retry.Unlimited: 0} {
		s := retry.Policy{MaxAttempts: attempts, MaxDelay: longest}.Schedule()
		require.Len(t, s.Rows, 100)
		assert.Equal(t, reason, s.Reason)
		assert.Equal(t, longest, s.Rows[99].At)
	}
	assert.Contains(t, retry.Policy{MaxAttempts: retry.Unlimited}.Schedule().String(), "and so on")
	assert.Contains(t, retry.Policy{Budget: -1}.Schedule().String(), "invalid")
}
