// Command runs another command until it succeeds, doubling the wait each time.
//
//	go run ./examples/command -attempts 5 -delay 1s -- rsync -a src/ dst/
//
// It exits 0 on success, 1 on giving up, 2 on bad usage and 130 on Ctrl-C. The
// command gets no standard input, which could not be given to it twice.
package main

import (
	"context"
	"errors"
	"flag"
	"io"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/retry/retry"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	code := run(ctx, os.Args[1:], nil, os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}

func run(ctx context.Context, args []string, clock retry.Clock, stdout, stderr io.Writer) int {
	out := log.New(stderr, "", 0)
	flags := flag.NewFlagSet("command", flag.ContinueOnError)
	flags.SetOutput(stderr)
	attempts := flags.Int("attempts", 5, "most attempts, the first included")
	delay := flags.Duration("delay", time.Second, "first wait; it doubles each time, up to 30 times as long")
	flags.Usage = func() {
		out.Print("usage: command [-attempts N] [-delay D] -- program [arguments]")
		flags.PrintDefaults()
	}
	switch err := flags.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		return 0
	case err != nil:
		return 2
	case flags.NArg() == 0:
		flags.Usage()
		return 2
	case *attempts < 1 || *delay <= 0:
		out.Printf("-attempts is %d and -delay is %v; both must be above 0", *attempts, *delay)
		return 2
	}

	policy := retry.Policy{
		Name:        flags.Arg(0),
		MaxAttempts: *attempts,
		Backoff:     retry.Exponential{Base: *delay},
		Jitter:      retry.NoJitter(), // one command at a terminal is no herd
		Clock:       clock,
		OnRetry: func(_ context.Context, failed retry.Attempt, wait time.Duration) {
			out.Printf("attempt %d failed: %v; waiting %v", failed.Number, failed.Err, wait)
		},
		OnSuccess: func(_ context.Context, a retry.Attempt) { out.Printf("attempt %d worked", a.Number) },
	}
	err := policy.Do(ctx, func(ctx context.Context) error {
		cmd := exec.CommandContext(ctx, flags.Arg(0), flags.Args()[1:]...)
		cmd.Stdout, cmd.Stderr = stdout, stderr
		return cmd.Run()
	})
	if err == nil {
		return 0
	}
	out.Print(err)
	if ctx.Err() != nil {
		return 130
	}
	return 1
}
