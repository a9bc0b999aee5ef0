package retrygrpc

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhedge"
)

// mayHedge reports whether two copies of a call may run at once. Idempotent is
// not enough: a write that lost the race could land after the caller's next one.
func mayHedge(method string, reply any) bool {
	_, canMakeAnother := reply.(proto.Message)
	return canMakeAnother && !isNilPointer(reply) && declaredLevel(method) == descriptorpb.MethodOptions_NO_SIDE_EFFECTS
}

// validateHedger returns the error of an invalid Hedger, before any hook has run.
// Only retryhedge.Do has that error, and it would count a call of a valid one, so
// the bounds stand here again. A test holds the two to the same cases.
func validateHedger(ctx context.Context, h *retryhedge.Hedger) error {
	if h == nil || h.Extra >= 0 && h.Extra <= 1 && h.After >= 0 {
		return nil
	}
	_, err := retryhedge.Do(ctx, h, func(context.Context) (none struct{}, _ error) { return none, nil })
	return err
}

// hedgedCopy is how one copy of a call went. It is also the error of one that
// failed, because retryhedge.Do returns no result with an error.
type hedgedCopy struct {
	outcome
	reply proto.Message
}

func (c *hedgedCopy) Error() string { return fmt.Sprint(c.failure) }
func (c *hedgedCopy) Unwrap() error { return c.failure }

// hedge is invokeSafe with a second copy if the first is slow. It takes u by value,
// because a *unary here would escape to the heap in calls with no Hedger too.
func hedge(ctx context.Context, u unary) outcome {
	reply := u.reply.(proto.Message)
	replyType := reply.ProtoReflect().Type() // now, as the first copy is about to write to reply
	var race struct {
		started atomic.Int32
		copies  [2]hedgedCopy
	}

	chosen, err := retryhedge.Do(ctx, u.hedger, func(ctx context.Context) (*hedgedCopy, error) {
		n := race.started.Add(1)
		c := &race.copies[n-1]
		if c.reply = reply; n > 1 {
			c.reply = replyType.New().Interface()
		}
		if c.outcome = u.invokeSafe(ctx, c.reply); c.failure != nil {
			return nil, c
		}
		return c, nil
	})
	if err != nil {
		var earlier *hedgedCopy
		errors.As(err, &earlier) // the Hedger is valid, so Do has no error of its own
		chosen = longestWait(earlier, race.copies[:])
	}

	if chosen.reply != reply {
		proto.Reset(reply)
		proto.Merge(reply, chosen.reply)
	}
	return chosen.outcome
}

// longestWait returns the failed copy that was told to wait longest, or else chosen.
// Its status and trailer go with its wait: they say whether that is a rate limit or a refusal.
func longestWait(chosen *hedgedCopy, copies []hedgedCopy) *hedgedCopy {
	longest, _ := retry.RetryAfter(chosen.failure)
	for i := range copies {
		if wait, _ := retry.RetryAfter(copies[i].failure); wait > longest {
			chosen, longest = &copies[i], wait
		}
	}
	return chosen
}
