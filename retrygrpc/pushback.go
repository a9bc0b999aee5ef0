package retrygrpc

import (
	"context"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/retry/retry"
)

// UnaryPushback is a grpc.UnaryServerInterceptor that tells clients not to retry
// what this server has retried already. In a chain of three services that each
// make 5 attempts, the one that is down then gets 5 calls instead of 125.
//
// If any retry loop gave up under the call's context, and the handler then fails
// with a code that is not permanent, it adds the trailer grpc-retry-pushback-ms: -1,
// unless the handler has set that trailer. It does the same if the handler returns
// an Interceptor's error that came with that trailer.
//
// These do not count as giving up: a cancellation; a shutdown; a loop that was
// polling; a permanent failure, such as a cache miss; and a single attempt that
// was neither throttled nor told to wait. The last three do if the outcome is unknown.
//
// gRPC's built-in retries stop on that trailer. For what an Interceptor does, see
// https://github.com/retry/retry/blob/main/docs/overload.md#between-services.
//
// Chain it ahead of server interceptors that run retry loops, or that turn errors
// into statuses.
func UnaryPushback(ctx context.Context, req any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	w := new(giveUpWatch)
	reply, err := handler(retry.WithGiveUpHook(ctx, w.note), req)
	w.pushBack(ctx, err)
	return reply, err
}

// StreamPushback is a grpc.StreamServerInterceptor that does for streams what
// [UnaryPushback] does. It hears of the loops that run under the stream's Context.
func StreamPushback(srv any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	w := &watchedStream{ServerStream: stream}
	w.ctx = retry.WithGiveUpHook(stream.Context(), w.note)
	err := handler(srv, w)
	w.pushBack(w.ctx, err)
	return err
}

var (
	_ grpc.UnaryServerInterceptor  = UnaryPushback
	_ grpc.StreamServerInterceptor = StreamPushback
)

type watchedStream struct {
	grpc.ServerStream
	giveUpWatch
	ctx context.Context
}

func (w *watchedStream) Context() context.Context { return w.ctx }

// giveUpWatch remembers whether the retries of one call were spent on this server.
type giveUpWatch struct{ spent atomic.Bool }

func (w *giveUpWatch) note(e *retry.Error) {
	if spentRetries(e) {
		w.spent.Store(true)
	}
}

// spentRetries reports whether a client's retry would repeat what e gave up on. It is
// retryhttp's rule, which this module cannot import. A test holds both to the same cases.
func spentRetries(e *retry.Error) bool {
	_, hinted := retry.RetryAfter(e)
	switch {
	case e.Reason == retry.ReasonCanceled, e.Reason == retry.ReasonShutdown: // another replica may do better
		return false
	case matches(e, retry.ErrOutcomeUnknown):
		return true
	case e.Reason == retry.ReasonPermanent, matches(e, retry.ErrNotReady): // polls are no failures
		return false
	}
	return e.Attempts > 1 || hinted || e.Reason == retry.ReasonThrottled
}

// matches is errors.Is, which would panic on some nil pointers.
func matches(err, target error) bool {
	return retry.Match(retry.ClassPermanent, target)(err) == retry.ClassPermanent
}

// pushBack sets the trailer, if the handler's result calls for it.
func (w *giveUpWatch) pushBack(ctx context.Context, err error) {
	if err == nil || !w.spent.Load() && !matches(err, errRefused) || sentAsPermanent(err) {
		return
	}
	// To see the handler's SetTrailer by wrapping this stream would break grpc.SetSendCompressor.
	stream, readable := grpc.ServerTransportStreamFromContext(ctx).(interface{ Trailer() metadata.MD })
	if readable && len(stream.Trailer()[pushbackKey]) > 0 {
		return
	}
	_ = grpc.SetTrailer(ctx, metadata.Pairs(pushbackKey, "-1")) // it fails only if the client has gone
}

// sentAsPermanent judges the code that grpc-go will send for err, as a client
// sees none of the marks in err itself.
func sentAsPermanent(err error) bool {
	st, ok := status.FromError(err)
	if !ok {
		st = status.FromContextError(err)
	}
	return retry.Classify(status.Error(st.Code(), "")) == retry.ClassPermanent
}
