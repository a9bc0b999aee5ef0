package retry

import (
	"context"
	"log/slog"
	"time"
)

// This file tells the hooks and the Logger what the loop does. Log messages are
// constants: names and errors go in attributes, where they stay text.

func (c *call) tellRetry(ctx context.Context, wait time.Duration) {
	if c.Logger != nil {
		c.logFailure(ctx, slog.LevelInfo, "retrying", slog.Duration("wait", wait))
	}
	if c.OnRetry != nil {
		c.OnRetry(ctx, c.last, wait)
	}
}

// untilWarning returns the time until the episode's warning, and whether it has
// yet to be given and has anyone to hear it.
func (c *call) untilWarning() (until time.Duration, pending bool) {
	pending = c.WarnAfter > 0 && !c.episode.warned && (c.OnWarn != nil || c.Logger != nil)
	return c.WarnAfter - (c.now - c.episode.began), pending
}

func (c *call) tellWarning(ctx context.Context) {
	c.episode.warned = true
	c.last.Elapsed = c.now - c.episode.began
	if c.Logger != nil {
		c.logFailure(ctx, slog.LevelWarn, "still failing", slog.Duration("elapsed", c.last.Elapsed))
	}
	if c.OnWarn != nil {
		c.OnWarn(ctx, c.last)
	}
}

func (c *call) tellSuccess(ctx context.Context) {
	if c.Logger == nil && c.OnSuccess == nil {
		return
	}
	c.readClock()
	if c.Logger != nil && c.attempts > 1 {
		c.log(ctx, slog.LevelInfo, "recovered", slog.Int("attempts", c.attempts), slog.Duration("elapsed", c.now))
	}
	if c.OnSuccess != nil {
		c.describe(nil, ClassUnknown)
		c.OnSuccess(ctx, c.last)
	}
}

// tellGiveUp returns e, with the failure of OnGiveUp if it had one.
func (c *call) tellGiveUp(ctx context.Context, e *Error) *Error {
	if c.OnGiveUp != nil {
		if err := c.OnGiveUp(ctx, e); err != nil && err != error(e) {
			// err may wrap e, so storing it in e itself would make a cycle.
			withHook := *e
			withHook.GiveUpErr = err
			e = &withHook
		}
	}
	if c.Logger != nil {
		c.logGiveUp(ctx, e)
	}
	return e
}

func (c *call) logGiveUp(ctx context.Context, e *Error) {
	level := slog.LevelError
	if e.Reason == ReasonCanceled || e.Reason == ReasonPermanent && e.Attempts == 1 {
		level = slog.LevelInfo // nothing was wrong that the caller does not know
	}
	attrs := []slog.Attr{
		slog.String("reason", e.Reason.String()), slog.Int("attempts", e.Attempts),
		slog.Duration("elapsed", e.Elapsed), slog.Any("error", e.Err),
	}
	if e.GiveUpErr != nil {
		attrs = append(attrs, slog.Any("give_up_error", e.GiveUpErr))
	}
	c.log(ctx, level, "gave up", attrs...)
}

func (c *call) logFailure(ctx context.Context, level slog.Level, msg string, when slog.Attr) {
	c.log(ctx, level, msg, slog.Int("attempt", c.last.Number), slog.String("class", c.last.Class.String()),
		when, slog.Any("error", c.last.Err))
}

func (c *call) log(ctx context.Context, level slog.Level, msg string, attrs ...slog.Attr) {
	all := make([]slog.Attr, 0, 6)
	if c.Name != "" {
		all = append(all, slog.String("name", c.Name))
	}
	c.Logger.LogAttrs(ctx, level, msg, append(all, attrs...)...)
}
