package retrygrpc

import (
	"context"
	"errors"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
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

// safeToRepeat is asked only after a failure, so that a success pays nothing for it.
func (c *call) safeToRepeat() bool {
	return c.idempotent || declaredLevel(c.method) != descriptorpb.MethodOptions_IDEMPOTENCY_UNKNOWN ||
		c.safe != nil && c.safe(c.method)
}

// failure is what is known of an attempt that failed.
type failure struct {
	err     error
	sent    bool // the request may have reached the server
	trailer metadata.MD
	ctxErr  error // of the context that the attempt ran under
}

// judge returns the error that stands for f, and whether it is an answer, which
// goes to the caller, and not a failure for the policy to decide on.
func (c *call) judge(f failure) (answer bool, err error) {
	e := newStatusError(f)
	if !f.sent {
		return false, e.orOriginal()
	}

	permanent := c.policy.ClassOf(e.orOriginal()) == retry.ClassPermanent
	safe, invited := c.safeToRepeat(), e.pushback.invites && !permanent
	mayRepeat := safe || invited
	// A status that comes in place of headers has at least a content-type with it.
	fromServer := !leavesDoubt(e.status.Code()) || len(f.trailer) > 0

	e.outcomeUnknown = !safe && mayHaveActed(f, invited)
	answer = !e.outcomeUnknown && (!mayRepeat || permanent && fromServer)
	if answer && retry.Classify(f.err) == retry.ClassPermanent {
		return true, f.err // no enclosing loop has a use for its hint
	}
	return answer, e.orOriginal()
}

// gaveUp returns the caller's error for a loop that ended with err. last is the
// error of the last attempt, or nil if there was none.
func gaveUp(ctx context.Context, err, last error) error {
	st := statusOf(last)
	if !errors.As(err, new(*retry.Error)) {
		st = status.New(codes.Internal, err.Error()) // the policy is invalid
	} else if ended := status.FromContextError(ctx.Err()); ended != nil && ended.Code() != st.Code() {
		st = ended
	}
	return &statusError{err: err, status: st}
}
