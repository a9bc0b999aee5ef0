package recipes

import (
	"context"
	"errors"
	"fmt"

	"github.com/retry/retry"
)

// BulkAPI sends items in one request. It returns a result for each, in order and
// nil for a success, or else the error of the request as a whole.
type BulkAPI[T any] func(ctx context.Context, items []T) (results []error, err error)

// Bulk sends items, and then again those that may yet succeed. An item that failed
// permanently, or whose own outcome is unknown, goes to reject.
//
// If the policy gives up, Bulk returns the items that are left. They may have
// taken effect if the error matches retry.ErrOutcomeUnknown.
func Bulk[T any](ctx context.Context, policy retry.Policy, items []T, send BulkAPI[T], reject func(T, error)) (pending []T, err error) {
	if len(items) == 0 {
		return nil, nil
	}
	pending = items
	err = policy.Do(ctx, func(ctx context.Context) error {
		results, err := send(ctx, pending)
		if err != nil {
			return err
		}
		if len(results) != len(pending) {
			return fmt.Errorf("%w: %d results for %d items", retry.ErrOutcomeUnknown, len(results), len(pending))
		}
		var again []T
		var failures []error
		for i, err := range results {
			if policy.ClassOf(err) == retry.ClassPermanent {
				reject(pending[i], err)
			} else if err != nil {
				again, failures = append(again, pending[i]), append(failures, err)
			}
		}
		err = errors.Join(failures...)
		if len(again) < len(pending) {
			err = retry.Progress(err)
		}
		pending = again
		return err
	})
	return pending, err
}
