package retrybatch_test

import (
	"context"
	"fmt"
	"io"
	"io/fs"

	"github.com/retry/retry"
	"github.com/retry/retry/retrybatch"
	"github.com/retry/retry/retrytest"
)

// Conn is a connection that breaks after two files.
type Conn struct{ sent int }

func dial(context.Context) (*Conn, error) { fmt.Println("connected"); return &Conn{}, nil }

func (*Conn) Close() error { return nil }

func upload(_ context.Context, c *Conn, name string) error {
	if name == "secret" {
		return fs.ErrPermission
	}
	if c.sent++; c.sent > 2 {
		return io.EOF
	}
	fmt.Println("sent", name)
	return nil
}

func deadLetter(_ context.Context, name string, reason error) error {
	fmt.Printf("parked %s: %v\n", name, reason)
	return nil
}

func Example() {
	ctx, files := context.Background(), []string{"a", "secret", "b", "c"}
	policy := retry.Unattended()
	policy.Clock = retrytest.NewClock()

	report, err := retrybatch.Job[*Conn, string]{
		Policy: policy, // for reconnecting
		Open:   dial,
		Close:  (*Conn).Close,
		Do:     upload,
		Park:   deadLetter,
	}.Run(ctx, files)

	fmt.Println(report.Done, report.Pending)
	fmt.Println(err)
	// Output:
	// connected
	// sent a
	// parked secret: gave up after 1 attempt in 0s (permanent error): permission denied
	// sent b
	// connected
	// sent c
	// [a b c] []
	// 3 done, 1 failed, 0 pending: gave up after 1 attempt in 0s (permanent error): permission denied
}
