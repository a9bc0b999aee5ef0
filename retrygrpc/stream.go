package retrygrpc

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/retry/retry"
)

// stream is the grpc.ClientStream that the caller holds. Its methods wait for the
// policy's loop to settle on an attempt, and then pass through to that.
type stream struct {
	call
	desc     *grpc.StreamDesc
	cc       *grpc.ClientConn
	streamer grpc.Streamer

	ctx    context.Context // ends with the call, as the context of grpc-go's stream does
	cancel context.CancelFunc

	// The steps of a server stream, in order. Each is closed by one goroutine.
	opened    chan struct{} // the loop has opened a stream
	requested chan struct{} // the caller has set request, or will send none
	sent      chan struct{} // the loop has sent it
	request   any

	// The fields below done belong to the loop until that is closed.
	done     chan struct{}
	last     *streamAttempt // nil if the last attempt opened no stream
	original error          // of the last attempt
	err      error          // how the call ended, io.EOF included, if it did so in the loop
	heardEnd bool           // the loop has read the last stream to its end
	panicked any

	delivery sync.Once
}

func (s *stream) start(ctx context.Context) (grpc.ClientStream, error) {
	s.opts = slices.Clone(s.opts) // they outlive the call that gave them
	s.ctx, s.cancel = context.WithCancel(ctx)
	s.done = make(chan struct{})
	if s.desc.ClientStreams {
		s.loop(ctx)
		close(s.done)
		if s.err != nil {
			return nil, s.err
		}
		return s, nil
	}

	// The request comes only after this call has returned, and one loop must span both.
	s.opened, s.requested, s.sent = make(chan struct{}), make(chan struct{}), make(chan struct{})
	go func() {
		defer close(s.done)
		defer s.keepPanic()
		s.loop(ctx)
	}()
	if !s.reaches(s.opened) {
		return nil, s.err
	}
	return s, nil
}

// keepPanic saves a panic for the caller's goroutine, where a server can recover it.
func (s *stream) keepPanic() {
	s.panicked = recover()
	if err, ok := s.panicked.(runtime.Error); ok { // which is of little use without its stack
		s.panicked = fmt.Errorf("%w\n\n%s", err, debug.Stack())
	}
}

var errHookExited = status.Error(codes.Internal, "retrygrpc: a hook or an interceptor did not return")

func (s *stream) loop(ctx context.Context) {
	result := errHookExited // after a panic or runtime.Goexit
	defer func() { s.settle(result) }()
	if err := s.policy.Do(ctx, s.attempt); err != nil {
		result = gaveUp(ctx, err, s.original)
	} else {
		result = s.err
	}
}

// settle makes the last attempt the call's own. err is nil if that goes on.
func (s *stream) settle(err error) {
	s.err = err
	if err != nil {
		defer s.cancel()
	}
	if s.last == nil {
		s.opts.deliver(&received{})
		s.opts.finish(err)
		return
	}
	if s.heardEnd {
		s.deliver()
	}
	s.last.afterFinish(func(end error) {
		if err != nil && err != io.EOF {
			end = err
		}
		s.deliver()
		s.opts.finish(end)
		if end != nil {
			s.cancel() // the caller may never call RecvMsg
		}
	})
}

// deliver sets the caller's variables from the finished stream. After a cancellation,
// grpc-go may call OnFinish only when RecvMsg has returned, so whichever is first does it.
func (s *stream) deliver() { s.delivery.Do(func() { s.opts.deliver(&s.last.received) }) }

// attempt returns nil if the stream is now the caller's, or has given its answer.
func (s *stream) attempt(ctx context.Context) error {
	var f failure
	s.last, f = s.open(ctx)
	if f.err == nil && !s.desc.ClientStreams {
		f = s.ask(s.last)
	}
	s.original, s.heardEnd = f.err, f.sent
	if f.err == nil || f.err == io.EOF && f.sent {
		s.err = f.err
		return nil
	}
	if s.last != nil {
		s.last.cancel()
	}
	answer, err := s.judge(f)
	if answer {
		s.err = err
		return nil
	}
	return err
}

