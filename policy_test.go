package retry_test

import (
	"context"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
)

type pickyPlugin struct {
	retry.Backoff
	retry.Jitter
}

func (pickyPlugin) Validate() error { return errOther }

func TestInvalidPolicyIsRefusedByName(t *testing.T) {
	for text, p := range map[string]retry.Policy{
		"MaxAttempts is -2":                 {MaxAttempts: -2},
		"MaxDelay is -1s":                   {MaxDelay: -sec},
		"ResetAfter is -1s":                 {ResetAfter: -sec},
		"MaxRetryAfter is -1s":              {MaxRetryAfter: -sec},
		"Budget is -1s":                     {Budget: -sec},
		"AttemptTimeout is -1s":             {AttemptTimeout: -sec},
		"WarnAfter is -1s":                  {WarnAfter: -sec},
		"ThrottleWait is -1s":               {ThrottleWait: -sec},
		"ThrottleWait is 1s":                {ThrottleWait: sec},
		"AttemptTimeout is 1s":              {AttemptTimeout: sec, ResetAfter: sec},
		"Backoff: Fixed is -1s":             {Backoff: retry.Fixed(-sec)},
		"Backoff: Fixed(0)":                 {Backoff: retry.Fixed(0), MaxAttempts: retry.Unlimited},
		"Backoff: Steps is empty":           {Backoff: retry.Steps{}},
		"Steps ends in 0":                   {Backoff: retry.Steps{sec, 0}, MaxAttempts: retry.Unlimited},
		"Steps[0] is -1s":                   {Backoff: &retry.Steps{-sec}},
		"*retry.Fixed is nil":               {Backoff: (*retry.Fixed)(nil)},
		"Steps[1] is -1s":                   {Backoff: retry.Steps{sec, -sec}},
		"Base is -1s":                       {Backoff: retry.Exponential{Base: -sec}},
		"OverloadBase is -1s":               {Backoff: &retry.Exponential{OverloadBase: -sec}},
		"Factor is 0.5":                     {Backoff: retry.Exponential{Factor: 0.5}},
		"Factor is NaN":                     {Backoff: retry.Exponential{Factor: math.NaN()}},
		"Factor is +Inf":                    {Backoff: retry.Exponential{Factor: math.Inf(1)}},
		"*retry.Exponential is nil":         {Backoff: (*retry.Exponential)(nil)},
		"Backoff: retry.BackoffFunc is nil": {Backoff: retry.BackoffFunc(nil)},
		"Backoff: other":                    {Backoff: pickyPlugin{}},
		"Jitter: the range is 2 to 1":       {Jitter: retry.RangedJitter(2, 1)},
		"Jitter: the range is -1 to 1":      {Jitter: retry.RangedJitter(-1, 1)},
		"Jitter: the range is 0 to NaN":     {Jitter: retry.RangedJitter(0, math.NaN())},
		"Jitter: retry.JitterFunc is nil":   {Jitter: retry.JitterFunc(nil)},
		"Jitter: other":                     {Jitter: pickyPlugin{}},
		"Throttle has burst 0 and ratio 0":  {Throttle: &retry.Throttle{}},
		"burst -1 and ratio 0.1":            {Throttle: retry.NewThrottle(-1, 0.1)},
		"burst 1 and ratio NaN":             {Throttle: retry.NewThrottle(1, math.NaN())},
		"burst 1 and ratio -1":              {Throttle: retry.NewThrottle(1, -1)},
	} {
		t.Run(text, func(t *testing.T) {
			p.OnGiveUp = func(context.Context, *retry.Error) error { panic("a hook ran") }
			_, next := p.Next(retry.Attempt{Number: 1, Err: errFlaky})
			for _, err := range []error{p.Validate(), next, p.Do(t.Context(), func(context.Context) error { panic("fn ran") })} {
				require.ErrorIs(t, err, retry.ErrInvalidPolicy)
				require.ErrorContains(t, err, text)
				assert.Equal(t, retry.ClassPermanent, retry.Classify(err))
			}
			assert.Empty(t, p.Schedule().Rows)
		})
	}
}

func TestLongestDurationsAreValidAndHarmless(t *testing.T) {
	p := retry.Policy{MaxDelay: longest, MaxRetryAfter: longest, Budget: longest, AttemptTimeout: longest, WarnAfter: longest}
	assert.NoError(t, playErrors(p, errFlaky, errFlaky, nil).err)
	p.Jitter = retry.FullJitter()
	gaveUp(t, playErrors(p, errFlaky, retry.WithRetryAfter(errFlaky, longest)).err, retry.ReasonBudget)
}

func TestLongestHintThatIsHonoured(t *testing.T) {
	for hint, p := range map[time.Duration]retry.Policy{
		minute:     {Backoff: retry.Fixed(sec)},
		2 * minute: {MaxRetryAfter: 2 * minute, MaxDelay: hour},
		5 * minute: {Backoff: retry.Exponential{Base: 10 * sec}},
		hour:       {MaxDelay: hour},
	} {
		require.NoError(t, playErrors(p, retry.WithRetryAfter(errFlaky, hint), nil).err)
		tr := playErrors(p, retry.WithRetryAfter(errFlaky, hint+1), nil)
		gaveUp(t, tr.err, retry.ReasonRetryAfter)
		assert.Zero(t, tr.ended)
	}
}
