package retryhedge_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhedge"
)

// deaf returns an operation that succeeds after d, whatever becomes of its context.
func deaf(d time.Duration, value string) operation {
	return func(context.Context) (string, error) {
		time.Sleep(d)
		return value, nil
	}
}

// crashes returns an operation that calls crash after d.
func crashes(d time.Duration, crash func()) operation {
	return func(context.Context) (string, error) {
		time.Sleep(d)
		crash()
		return "", nil
	}
}

func TestTheResultOfARace(t *testing.T) {
	stuck := takes(time.Hour, "stuck", nil)
	tests := []struct {
		name          string
		first, second operation // the second starts at 10 ms
		timeout       time.Duration
		want          string
		wantErr       error
		took          time.Duration
		hedges, wins  int64
	}{
		{name: "a fast call is not hedged", first: takes(9*ms, "first", nil), want: "first", took: 9 * ms},
		{name: "a fast failure is not retried", first: takes(ms, "partial", errFirst), wantErr: errFirst, took: ms},
		{name: "the second wins", first: stuck, second: takes(5*ms, "second", nil), want: "second", took: 15 * ms, hedges: 1, wins: 1},
		{name: "the first wins", first: takes(12*ms, "first", nil), second: stuck, want: "first", took: 12 * ms, hedges: 1},
		{name: "the first fails, the second succeeds later", first: takes(11*ms, "", errFirst), second: takes(50*ms, "second", nil), want: "second", took: 60 * ms, hedges: 1, wins: 1},
		{name: "the second fails, the first succeeds later", first: takes(60*ms, "first", nil), second: takes(0, "", errSecond), want: "first", took: 60 * ms, hedges: 1},
		{name: "both fail, the first earlier", first: takes(11*ms, "partial", errFirst), second: takes(5*ms, "", errSecond), wantErr: errFirst, took: 15 * ms, hedges: 1},
		{name: "both fail, the second earlier", first: takes(20*ms, "", errFirst), second: takes(5*ms, "", errSecond), wantErr: errSecond, took: 20 * ms, hedges: 1},
		{name: "both fail, the later permanently", first: takes(11*ms, "", errFirst), second: takes(5*ms, "", errNotFound), wantErr: errFirst, took: 15 * ms, hedges: 1},
		{name: "the first fails permanently", first: takes(11*ms, "", errNotFound), second: stuck, wantErr: errNotFound, took: 11 * ms, hedges: 1},
		{name: "the second fails permanently", first: stuck, second: takes(5*ms, "", errNotFound), wantErr: errNotFound, took: 15 * ms, hedges: 1},
		{name: "a first that ignores its context is waited for", first: deaf(time.Second, "first"), second: takes(ms, "second", nil), want: "second", took: time.Second, hedges: 1, wins: 1},
		{name: "a second that ignores its context is waited for", first: takes(11*ms, "first", nil), second: deaf(90*ms, "second"), want: "first", took: 100 * ms, hedges: 1},
		{name: "the caller leaves during the race", first: stuck, second: stuck, timeout: 30 * ms, wantErr: context.DeadlineExceeded, took: 30 * ms, hedges: 1},
		{name: "no hedge starts once the caller has left", first: deaf(20*ms, "first"), timeout: 5 * ms, want: "first", took: 20 * ms},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx := t.Context()
				if tt.timeout > 0 {
					var cancel context.CancelFunc
					ctx, cancel = context.WithTimeout(ctx, tt.timeout)
					defer cancel()
				}
				h := &retryhedge.Hedger{After: 10 * ms}
				c := &copies{first: tt.first, second: tt.second}
				start := time.Now()

				got, err := retryhedge.Do(ctx, h, c.run)

				assert.Zero(t, c.running.Load(), "a copy outlived Do")
				assert.Equal(t, tt.want, got)
				assert.Equal(t, tt.wantErr, err)
				assert.Equal(t, tt.took, time.Since(start))
				time.Sleep(time.Hour)
				assert.EqualValues(t, 1+tt.hedges, c.started.Load())
				assert.Equal(t, retryhedge.Stats{Calls: 1, Hedges: tt.hedges, Wins: tt.wins, After: 10 * ms}, h.Stats())
			})
		})
	}
}

func TestALoopThatMayNotRetryNowWaitsForTheOtherCopy(t *testing.T) {
	for _, reason := range []retry.Reason{retry.ReasonThrottled, retry.ReasonShutdown} {
		later := &retry.Error{Reason: reason, Err: errFirst}
		for name, tt := range map[string]struct {
			err   error
			waits bool
		}{
			"alone":                     {later, true},
			"wrapped":                   {fmt.Errorf("lookup: %w", later), true},
			"with a permanent cause":    {&retry.Error{Reason: reason, Err: fs.ErrNotExist}, true},
			"marked permanent":          {retry.Permanent(later), false},
			"stopped":                   {retry.Stop(later), false},
			"beside an unknown outcome": {errors.Join(later, retry.ErrOutcomeUnknown), false},
			"beside a permanent error":  {errors.Join(later, fs.ErrNotExist), false},
		} {
			t.Run(reason.String()+" "+name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					fails, works := takes(11*ms, "", tt.err), takes(50*ms, "found", nil)
					for _, c := range []*copies{{first: fails, second: works}, {first: works, second: fails}} {
						got, err := retryhedge.Do(t.Context(), &retryhedge.Hedger{After: 10 * ms}, c.run)
						assert.Equal(t, tt.waits, got == "found", err)
					}
				})
			})
		}
	}
}

