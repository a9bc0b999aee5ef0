package retry

import (
	"context"
	"log/slog"
	"time"

	"github.com/retry/retry/internal/redact"
)

// logger writes a policy's log lines. Messages are constants: names and errors
// go in attributes, where they stay text.
type logger struct {
	out  *slog.Logger // nil for silence
	name string
}

func (p *Policy) logger() logger { return logger{p.Logger, p.Name} }

// enabled comes before a line is built, which takes more time and stack than all the rest of a retry.
func (l logger) enabled(ctx context.Context, level slog.Level) bool {
	return l.out != nil && l.out.Enabled(ctx, level)
}

func (l logger) retrying(ctx context.Context, failed *Attempt, wait time.Duration) {
	level, msg := slog.LevelInfo, "retrying"
	if failed.NotReady {
		level, msg = slog.LevelDebug, "polling"
	}
	if l.enabled(ctx, level) {
		l.failure(ctx, level, msg, failed, slog.Duration("wait", wait))
	}
}

func (l logger) stillFailing(ctx context.Context, failed *Attempt) {
	if l.enabled(ctx, slog.LevelWarn) {
		l.failure(ctx, slog.LevelWarn, "still failing", failed, slog.Duration("elapsed", failed.Elapsed))
	}
}

// recovered logs a success that was no first try. Unless something failed, only polls came before it.
func (l logger) recovered(ctx context.Context, attempts int, elapsed time.Duration, failed bool) {
	level, msg := slog.LevelInfo, "recovered"
	if !failed {
		level, msg = slog.LevelDebug, "ready"
	}
	if l.enabled(ctx, level) {
		l.write(ctx, level, msg, slog.Int("attempts", attempts), slog.Duration("elapsed", elapsed))
	}
}

func (l logger) gaveUp(ctx context.Context, e *Error) {
	level := slog.LevelError
	if e.Reason == ReasonCanceled || e.Reason == ReasonShutdown || e.Reason == ReasonPermanent && e.Attempts == 1 {
		level = slog.LevelInfo // nothing was wrong that the caller does not know
	}
	if !l.enabled(ctx, level) {
		return
	}
	attrs := []slog.Attr{
		slog.String("reason", e.Reason.String()), slog.Int("attempts", e.Attempts),
		slog.Duration("elapsed", e.Elapsed), slog.Any("error", redact.Error(e.Err)),
	}
	if e.GiveUpErr != nil {
		attrs = append(attrs, slog.Any("give_up_error", redact.Error(e.GiveUpErr)))
	}
	l.write(ctx, level, "gave up", attrs...)
}

func (l logger) failure(ctx context.Context, level slog.Level, msg string, failed *Attempt, when slog.Attr) {
	l.write(ctx, level, msg, slog.Int("attempt", failed.Number), slog.String("class", failed.Class.String()),
		when, slog.Any("error", redact.Error(failed.Err)))
}

func (l logger) write(ctx context.Context, level slog.Level, msg string, attrs ...slog.Attr) {
	all := make([]slog.Attr, 0, 6)
	if l.name != "" {
		all = append(all, slog.String("name", l.name))
	}
	l.out.LogAttrs(ctx, level, msg, append(all, attrs...)...)
}
