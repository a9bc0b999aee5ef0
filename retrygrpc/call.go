package retrygrpc

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/retry/retry"
)

// call is what a unary call and a stream have in common: their settings, and the
// rules for what may be repeated.
type call struct {
	policy     retry.Policy
	method     string
	opts       callOptions
	safe       func(fullMethod string) bool
	idempotent bool
}

func (c *call) configure(i *Interceptor, method string, opts []grpc.CallOption) {
	c.policy, c.safe, c.method, c.opts = i.Policy, i.Safe, method, opts
	for _, opt := range opts {
		switch opt := opt.(type) {
		case *policyOption:
			c.policy = opt.policy
		case idempotentOption:
			c.idempotent = true
		}
	}
	if c.policy.Name == "" {
		c.policy.Name = method
	}
}

func (c *call) safeToRepeat() bool {
	return c.idempotent || c.safe != nil && c.safe(c.method) ||
		declaredLevel(c.method) != descriptorpb.MethodOptions_IDEMPOTENCY_UNKNOWN
}

// judge returns the error that stands for f, and whether it is final. A final
// status goes straight to the caller, and any other is for the policy to decide on.
func (c *call) judge(f failure, safe bool) (final bool, err error) {
	e := newStatusError(f)
	if f.neverSent {
		return false, e.orOriginal()
	}

	permanent := c.policy.ClassOf(e.orOriginal()) == retry.ClassPermanent
	invited := f.invited() && !permanent
	switch {
	case !safe && mayHaveActed(f, invited):
		e.outcomeUnknown = true
	case !safe && !invited:
		final = true
	default:
		// What an inner loop gave up on is a failure, even if it must not be retried now.
		final = permanent && f.fromServer() && !holdsGiveUp(f.err)
	}
	if final && retry.Classify(f.err) == retry.ClassPermanent {
		return true, f.err // no enclosing loop has a use for its pushback
	}
	return final, e.orOriginal()
}

// gaveUp returns the caller's error for a loop that ended with err. last is the
// error of the last attempt, or nil if there was none.
func gaveUp(ctx context.Context, err, last error) error {
	if !holdsGiveUp(err) {
		return invalid(err)
	}
	if last == nil { // the time ran out before the first attempt had its turn
		last = status.FromContextError(context.DeadlineExceeded).Err()
	}
	st := statusOf(last)
	if ended := status.FromContextError(ctx.Err()); ended != nil && ended.Code() != st.Code() {
		st = ended
	}
	return &statusError{err: err, status: st}
}

// invalid returns the caller's error for a Policy or a Hedger that is not valid.
func invalid(err error) error {
	return &statusError{err: err, status: status.New(codes.Internal, err.Error())}
}
