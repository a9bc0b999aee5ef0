package bench

import (
	"context"
	"errors"
	"net"
	"net/url"
	"os"
	"syscall"
	"testing"
	"time"

	avast "github.com/avast/retry-go/v5"
	cenkalti "github.com/cenkalti/backoff/v7"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
)

var (
	errFlaky    = errors.New("flaky")
	errRejected = errors.New("rejected")

	// errRefused has the shape of http.Client's error for a closed port.
	errRefused error = &url.Error{Op: "Get", URL: "http://service.test/", Err: &net.OpError{
		Op: "dial", Net: "tcp", Err: os.NewSyscallError("connect", syscall.ECONNREFUSED),
	}}
)

func BenchmarkFirstTry(b *testing.B) {
	benchmarkCalls(b, schedule{base: time.Second}, 0, nil)
}

func BenchmarkBudget(b *testing.B) {
	benchmarkCalls(b, schedule{base: time.Second, budget: time.Minute}, 0, nil)
}

func BenchmarkThreeFailures(b *testing.B) {
	benchmarkCalls(b, schedule{}, 3, errFlaky)
}

// BenchmarkThreeRefusals has a real error chain, which retry classifies and the others do not.
func BenchmarkThreeRefusals(b *testing.B) {
	benchmarkCalls(b, schedule{}, 3, errRefused)
}

// benchmarkCalls times calls that fail so many times, and then succeed.
func benchmarkCalls(b *testing.B, s schedule, failures int, failure error) {
	// Any other context would add the same cost to all, and flatter the ratios.
	ctx := context.Background()
	for _, lib := range libraries {
		b.Run("lib="+lib.name, func(b *testing.B) {
			run := lib.build(ctx, s)()
			attempts := 0
			op := func(context.Context) error {
				if attempts++; attempts <= failures {
					return failure
				}
				return nil
			}
			b.ReportAllocs()
			for b.Loop() {
				attempts = 0
				if err := run(ctx, op); err != nil || attempts != failures+1 {
					b.Fatalf("%d attempts, error %v", attempts, err)
				}
			}
		})
	}
}

// BenchmarkPermanent has the first attempt fail, marked as each library asks.
func BenchmarkPermanent(b *testing.B) {
	ctx := context.Background()
	marks := map[string]func(error) error{"retry": retry.Permanent, "cenkalti": cenkalti.Permanent, "avast": avast.Unrecoverable}
	for _, lib := range libraries {
		if mark := marks[lib.name]; mark != nil {
			b.Run("lib="+lib.name, func(b *testing.B) {
				run, attempts := lib.build(ctx, schedule{base: time.Second})(), 0
				op := func(context.Context) error { attempts++; return mark(errRejected) }
				var err error
				b.ReportAllocs()
				for b.Loop() {
					err = run(ctx, op)
				}
				require.ErrorIs(b, err, errRejected)
				require.Equal(b, b.N, attempts)
			})
		}
	}
}
