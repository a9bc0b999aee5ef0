package retrygrpc

import (
	"context"
	"reflect"

	"google.golang.org/grpc"

	"github.com/retry/retry/retryhedge"
)

// unary is the state of one unary call.
type unary struct {
	call
	req, reply any
	cc         *grpc.ClientConn
	invoker    grpc.UnaryInvoker
	hedger     *retryhedge.Hedger // nil unless this call may be hedged

	repeatable bool          // what safeToRepeat said
	blank      reflect.Value // the reply as it came, if it has no Reset method
	last       outcome
}

// outcome is how one use of the invoker went. At most one of final and failure is set.
type outcome struct {
	*received
	original error // from the invoker
	final    error // for the caller
	failure  error // for the policy
}

func (u *unary) run(ctx context.Context) error {
	if err := validateHedger(ctx, u.hedger); err != nil {
		return invalid(err)
	}
	u.repeatable = u.safeToRepeat()
	u.saveReply()
	if err := u.policy.Do(ctx, u.attempt); err != nil {
		return gaveUp(ctx, err, u.last.original)
	}
	return u.last.final
}

func (u *unary) attempt(ctx context.Context) error {
	if u.last.received != nil {
		u.resetReply()
	}
	switch {
	case u.hedger != nil:
		u.last = hedge(ctx, *u)
	case u.repeatable:
		u.last = u.invokeSafe(ctx, u.reply)
	default:
		u.last = u.invokeUnsafe(ctx)
	}
	u.opts.deliver(u.last.received)
	return u.last.failure
}

// invokeSafe pays for no sendTrace. The call may be repeated whether it was sent or
// not, so that only decides whether its status can be the server's.
func (u *unary) invokeSafe(ctx context.Context, reply any) outcome {
	a := new(struct { // one allocation for both
		received
		opts [4]grpc.CallOption
	})
	err := u.invoker(ctx, u.method, u.req, reply, u.cc, u.opts.forAttempt(a.opts[:0], &a.received)...)
	if err == nil {
		return outcome{received: &a.received}
	}
	return u.failed(&a.received, failure{err: err, neverSent: !a.opened(), trailer: a.trailer, ctxErr: ctx.Err()})
}

func (u *unary) invokeUnsafe(ctx context.Context) outcome {
	w := &sendTrace{Context: ctx}
	err := u.invoker(w, u.method, u.req, u.reply, u.cc, w.options(u.opts)...)
	if err == nil {
		return outcome{received: &w.received}
	}
	return u.failed(&w.received, w.failure(err))
}

func (u *unary) failed(r *received, f failure) outcome {
	final, err := u.judge(f, u.repeatable)
	if final {
		return outcome{received: r, original: f.err, final: err}
	}
	return outcome{received: r, original: f.err, failure: err}
}

// resetter is any generated message.
type resetter interface{ Reset() }

// saveReply notes the value of a custom codec's reply. To zero it later would not
// do, as it may hold the place to decode into.
func (u *unary) saveReply() {
	if _, ok := u.reply.(resetter); ok {
		return
	}
	if v := reflect.ValueOf(u.reply); v.Kind() == reflect.Pointer && !v.IsNil() {
		u.blank = reflect.New(v.Type().Elem()).Elem()
		u.blank.Set(v.Elem())
	}
}

// resetReply drops a message that came before a failure.
func (u *unary) resetReply() {
	if u.blank.IsValid() {
		reflect.ValueOf(u.reply).Elem().Set(u.blank)
	} else if reply, ok := u.reply.(resetter); ok && !isNilPointer(reply) {
		reply.Reset()
	}
}
