package retrygrpc

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/retry/retry"
)

// failure is what is known of an attempt that failed.
type failure struct {
	err             error
	header, trailer metadata.MD
	neverSent       bool  // set only with proof: see mayHaveActed
	sentAgain       bool  // a later interceptor repeated a send that may have taken effect
	ctxErr          error // of the context that the attempt ran under
}

// mayHaveActed reports whether a failed attempt may have taken effect. It may have,
// unless one of these proves otherwise:
//
//   - The request was never sent. For a unary call, sendTrace.neverSent has the proofs.
//     A stream's messages pass through this package, so the proof is that grpc-go was
//     given none, or ended the stream instead of sending it (clientStream.SendMsg).
//   - The server invited a retry, with a pushback of 0 or more in place of headers.
//     Headers commit a call (gRFC A6, "When Retries are Valid"), and grpc-go reads no
//     pushback after them either (csAttempt.shouldRetry).
//   - The status rejects the request, by the meaning of its code in google.rpc.Code.
//
// The last two speak of one send, and say nothing of any before it.
func mayHaveActed(f failure, invited bool) bool {
	return f.sentAgain || !f.neverSent && !invited && !rejects(statusOf(f.err))
}

func (f failure) invited() bool { return f.header == nil && readPushback(f.trailer).invites }

// fromServer reports whether the status is known not to be grpc-go's own. One that
// comes in place of headers has at least a content-type with it.
func (f failure) fromServer() bool {
	return len(f.trailer) > 0 || !reportsBreakdown(statusOf(f.err))
}

// rejects reports whether st says that the request was turned down.
func rejects(st *status.Status) bool {
	switch code := st.Code(); {
	case reportsBreakdown(st), code >= 400 && code <= 599: // an HTTP status has no meaning in gRPC
		return false
	case code == codes.Aborted:
		return true
	}
	// With such a code, a status that is worth a retry was made by a client. The
	// handler has passed it on from a call of its own, and may have acted before that.
	return retry.Classify(st.Err()) == retry.ClassPermanent
}

// reportsBreakdown reports whether st is of a kind that grpc-go or a proxy makes when
// a call breaks down, at any stage: see doc/http-grpc-status-mapping.md and
// doc/PROTOCOL-HTTP2.md in grpc/grpc. Envoy follows the former for its 429 and 502 to 504.
func reportsBreakdown(st *status.Status) bool {
	switch st.Code() {
	case codes.Unavailable, codes.ResourceExhausted, codes.DeadlineExceeded, codes.Canceled, codes.Internal, codes.Unknown:
		return true
	}
	return strings.HasPrefix(st.Message(), "stream terminated by RST_STREAM") // one becomes PermissionDenied
}

// sendTrace watches an attempt of a unary call that is not safe to repeat. It is the
// attempt's context, and the target of its call options.
type sendTrace struct {
	context.Context
	received
	opts [6]grpc.CallOption // so that they need no allocation of their own

	deadlineRead atomic.Bool
	finished     bool // grpc-go has ended a send
	inDoubt      bool // the last such send may have taken effect
	sentAgain    bool // so may one before it
}

func (w *sendTrace) options(callers callOptions) []grpc.CallOption {
	return append(callers.forAttempt(w.opts[:0], &w.received), grpc.Header(&w.header), grpc.OnFinish(w.onFinish))
}

func (w *sendTrace) Deadline() (time.Time, bool) {
	w.deadlineRead.Store(true)
	return w.Context.Deadline()
}

// onFinish runs once for each time that a later interceptor calls its invoker.
func (w *sendTrace) onFinish(end error) {
	w.finished, w.sentAgain, w.inDoubt = true, w.inDoubt, true
	if end != nil {
		f := w.failure(end)
		w.inDoubt = mayHaveActed(f, f.invited())
	}
}

func (w *sendTrace) failure(err error) failure {
	return failure{
		err: err, header: w.header, trailer: w.trailer,
		neverSent: w.neverSent(err), sentAgain: w.sentAgain, ctxErr: w.Err(),
	}
}

// neverSent reports whether there is proof that the request did not leave. That the
// options are blank is none: grpc-go leaves them so after a second reply to a unary
// call (clientStreamWrapper.RecvMsg), and an interceptor may have dropped them.
func (w *sendTrace) neverSent(err error) bool {
	if w.opened() || strings.Contains(fmt.Sprint(err), "cardinality violation") {
		return false
	}
	if w.finished { // grpc-go ended the call before it had a stream (newClientStream)
		return true
	}
	// Or the call did not get as far as grpc-go, which fails only with a status, and
	// reads the deadline before it writes any headers (http2Client.createHeaderFields).
	_, hasStatus := findStatus(err)
	return !hasStatus || !w.deadlineRead.Load()
}
