package retrygrpc

import (
	"context"
	"sync/atomic"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/retry/retry/retryhedge"
)

// mayHedge reports whether two copies of the call may run at once. Idempotent is
// not enough: a write that lost the race could land after the caller's next one.
func (u *unary) mayHedge() bool {
	if u.hedger == nil {
		return false
	}
	_, canMakeAnother := u.reply.(proto.Message)
	return canMakeAnother && !isNilPointer(u.reply) && declaredLevel(u.method) == descriptorpb.MethodOptions_NO_SIDE_EFFECTS
}

// hedgedCopy is how one copy of a call went. It is also the error of one that
// failed, because retryhedge.Do returns no result with an error.
type hedgedCopy struct {
	outcome
	reply proto.Message
}

func (c *hedgedCopy) Error() string { return c.failure.Error() }
func (c *hedgedCopy) Unwrap() error { return c.failure }

// hedge is invoke with a second copy if the first is slow. It takes u by value,
// because a *unary here would escape to the heap in calls with no Hedger too.
func hedge(ctx context.Context, u unary) outcome {
	reply := u.reply.(proto.Message)
	replyType := reply.ProtoReflect().Type() // now, as the first copy is about to write to reply
	var replyTaken atomic.Bool

	chosen, err := retryhedge.Do(ctx, u.hedger, func(ctx context.Context) (*hedgedCopy, error) {
		c := &hedgedCopy{reply: reply}
		if replyTaken.Swap(true) {
			c.reply = replyType.New().Interface()
		}
		if c.outcome = u.invoke(ctx, c.reply); c.failure != nil {
			return nil, c
		}
		return c, nil
	})
	if failed, ok := err.(*hedgedCopy); ok {
		chosen = failed
	} else if err != nil { // the Hedger is invalid
		return outcome{received: &received{}, original: status.Error(codes.Internal, err.Error()), failure: err}
	}

	if chosen.reply != reply {
		proto.Reset(reply)
		proto.Merge(reply, chosen.reply)
	}
	return chosen.outcome
}
