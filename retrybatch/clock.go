package retrybatch

import (
	"context"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/deadline"
)

func now(clock retry.Clock) time.Time {
	if clock != nil {
		return clock.Now()
	}
	return time.Now()
}

// ended reports whether ctx has ended or is due to. A socket that was given its
// deadline can time out before the context's own timer has fired.
func ended(ctx context.Context, clock retry.Clock) bool {
	return ctx.Err() != nil || deadline.Left(ctx, clock) <= 0
}
