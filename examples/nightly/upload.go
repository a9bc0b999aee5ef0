package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/retrybatch"
)

// upload is one night's work.
type upload struct {
	box    outbox
	server server
	policy retry.Policy
	step   retry.Policy
	out    io.Writer

	done, total int
}

func (u upload) run(ctx context.Context) error {
	files, err := u.box.list()
	if err != nil {
		return err
	}
	u.total = len(files)

	job := retrybatch.Job[*session, string]{
		Policy: u.policy, // retry.Unattended()
		Step:   u.step,
		Open:   u.server.connect,
		Close:  (*session).close,
		Do:     u.send,
		Park:   u.park,
	}
	job.Policy.OnRetry, job.Step.OnRetry, job.Policy.OnWarn = u.retrying, u.retrying, u.warn
	report, err := job.Run(ctx, files)

	u.summarise(report)
	return err
}

func (u *upload) send(_ context.Context, s *session, name string) error {
	file, err := u.box.open(name)
	if err != nil {
		return retry.Permanent(err)
	}
	err = s.put(name, file)
	_ = file.Close() // it was only read
	if err != nil {
		return fmt.Errorf("%q: %w", name, err)
	}
	if err := u.box.markSent(name); err != nil {
		return retry.Permanent(fmt.Errorf("it arrived, but could not be moved out of the way: %w", err))
	}
	u.done++
	u.say("sent %q (%d of %d)", name, u.done, u.total)
	return nil
}

func (u *upload) park(_ context.Context, name string, reason error) error {
	u.say("giving up on %q", name)
	return u.box.markDead(name, reason)
}

func (u *upload) retrying(_ context.Context, failed retry.Attempt, wait time.Duration) {
	u.say("attempt %d failed: %v; waiting %v", failed.Number, failed.Err, wait.Round(time.Millisecond))
}

func (u *upload) warn(_ context.Context, failed retry.Attempt) {
	u.say("WARNING: no file has gone for %v", failed.Elapsed.Round(time.Millisecond))
}

func (u *upload) summarise(report retrybatch.Report[string]) {
	u.say("%d sent, %d failed, %d left for the next run", len(report.Done), len(report.Failed), len(report.Pending))
	for _, f := range report.Failed {
		u.say("  %q: %v", f.Item, f.Err)
		if f.ParkErr != nil {
			u.say("    and it could not be moved to the dead-letter folder: %v", f.ParkErr)
		}
	}
}

func (u *upload) say(format string, args ...any) { _, _ = fmt.Fprintf(u.out, format+"\n", args...) }
