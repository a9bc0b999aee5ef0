package retrysql_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retrysql"
	"github.com/retry/retry/retrytest"
)

func TestPacerHoldsBackBeginOnlyAfterARateLimit(t *testing.T) {
	for name, tt := range map[string]struct {
		err  error
		wait time.Duration
	}{
		"a limit that the caller names": {retry.Mark(errors.New("request units used up"), retry.ClassOverloaded), 50 * time.Millisecond},
		"too many connections":          {stateError("53300"), 0},
		"a serialization failure":       {stateError("40001"), 0},
	} {
		clock, tx := retrytest.NewClock(), new(fakeTx)
		p := retry.Policy{Pacer: retry.NewPacer(), Clock: clock, MaxAttempts: 1}
		for range 10 {
			require.ErrorIs(t, tx.run(t.Context(), p, tt.err), tt.err)
		}
		begin := func(ctx context.Context) (*fakeTx, error) {
			assert.Equal(t, tt.wait, clock.Elapsed(), name) // so no transaction is open during the wait
			return tx.begin(ctx)
		}
		require.NoError(t, retrysql.Run(t.Context(), p, begin, func(context.Context, *fakeTx) error { return nil }))
		assert.Equal(t, 1, tx.commits, name)
	}
}
