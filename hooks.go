package retry

import "context"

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
