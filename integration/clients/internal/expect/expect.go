// Package expect holds the assertions that the tests of all clients share.
package expect

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/retry/retry"
	"github.com/retry/retry/retrytest"
)

// Class checks the class of an error whose text includes about, bare and wrapped.
func Class(t *testing.T, class retry.Class, about string, err error) {
	t.Helper()
	if assert.ErrorContains(t, err, about) {
		assert.Equal(t, class.String(), retry.Classify(err).String(), "%T: %v", err, err)
		assert.Equal(t, class.String(), retry.Classify(fmt.Errorf("load: %w", err)).String(), "wrapped: %v", err)
	}
}

// OutcomeUnknown checks that a loop does not repeat what failed with err, and says that it may have taken effect.
func OutcomeUnknown(t *testing.T, err error) {
	t.Helper()
	attempts := 0
	assert.ErrorIs(t, retry.Policy{Clock: retrytest.NewClock()}.Do(t.Context(), func(context.Context) error {
		attempts++
		return err
	}), retry.ErrOutcomeUnknown)
	assert.Equal(t, 1, attempts, err)
}
