package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
	"github.com/retry/retry/retrysql"
	"github.com/retry/retry/retrytest"
)

// each times f, which must work.
func each(b *testing.B, name string, f func() error) {
	b.Run(name, func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			if err := f(); err != nil {
				b.Fatal(err)
			}
		}
	})
}

// failing returns an operation that works at every so many attempts.
func failing(every int, err error) operation {
	attempts := 0
	return func(context.Context) error {
		if attempts++; attempts%every != 0 {
			return err
		}
		return nil
	}
}

func BenchmarkDoValue(b *testing.B) {
	type user struct{ Name string }
	ctx, found := context.Background(), new(user)
	for _, budget := range []time.Duration{0, time.Minute} {
		each(b, fmt.Sprint("budget=", budget), func() error {
			_, err := retry.DoValue(ctx, retry.Policy{Budget: budget}, func(context.Context) (*user, error) { return found, nil })
			return err
		})
	}
}

func BenchmarkNext(b *testing.B) {
	for _, number := range []int{1, 10_000} {
		each(b, fmt.Sprint("number=", number), func() error {
			_, err := retry.Policy{MaxAttempts: retry.Unlimited}.Next(retry.Attempt{Number: number, Err: errRefused})
			return err
		})
	}
}

// driverError is read as those of pgx and lib/pq are.
type driverError struct{ code string }

func (e *driverError) Error() string    { return e.code }
func (e *driverError) SQLState() string { return e.code }

var errConflict = fmt.Errorf("update: %w", &driverError{"40001"})

func BenchmarkClassify(b *testing.B) {
	for _, row := range []struct {
		name string
		err  error
	}{
		{"dial", errRefused},
		{"driver", errConflict},
		{"status", &retryhttp.StatusError{StatusCode: http.StatusBadGateway, Header: headers(20)}},
		{"join-of-1000", errors.Join(slices.Repeat([]error{errRefused}, 1000)...)},
		{"join-of-10000", errors.Join(slices.Repeat([]error{errRefused}, 10_000)...)},
		{"join-of-100000", errors.Join(slices.Repeat([]error{errRefused}, 100_000)...)},
	} {
		b.Run("error="+row.name, func(b *testing.B) {
			var class retry.Class
			b.ReportAllocs()
			for b.Loop() {
				class = retry.Classify(row.err)
			}
			require.Equal(b, retry.ClassTransient, class)
		})
	}
}

// BenchmarkLogged times a failure and a recovery, beside a loop that writes the same two records.
func BenchmarkLogged(b *testing.B) {
	ctx, op := context.Background(), failing(2, errRefused)
	logger := slog.New(slog.NewJSONHandler(io.Discard, nil))
	p := retry.Policy{Name: "fetch", Backoff: retry.Fixed(0), Logger: logger}
	each(b, "lib=retry", func() error { return p.Do(ctx, op) })
	each(b, "lib=hand", func() error {
		began := time.Now()
		logger.LogAttrs(ctx, slog.LevelInfo, "retrying", slog.String("name", "fetch"), slog.Int("attempt", 1),
			slog.String("class", "transient"), slog.Duration("wait", 0), slog.Any("error", op(ctx)))
		err := op(ctx)
		logger.LogAttrs(ctx, slog.LevelInfo, "recovered", slog.String("name", "fetch"), slog.Int("attempts", 2), slog.Duration("elapsed", time.Since(began)))
		return err
	})
}

type noTx struct{}

func (noTx) Commit(context.Context) error   { return nil }
func (noTx) Rollback(context.Context) error { return nil }

// BenchmarkTransaction has no database, which leaves the cost of retrysql.
func BenchmarkTransaction(b *testing.B) {
	ctx, p := context.Background(), retry.Policy{Backoff: retry.Fixed(0)}
	for conflicts := range 2 {
		op := failing(conflicts+1, errConflict)
		each(b, fmt.Sprint("conflicts=", conflicts), func() error {
			return retrysql.Run(ctx, p, func(context.Context) (noTx, error) { return noTx{}, nil }, func(ctx context.Context, _ noTx) error { return op(ctx) })
		})
	}
}

// BenchmarkTestClock times three failures under a Budget, beside so many other calls that have a time limit.
func BenchmarkTestClock(b *testing.B) {
	for _, others := range []int{0, 1000, 10_000} {
		ctx, op, clock := context.Background(), failing(4, errFlaky), retrytest.NewClock()
		for i := range others {
			_, cancel := clock.WithTimeout(ctx, 1000*time.Hour+time.Duration(i))
			b.Cleanup(cancel)
		}
		p := retry.Policy{Clock: clock, Budget: time.Minute, Backoff: retry.Fixed(time.Millisecond)}
		each(b, fmt.Sprint("others=", others), func() error { return p.Do(ctx, op) })
	}
}
