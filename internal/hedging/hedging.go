// Package hedging checks a retryhedge.Hedger, for that package and for retryhttp,
// which must refuse a bad one before any hook has run.
package hedging

import (
	"fmt"
	"time"

	"github.com/retry/retry/internal/inspect"
)

// Validate returns what is wrong with a Hedger's Extra and After, or nil.
func Validate(extra float64, after time.Duration) error {
	if inRange := extra >= 0 && extra <= 1; !inRange { // NaN is not
		return fmt.Errorf("%w: Hedger.Extra is %v; want a share from 0 to 1, such as 0.05 for 5 %%", inspect.ErrInvalidPolicy, extra)
	}
	if after < 0 {
		return fmt.Errorf("%w: Hedger.After is %v; want 0 or more", inspect.ErrInvalidPolicy, after)
	}
	return nil
}
