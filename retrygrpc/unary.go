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
	hedger     *retryhedge.Hedger

	blank reflect.Value // the reply as it came, if it has no Reset method
	last  outcome
}

// outcome is how one use of the invoker went. At most one of answer and failure is set.
type outcome struct {
	*received
	original error // from the invoker
	answer   error // for the caller
	failure  error // for the policy
}

func (u *unary) run(ctx context.Context) error {
	u.saveReply()
	err := u.policy.Do(ctx, u.attempt)
	if err == nil {
		err = u.last.answer
	} else {
		err = gaveUp(ctx, err, u.last.original)
	}
	u.opts.finish(err)
	return err
}

func (u *unary) attempt(ctx context.Context) error {
	if u.last.received != nil {
		u.resetReply()
	}
	if u.mayHedge() {
		u.last = hedge(ctx, *u)
	} else {
		u.last = u.invoke(ctx, u.reply)
	}
	u.opts.deliver(u.last.received)
	return u.last.failure
}

func (u *unary) invoke(ctx context.Context, reply any) outcome {
	a := new(struct { // one allocation for both
		received
		opts [4]grpc.CallOption
	})
	err := u.invoker(ctx, u.method, u.req, reply, u.cc, u.opts.forAttempt(a.opts[:0], &a.received)...)
	if err == nil {
		return outcome{received: &a.received}
	}

	sent := a.peer.Addr != nil || a.trailer != nil
	answer, judged := u.judge(failure{err: err, sent: sent, trailer: a.trailer, ctxErr: ctx.Err()})
	if answer {
		return outcome{received: &a.received, original: err, answer: judged}
	}
	return outcome{received: &a.received, original: err, failure: judged}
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
