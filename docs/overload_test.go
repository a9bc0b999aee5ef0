package docs_test

import (
	"context"
	"io"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retry/retry"
)

func TestOverloadPolicyLosesNoCallToABlip(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		policy := retry.Policy{
			Throttle:     retry.NewThrottle(10, 0.1), // one for each service that you call
			ThrottleWait: 30 * time.Second,
		}

		back := time.Now().Add(5 * time.Second)
		var calls sync.WaitGroup
		for range 100 {
			calls.Go(func() {
				assert.NoError(t, policy.Do(t.Context(), func(context.Context) error {
					if time.Now().Before(back) {
						return io.EOF
					}
					return nil
				}))
			})
		}
		calls.Wait()
	})
}
