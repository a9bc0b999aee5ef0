package recipes

import (
	"cmp"
	"context"

	"github.com/retry/retry"
)

// Completion asks a model for a reply, and calls emit with each token as it comes,
// on the calling goroutine. It returns nil only if the reply was complete. It must
// not emit events that hold no text, which many APIs send before the first token.
type Completion func(ctx context.Context, emit func(token string)) error

// Stream retries complete until its first token, and delivers no token twice.
// The policy's AttemptTimeout and Budget limit only the wait for that token. To
// limit the whole reply, give ctx a deadline.
//
// If complete uses retryhttp.CheckResponse, set the policy's RetryOutcomeUnknown,
// or a POST that gets a 5xx is not repeated.
func Stream(ctx context.Context, policy retry.Policy, complete Completion, deliver func(token string)) error {
	return policy.Do(ctx, func(attempt context.Context) error {
		stream, cancel := context.WithCancel(ctx)
		defer cancel()
		liftLimits := context.AfterFunc(attempt, cancel)
		defer liftLimits()

		started := false
		err := complete(stream, func(token string) {
			if started = started || liftLimits(); started {
				deliver(token)
			}
		})
		if started {
			return retry.Permanent(err) // nil stays nil
		}
		return cmp.Or(attempt.Err(), err)
	})
}
