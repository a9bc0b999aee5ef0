package retryhttp

import (
	"context"
	"net/http"

	"github.com/retry/retry/internal/errtree"
	"github.com/retry/retry/internal/limit"
)

// tether ties a request to a context that will not outlive it, such as an
// attempt's. Sending the request with that context itself would break the
// response's body when the attempt returns.
//
// It is the request's new context: it has the short-lived one's values, and ends
// with it until untie. It always ends with the request's own.
type tether struct {
	context.Context
	cancel context.CancelCauseFunc
	short  context.Context
	values context.Context // of short, without its end
	stop   func() bool
}

func newTether(short context.Context, req *http.Request) (*tether, *http.Request) {
	t := &tether{short: short, values: limit.Detach(short)}
	t.Context, t.cancel = context.WithCancelCause(req.Context())
	t.stop = limit.OnDone(short, func() { t.cancel(context.Cause(short)) })
	return t, req.WithContext(t)
}

// Value implements context.Context.
func (t *tether) Value(key any) any {
	if value := t.values.Value(key); value != nil {
		return value
	}
	return t.Context.Value(key) // which is also how package context finds the cause
}

// untie takes the outcome of the request, and lets its body live until it is
// closed. If the short-lived context has ended, that is the outcome instead.
func (t *tether) untie(resp *http.Response, err error) (*http.Response, error) {
	if t == nil {
		return resp, err
	}
	if t.stop() && err == nil {
		resp.Body = wrapBody(resp.Body, t.cancel, false)
		return resp, nil
	}
	t.cancel(nil)
	if err == nil { // the headers came, but too late to save the body
		resp.Body.Close()
		err = context.Canceled
	}
	if limit.Err(t.short) != nil && errtree.Is(err, context.Canceled) {
		err = context.Cause(t.short) // a timeout must not pass for a cancellation
	}
	return nil, err
}
