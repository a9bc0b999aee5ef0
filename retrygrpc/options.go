package retrygrpc

import (
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"

	"github.com/retry/retry"
)

// WithPolicy makes a call follow p instead of the Interceptor's policy. It
// replaces that policy whole, hooks and Throttle too. Of several, the last counts.
// Without an Interceptor it does nothing.
func WithPolicy(p retry.Policy) grpc.CallOption { return &policyOption{policy: p} }

// Idempotent says that a call is safe to repeat, whatever its method: for
// instance, because its request has an idempotency key that the server checks.
// Without an Interceptor it does nothing.
func Idempotent() grpc.CallOption { return idempotentOption{} }

type policyOption struct {
	grpc.EmptyCallOption
	policy retry.Policy
}

type idempotentOption struct{ grpc.EmptyCallOption }

// callOptions are the options that the caller gave.
type callOptions []grpc.CallOption

// received is where grpc-go puts one attempt's metadata. It does so only if a
// stream was opened, so each attempt needs a fresh one.
type received struct {
	header, trailer metadata.MD
	peer            peer.Peer
}

// opened reports whether grpc-go has finished a stream. It sets the trailer then
// even if none came, while a connection from a custom dialer may have no address.
func (r *received) opened() bool { return r.peer.Addr != nil || r.trailer != nil }

// forAttempt appends the options of one attempt to opts. Those that write to the
// caller's variables write to r instead, and OnFinish is left for the call's end.
func (o callOptions) forAttempt(opts []grpc.CallOption, r *received) []grpc.CallOption {
	for _, opt := range o {
		switch opt.(type) {
		case grpc.HeaderCallOption:
			opts = append(opts, grpc.Header(&r.header))
		case grpc.TrailerCallOption, grpc.PeerCallOption, grpc.OnFinishCallOption, *policyOption, idempotentOption:
		default:
			opts = append(opts, opt)
		}
	}
	return append(opts, grpc.Trailer(&r.trailer), grpc.Peer(&r.peer))
}

// deliver sets the caller's variables.
func (o callOptions) deliver(r *received) {
	for _, opt := range o {
		switch opt := opt.(type) {
		case grpc.HeaderCallOption:
			*opt.HeaderAddr = r.header
		case grpc.TrailerCallOption:
			*opt.TrailerAddr = r.trailer
		case grpc.PeerCallOption:
			*opt.PeerAddr = r.peer
		}
	}
}

// finish runs the caller's OnFinish callbacks.
func (o callOptions) finish(err error) {
	for _, opt := range o {
		if opt, ok := opt.(grpc.OnFinishCallOption); ok {
			opt.OnFinish(err)
		}
	}
}
