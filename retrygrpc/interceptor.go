// Package retrygrpc retries gRPC calls, and only those that are safe to repeat.
//
//	retries := retrygrpc.Interceptor{Policy: retry.Policy{Budget: 30 * time.Second}}
//	conn, err := grpc.NewClient(target, grpc.WithTransportCredentials(creds),
//		grpc.WithChainUnaryInterceptor(retries.Unary),
//		grpc.WithChainStreamInterceptor(retries.Stream))
//
// A method is safe to repeat if its .proto file gives it an idempotency_level of
// NO_SIDE_EFFECTS or IDEMPOTENT. Few files do, so name the other safe methods in
// [Interceptor.Safe], or pass [Idempotent] to a call.
//
// Any other call is retried only if it was never sent, or if the server invites a
// retry: it sends no headers, and a grpc-retry-pushback-ms trailer of 0 or more.
// A code such as Unavailable does not prove that the server did nothing, because
// handlers pass on the codes of the services that they call. If the server may
// have acted, the error matches [retry.ErrOutcomeUnknown].
//
// That trailer and a status's RetryInfo set the shortest wait before a retry. On a
// server, [UnaryPushback] and [StreamPushback] use the trailer to keep the retries
// of a chain of services from multiplying.
//
// See https://github.com/retry/retry/blob/main/docs/grpc.md.
package retrygrpc

import (
	"context"

	"google.golang.org/grpc"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhedge"
)

// Interceptor retries the calls of a gRPC client. Set its fields first, and then
// install its methods Unary and Stream, which copy it. The zero Interceptor uses
// the zero Policy. It is safe for concurrent use.
//
// Interceptors that are chained before it see each call once, and those after it
// see each attempt. The latter must pass on the context and the call options that
// they are given, because those tell this one whether a request was sent.
type Interceptor struct {
	// Policy applies to each call that has none from WithPolicy. If it has no Name,
	// it takes the method's, such as "/shop.Orders/Get". The status package can
	// read the errors that its classifier and hooks get.
	Policy retry.Policy

	// Safe names more methods that are safe to repeat, besides those whose .proto
	// file says so. It gets a name such as "/shop.Orders/Get", and may be called
	// for every call. Nil names none.
	Safe func(fullMethod string) bool

	// Hedger, if set, sends a second copy of a slow attempt, and the first response
	// wins. It applies to unary methods whose .proto file says NO_SIDE_EFFECTS, and
	// whose reply is a proto.Message: Safe and Idempotent do not extend it.
	//
	// Each copy has its own reply and metadata. They share the request, so later
	// interceptors must not change that. Nil means no hedging.
	Hedger *retryhedge.Hedger
}

var (
	_ grpc.UnaryClientInterceptor  = Interceptor{}.Unary
	_ grpc.StreamClientInterceptor = Interceptor{}.Stream
)

// Unary is a grpc.UnaryClientInterceptor. It makes the call until it gets a final
// response or the policy gives up. Budget and AttemptTimeout reach the server as
// the attempt's deadline.
//
// A permanent status from the server, such as NotFound, is a final response: it is
// returned untouched, and the policy counts it as a success. Aborted is final too
// for a call that is not safe to repeat.
//
// When the policy gives up, on Shutdown too, errors.As finds the *retry.Error, and
// status.FromError gives the last attempt's status. It gives Canceled or
// DeadlineExceeded instead if ctx has ended, or if there was no time for an attempt.
//
// The reply and the options Header, Trailer and Peer hold the values of the last
// attempt alone. OnFinish runs once.
func (i Interceptor) Unary(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn,
	invoker grpc.UnaryInvoker, opts ...grpc.CallOption,
) error {
	u := unary{req: req, reply: reply, cc: cc, invoker: invoker}
	u.configure(&i, method, opts)
	if i.Hedger != nil && mayHedge(method, reply) {
		u.hedger = i.Hedger
	}
	err := u.run(ctx)
	u.opts.finish(err)
	return err
}

// Stream is a grpc.StreamClientInterceptor. Its errors are like those of Unary.
//
// A server stream is retried until its headers arrive, which is with its first
// message at the latest, so no message is delivered twice. The call returns once
// the request is sent. The attempts and the policy's hooks run on another
// goroutine, and a panic there reaches the caller of the stream's methods. Only the
// request is kept for a retry, as a copy if it is a proto.Message. Until the
// headers arrive, the stream's Context has no peer.
//
// Client streams and two-way streams are retried only while they cannot be opened.
//
// Budget and AttemptTimeout limit only the opening of a stream. An open one lives
// until it ends or ctx does. A later failure is the caller's to retry: its error
// has the wait that the server asked for, and says if the outcome is unknown.
func (i Interceptor) Stream(ctx context.Context, desc *grpc.StreamDesc, cc *grpc.ClientConn, method string,
	streamer grpc.Streamer, opts ...grpc.CallOption,
) (grpc.ClientStream, error) {
	s := &stream{desc: desc, cc: cc, streamer: streamer}
	s.configure(&i, method, opts)
	return s.start(ctx)
}
