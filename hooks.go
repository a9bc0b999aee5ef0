package retry

import "context"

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
	p.logger().gaveUp(ctx, e)
	return e
}