func TestTheRetryWaitsAsLongAsEitherCopyWasAskedTo(t *testing.T) {
	const sec = time.Second
	after := retry.WithRetryAfter
	tests := []struct {
		name          string
		first, second operation // the second starts at 10 ms
		want          error
	}{
		{"the first breaks, then the second is told to wait", takes(11*ms, "", errFirst), takes(5*ms, "", after(errSecond, 30*sec)), errFirst},
		{"the second breaks, then the first is told to wait", takes(20*ms, "", after(errFirst, 30*sec)), takes(ms, "", errSecond), errSecond},
		{"the first is told to wait, then the second breaks", takes(11*ms, "", after(errFirst, 30*sec)), takes(5*ms, "", errSecond), errFirst},
		{"the later wait is longer", takes(11*ms, "", after(errFirst, 5*sec)), takes(5*ms, "", after(errSecond, 30*sec)), errFirst},
		{"the earlier wait is longer", takes(11*ms, "", after(errFirst, 30*sec)), takes(5*ms, "", after(errSecond, 5*sec)), errFirst},
		{"the later failure is permanent", takes(11*ms, "", errFirst), takes(5*ms, "", after(errNotFound, 30*sec)), errFirst},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var waits []time.Duration
				p := retry.Policy{MaxAttempts: 2, Jitter: retry.NoJitter(), OnRetry: func(_ context.Context, _ retry.Attempt, wait time.Duration) {
					waits = append(waits, wait)
				}}
				_, err := retry.DoValue(t.Context(), p, func(ctx context.Context) (string, error) {
					return retryhedge.Do(ctx, &retryhedge.Hedger{After: 10 * ms}, (&copies{first: tt.first, second: tt.second}).run)
				})
				assert.ErrorIs(t, err, tt.want)
				assert.Equal(t, []time.Duration{30 * sec}, waits)
			})
		})
	}
}

func TestASuccessIsNotSpoiltByTheOtherCopysRetryAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &copies{first: takes(11*ms, "", retry.WithRetryAfter(errFirst, time.Minute)), second: takes(5*ms, "second", nil)}
		got, err := retryhedge.Do(t.Context(), &retryhedge.Hedger{After: 10 * ms}, c.run)
		require.NoError(t, err)
		assert.Equal(t, "second", got)
	})
}

func TestAPanicOrGoexitReachesTheCallerOnceBothCopiesHaveEnded(t *testing.T) {
	stuck := takes(time.Hour, "", nil)
	abort := func() { panic(http.ErrAbortHandler) }
	tests := []struct {
		name          string
		first, second operation
		want          error // nil for Goexit
		took          time.Duration
	}{
		{"the first, before the hedge", crashes(ms, abort), nil, http.ErrAbortHandler, ms},
		{"the first, during the race", crashes(15*ms, abort), stuck, http.ErrAbortHandler, 15 * ms},
		{"the first, after losing", crashes(15*ms, abort), takes(ms, "", nil), http.ErrAbortHandler, 15 * ms},
		{"the second, during the race", stuck, crashes(5*ms, abort), http.ErrAbortHandler, 15 * ms},
		{"the second, after losing", takes(11*ms, "", nil), crashes(5*ms, abort), http.ErrAbortHandler, 15 * ms},
		{"both", crashes(11*ms, abort), crashes(5*ms, func() { panic(errSecond) }), http.ErrAbortHandler, 15 * ms},
		{"Goexit in the first", crashes(15*ms, runtime.Goexit), stuck, nil, 15 * ms},
		{"Goexit in the second", stuck, crashes(5*ms, runtime.Goexit), nil, 15 * ms},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := &copies{first: tt.first, second: tt.second}
				start := time.Now()
				var caller sync.WaitGroup
				caller.Go(func() {
					defer func() {
						assert.Equal(t, tt.want, recover())
						assert.Zero(t, c.running.Load(), "a copy outlived Do")
					}()
					_, err := retryhedge.Do(t.Context(), &retryhedge.Hedger{After: 10 * ms}, c.run)
					t.Errorf("Do returned %v", err)
				})
				caller.Wait()
				assert.Equal(t, tt.took, time.Since(start))

				started := c.started.Load()
				time.Sleep(time.Hour)
				assert.Equal(t, started, c.started.Load(), "a copy started after Do")
			})
		})
	}
}

func dereferenceNil() { *new(*int) = *(**int)(nil) }

func TestARuntimeErrorInTheSecondCopyShowsWhereItHappened(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		defer func() {
			err, ok := recover().(runtime.Error)
			require.True(t, ok)
			assert.ErrorContains(t, err, "nil pointer dereference")
			assert.ErrorContains(t, err, "dereferenceNil")
		}()
		c := &copies{first: takes(time.Hour, "", nil), second: crashes(ms, dereferenceNil)}
		_, _ = retryhedge.Do(t.Context(), &retryhedge.Hedger{After: ms}, c.run)
	})
}

func TestAFirstCopyThatEndsAsTheHedgeFallsDue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := &retryhedge.Hedger{After: ms, Extra: 1}
		var started int64
		for i := range 2000 {
			want := []error{nil, errFirst}[i%2]
			c := &copies{first: takes(ms, "", want), second: takes(ms, "", errSecond)}
			_, err := retryhedge.Do(t.Context(), h, c.run)
			require.Equal(t, want, err)
			require.Zero(t, c.running.Load())
			started += int64(c.started.Load())
		}
		assert.Equal(t, started, h.Stats().Calls+h.Stats().Hedges)
	})
}
