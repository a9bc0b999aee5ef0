package retrygrpc

import (
	"context"
	"strings"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// streamAttempt is one of grpc-go's streams.
type streamAttempt struct {
	grpc.ClientStream
	received // may be read once the stream has finished
	cancel   context.CancelFunc

	mu       sync.Mutex
	finished chan struct{}
	end      error // set before finished is closed
	then     func(end error)
}

// open opens a stream that is tied to the attempt's context only until then. That
// context ends at the policy's limits, and when the attempt returns.
func (s *stream) open(attempt context.Context) (*streamAttempt, failure) {
	a := &streamAttempt{finished: make(chan struct{})}
	ctx, cancel := context.WithCancel(s.ctx)
	a.cancel = cancel
	opts := append(s.opts.forAttempt(nil, &a.received), grpc.OnFinish(a.onFinish))

	untie := context.AfterFunc(attempt, a.cancel)
	opened, err := s.streamer(withValues{ctx, context.WithoutCancel(attempt)}, s.desc, s.cc, s.method, opts...)
	cut := !untie()
	if err == nil && !cut {
		a.ClientStream = opened
		return a, failure{}
	}

	a.cancel()
	// The handler of a stream with no single request starts as soon as it is open.
	f := failure{err: err, neverSent: err != nil || !s.desc.ClientStreams, ctxErr: attempt.Err()}
	if err == nil {
		f.err = status.FromContextError(f.ctxErr).Err()
	} else if st := statusOf(err); f.ctxErr == context.DeadlineExceeded && st.Code() == codes.Canceled {
		// A timeout must not pass for a cancellation. The message may say why there is no connection.
		f.err = status.Error(codes.DeadlineExceeded, strings.Replace(st.Message(), context.Canceled.Error(), f.ctxErr.Error(), 1))
	}
	return nil, f
}

// onFinish is called by grpc-go, on any goroutine.
func (a *streamAttempt) onFinish(end error) {
	a.mu.Lock()
	first, then := !isClosed(a.finished), a.then
	if first { // a later interceptor may open several streams with the same options
		a.end = end
		close(a.finished)
	}
	a.mu.Unlock()
	if first && then != nil {
		then(end)
	}
}

// afterFinish calls f when the stream finishes, or now if it has.
func (a *streamAttempt) afterFinish(f func(end error)) {
	a.mu.Lock()
	finished := isClosed(a.finished)
	a.then = f
	a.mu.Unlock()
	if finished {
		f(a.end)
	}
}

// withValues ends with its Context, and has the values that BeforeAttempt added.
type withValues struct {
	context.Context
	values context.Context
}

// Value falls back on the Context for the key by which the context package finds
// a parent. WithoutCancel hides that one, and each child would need a goroutine.
func (c withValues) Value(key any) any {
	if v := c.values.Value(key); v != nil {
		return v
	}
	return c.Context.Value(key)
}
