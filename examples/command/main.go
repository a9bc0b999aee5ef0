// Command runs another command until it succeeds, doubling the wait each time.
//
//	go run ./examples/command -attempts 5 -delay 1s -- rsync -a src/ dst/
//	go run ./examples/command -budget 10m -timeout 1m -no-retry 1,2 -- rsync -a src/ dst/
//
// It exits 0 on success, 1 on giving up and 2 on bad usage. On SIGINT or SIGTERM
// it passes that signal to the command, and exits with 128 plus its number, so 130
// on Ctrl-C. At a time limit the command gets SIGTERM. Either way it is killed if it
// is still running after -grace. A script must pass these signals on to its own children.
//
// The command gets no standard input, which could not be given to it twice.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/retry/retry"
)

// signalled is why the context ends when a signal arrives.
type signalled struct{ syscall.Signal }

func (s signalled) Error() string { return "signal: " + s.String() }

func main() {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() { cancel(signalled{(<-signals).(syscall.Signal)}) }()
	os.Exit(run(ctx, os.Args[1:], nil, os.Stdout, os.Stderr))
}

// signalThatEnded takes any other end of ctx for Ctrl-C.
func signalThatEnded(ctx context.Context) syscall.Signal {
	if s, ok := context.Cause(ctx).(signalled); ok {
		return s.Signal
	}
	return syscall.SIGINT
}

func run(ctx context.Context, args []string, clock retry.Clock, stdout, stderr io.Writer) int {
	out := log.New(stderr, "", 0)
	o, err := parseOptions(args, out)
	if errors.Is(err, flag.ErrHelp) {
		return 0
	} else if err != nil {
		return 2
	}

	policy := retry.Policy{
		Name:           o.command[0],
		MaxAttempts:    o.attempts,
		Backoff:        retry.Exponential{Base: o.delay},
		Jitter:         retry.NoJitter(), // one command at a terminal is no herd
		Budget:         o.budget,
		AttemptTimeout: o.timeout,
		Clock:          clock,
		Classify: func(err error) retry.Class {
			if exit := new(exec.ExitError); errors.As(err, &exit) && slices.Contains(o.noRetry, exit.ExitCode()) {
				return retry.ClassPermanent
			}
			return retry.ClassUnknown
		},
		OnRetry: func(_ context.Context, failed retry.Attempt, wait time.Duration) {
			out.Printf("attempt %d failed: %v; waiting %v", failed.Number, failed.Err, wait)
		},
		OnSuccess: func(_ context.Context, a retry.Attempt) { out.Printf("attempt %d worked", a.Number) },
	}
	err = policy.Do(ctx, func(attempt context.Context) error {
		cmd := exec.CommandContext(attempt, o.command[0], o.command[1:]...)
		cmd.Stdout, cmd.Stderr, cmd.WaitDelay = stdout, stderr, o.grace
		return runOnce(ctx, attempt, cmd)
	})
	if err == nil {
		return 0
	}
	out.Print(err)
	if ctx.Err() != nil {
		return 128 + int(signalThatEnded(ctx))
	}
	return 1
}

// runOnce runs cmd. It passes on the signal that ends ctx, even to a command that is
// already cleaning up after a time limit has ended the attempt.
func runOnce(ctx, attempt context.Context, cmd *exec.Cmd) error {
	cmd.Cancel = func() error {
		if ctx.Err() != nil {
			return nil // it gets that signal instead
		}
		return cmd.Process.Signal(syscall.SIGTERM)
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Signal(signalThatEnded(ctx)) })()
	err := cmd.Wait()
	if err != nil && attempt.Err() == context.DeadlineExceeded {
		return fmt.Errorf("timed out: %w", err)
	}
	return err
}