// ask sends the request of a server stream, and waits for the headers.
func (s *stream) ask(a *streamAttempt) failure {
	closeOnce(s.opened)
	select {
	case <-s.requested:
	case <-s.ctx.Done():
		return failure{err: status.FromContextError(s.ctx.Err()).Err(), ctxErr: s.ctx.Err()}
	case <-a.finished: // the ClientConn was closed
		return failure{err: a.end, ctxErr: s.ctx.Err()}
	}
	if s.request != nil {
		if err := a.SendMsg(s.request); err != nil && err != io.EOF {
			return failure{err: err, ctxErr: s.ctx.Err()}
		}
	}
	_ = a.CloseSend() // its failure is the stream's, which comes below
	closeOnce(s.sent)

	header, err := a.Header()
	if header == nil && err == nil { // the stream has ended, and RecvMsg says how
		if err = a.RecvMsg(new(emptypb.Empty)); err == nil {
			err = retry.Permanent(status.Error(codes.Internal, "retrygrpc: a later interceptor's stream has a message but no headers"))
		}
	}
	if err == nil {
		return failure{}
	}
	return failure{err: err, sent: true, trailer: a.Trailer(), ctxErr: s.ctx.Err()}
}

// reaches waits for a step, and reports false if the loop ended short of it.
func (s *stream) reaches(step chan struct{}) bool {
	select {
	case <-step:
		return true
	case <-s.done:
		_ = s.wait() // for its panic
		return isClosed(step)
	}
}

// wait waits for the loop, and returns the call's end, or nil if s.last goes on.
func (s *stream) wait() error {
	<-s.done
	if s.panicked != nil {
		panic(s.panicked)
	}
	return s.err
}

func (s *stream) SendMsg(m any) error {
	if s.desc.ClientStreams {
		err := s.last.SendMsg(m)
		if err == nil || err == io.EOF {
			return err
		}
		return s.lateFailure(err, nil)
	}

	if isClosed(s.requested) {
		return status.Error(codes.Internal, "retrygrpc: SendMsg called after the request was sent or CloseSend was called")
	}
	if message, ok := m.(proto.Message); ok {
		m = proto.Clone(message) // the caller may reuse its own before a retry
	}
	s.request = m
	close(s.requested)
	if !s.reaches(s.sent) {
		return s.err
	}
	return nil
}

func (s *stream) CloseSend() error {
	if s.desc.ClientStreams {
		return s.last.CloseSend()
	}
	closeOnce(s.requested)
	return nil
}

func (s *stream) RecvMsg(m any) error {
	if err := s.wait(); err != nil {
		return err
	}
	err := s.last.RecvMsg(m)
	if err != nil && err != io.EOF {
		err = s.lateFailure(err, s.last.Trailer())
	}
	if err != nil || !s.desc.ServerStreams {
		s.deliver()
		s.cancel()
	}
	return err
}

// lateFailure prepares an error that comes after the loop for an enclosing one.
func (s *stream) lateFailure(err error, trailer metadata.MD) error {
	_, err = s.judge(failure{err: err, sent: true, trailer: trailer})
	return err
}

func (s *stream) Header() (metadata.MD, error) {
	if s.wait() != nil {
		return nil, nil // as in grpc-go, RecvMsg has the status
	}
	return s.last.Header()
}

func (s *stream) Trailer() metadata.MD {
	if !isClosed(s.done) || s.last == nil {
		return nil
	}
	return s.last.Trailer()
}

// Context does not wait, because tracing interceptors ask for it at once. Until the
// headers have come, it has no peer.
func (s *stream) Context() context.Context {
	if !isClosed(s.done) || s.last == nil {
		return s.ctx
	}
	return s.last.Context()
}

func isClosed(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// closeOnce is for a channel that only one goroutine closes.
func closeOnce(c chan struct{}) {
	if !isClosed(c) {
		close(c)
	}
}
