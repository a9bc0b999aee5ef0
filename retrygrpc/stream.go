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

	listening  chan struct{} // the caller waits for the server, perhaps before it has set request
	listenOnce sync.Once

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
	s.listening = make(chan struct{})
	go func() {
		defer close(s.done)
		defer keepPanic(&s.panicked)
		s.loop(ctx)
	}()
	if !s.reaches(s.opened) {
		return nil, s.err
	}
	return s, nil
}

// keepPanic saves a panic for the caller's goroutine, where a server can recover it.
func keepPanic(into *any) {
	*into = recover()
	if err, ok := (*into).(runtime.Error); ok { // which is of little use without its stack
		*into = fmt.Errorf("%w\n\n%s", err, debug.Stack())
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

// attempt returns nil if the stream is now the caller's, or has given its final status.
func (s *stream) attempt(ctx context.Context) error {
	var f failure
	s.heardEnd = false
	s.last, f = s.open(ctx)
	if f.err == nil && !s.desc.ClientStreams {
		f = s.ask(s.last)
	}
	s.original = f.err
	if f.err == nil || f.err == io.EOF && s.heardEnd {
		s.err = f.err
		return nil
	}
	if s.last != nil {
		s.last.cancel()
	}
	final, err := s.judge(f, s.safeToRepeat())
	if final {
		s.err = err
		return nil
	}
	return err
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

// listen is wait for a caller who wants to hear from the server.
func (s *stream) listen() error {
	if !isClosed(s.done) && !isClosed(s.requested) {
		s.listenOnce.Do(func() { close(s.listening) })
	}
	return s.wait()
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
	return s.awaitSend()
}

// awaitSend returns once the request has been sent. If the server's headers came
// first, the loop has ended without it, and it is sent from here.
func (s *stream) awaitSend() error {
	switch {
	case s.reaches(s.sent):
		return nil
	case s.err != nil:
		return s.err
	}
	if err := s.last.sendRequest(s.request); err != nil {
		return s.lateFailure(err, nil)
	}
	return nil
}

func (s *stream) CloseSend() error {
	if s.desc.ClientStreams {
		return s.last.CloseSend()
	}
	if !isClosed(s.requested) {
		close(s.requested)
		_ = s.awaitSend() // as in grpc-go, RecvMsg has the status
	}
	return nil
}

func (s *stream) RecvMsg(m any) error {
	if err := s.listen(); err != nil {
		return err
	}
	err := s.last.RecvMsg(m)
	if err != nil && err != io.EOF {
		var trailer metadata.MD
		// After a reply too many, grpc-go leaves the stream open, and may yet write its trailer.
		if s.desc.ServerStreams || isClosed(s.last.finished) {
			trailer = s.last.Trailer()
		}
		err = s.lateFailure(err, trailer)
	}
	if err != nil || !s.desc.ServerStreams {
		s.deliver()
		s.cancel()
	}
	return err
}

// lateFailure prepares an error that comes after the loop for an enclosing one.
func (s *stream) lateFailure(err error, trailer metadata.MD) error {
	f := failure{err: err, trailer: trailer}
	if len(trailer) > 0 { // so the stream has ended, and Header cannot block
		f.header, _ = s.last.Header()
	}
	_, err = s.judge(f, s.safeToRepeat())
	return err
}

func (s *stream) Header() (metadata.MD, error) {
	if s.listen() != nil {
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
