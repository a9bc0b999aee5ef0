package retry

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/retry/retry/internal/deadline"
	"github.com/retry/retry/internal/redact"
)

// Attempt describes one run of the operation. Fields may be added.
type Attempt struct {
	Name     string        // the policy's
	Number   int           // from 1, and again after a reset; polls count too
	Err      error         // nil on success
	Class    Class         // of Err
	Duration time.Duration // of this attempt
	Elapsed  time.Duration // since the call began, or last reset
	NotReady bool          // this loop takes Err as a poll; see ErrNotReady
}

type attemptKey struct{}

// attemptContext carries an Attempt whose Err can be taken back.
type attemptContext struct {
	context.Context

	mu      sync.Mutex
	attempt Attempt
}

func (c *attemptContext) Value(key any) any {
	if key == (attemptKey{}) {
		return c
	}
	return c.Context.Value(key)
}

func nearestAttempt(ctx context.Context) *attemptContext {
	c, _ := ctx.Value(attemptKey{}).(*attemptContext)
	return c
}

// WithAttempt returns a context that carries a, for AttemptFrom. Set it as a
// policy's BeforeAttempt, and the operation can tell which attempt it is in.
//
// Once that attempt has failed and AfterAttempt has run, the context no longer
// holds the Err of the attempt before it.
func WithAttempt(ctx context.Context, a Attempt) context.Context {
	return &attemptContext{Context: ctx, attempt: a}
}

// AttemptFrom returns the Attempt that WithAttempt last put in ctx, if there is
// one. A policy puts none there unless its BeforeAttempt does, as that allocates.
func AttemptFrom(ctx context.Context) (Attempt, bool) {
	c := nearestAttempt(ctx)
	if c == nil {
		return Attempt{}, false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.attempt, true
}

// dropPreviousFailure clears the Err in what BeforeAttempt, when it was given
// before, added to make after. An error often holds its context, as through an
// *http.Response, so each failure of an endless loop would keep all the earlier ones.
func dropPreviousFailure(after, before context.Context) {
	enclosing := nearestAttempt(before)
	for own := nearestAttempt(after); own != nil && own != enclosing; own = nearestAttempt(own.Context) {
		own.mu.Lock()
		own.attempt.Err = nil
		own.mu.Unlock()
	}
}

func (p *Policy) hasAttemptHooks() bool { return p.BeforeAttempt != nil || p.AfterAttempt != nil }

// hookContext is a context with a hook for giving up. It is a type of its own,
// not a context.WithValue, so that a server pays one allocation for each request.
type hookContext struct {
	context.Context
	hook func(*Error)
}

type giveUpKey struct{}

// WithGiveUpHook returns a context under which every loop that gives up calls f,
// after its own OnGiveUp. It lets the code around a request learn of give-ups deep
// inside it, under policies that it does not own.
//
// Loops on several goroutines may call f at once. Hooks that ctx already has run
// too, after f. A nil f adds nothing.
func WithGiveUpHook(ctx context.Context, f func(*Error)) context.Context {
	if f == nil {
		return ctx
	}
	return &hookContext{ctx, f}
}

func (c *hookContext) Value(key any) any {
	if key == (giveUpKey{}) {
		return c
	}
	return c.Context.Value(key)
}

func nearestHook(ctx context.Context) *hookContext {
	c, _ := ctx.Value(giveUpKey{}).(*hookContext)
	return c
}

// notifyGiveUp returns e, with the failure of OnGiveUp if it had one.
func (p *Policy) notifyGiveUp(ctx context.Context, e *Error) *Error {
	if p.OnGiveUp != nil || p.Logger != nil {
		ctx = deadline.Detach(ctx)
	}
	if p.OnGiveUp != nil {
		if err := p.OnGiveUp(ctx, e); err != nil && err != error(e) {
			// err may wrap e, so storing it in e itself would make a cycle.
			withHook := *e
			withHook.GiveUpErr = err
			e = &withHook
		}
	}
	for c := nearestHook(ctx); c != nil; c = nearestHook(c.Context) {
		c.hook(e)
	}
	p.logger().gaveUp(ctx, e)
	return e
}

var errPanicked = errors.New("the operation panicked, or ended its goroutine")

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
	routine := e.Reason == ReasonCanceled || e.Reason == ReasonShutdown || e.Reason == ReasonPermanent && e.Attempts == 1
	if routine && e.unknown == nil {
		level = slog.LevelInfo // nothing was wrong that the caller does not know
	}
	if !l.enabled(ctx, level) {
		return
	}
	attrs := []slog.Attr{
		slog.String("reason", e.Reason.String()), slog.Int("attempts", e.Attempts),
		slog.Duration("elapsed", e.Elapsed), slog.Any("error", redact.Error(e.Err)),
	}
	if e.unknown != nil {
		attrs = append(attrs, slog.Bool("outcome_unknown", true))
	}
	if e.GiveUpErr != nil {
		attrs = append(attrs, slog.Any("give_up_error", redact.Error(e.GiveUpErr)))
	}
	l.write(ctx, level, "gave up", attrs...)
}

// invalidPolicy is never silent, as Next has no other way to say what is wrong.
func (l logger) invalidPolicy(err error) {
	l.out = cmp.Or(l.out, slog.Default())
	l.write(context.Background(), slog.LevelError, "invalid policy", slog.Any("error", err))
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
