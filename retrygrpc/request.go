package retrygrpc

import (
	"fmt"
	"io"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/retry/retry"
)

// ask sends the request of a server stream once the caller has set it, and waits
// for the headers.
func (s *stream) ask(a *streamAttempt) failure {
	closeOnce(s.opened)
	select {
	case <-s.requested:
	case <-s.listening:
	case <-s.ctx.Done():
		return failure{err: status.FromContextError(s.ctx.Err()).Err(), neverSent: true, ctxErr: s.ctx.Err()}
	case <-a.finished: // the ClientConn was closed
		return failure{err: a.end, neverSent: true, ctxErr: s.ctx.Err()}
	}

	header := a.Header
	if !isClosed(s.requested) {
		// The caller listens first. A server that refuses the stream does not wait for
		// the request, and the caller may still send that from another goroutine.
		early := awaitHeader(a)
		header = early.result
		select {
		case <-s.requested:
		case <-early.done:
			f := s.hear(a, header)
			f.neverSent = len(f.trailer) == 0 // a handler that has ended did not need the request
			return f
		}
	}

	if err := a.sendRequest(s.request); err != nil {
		// grpc-go ends the stream if it cannot send. An interceptor may fail after it has.
		refused := isClosed(a.finished) && a.end != nil && len(a.trailer) == 0 &&
			strings.Contains(fmt.Sprint(err), statusOf(a.end).Message())
		return failure{err: err, neverSent: refused, ctxErr: s.ctx.Err()}
	}
	closeOnce(s.sent)
	return s.hear(a, header)
}

// sendRequest sends the one request of a server stream, or none if it is nil.
func (a *streamAttempt) sendRequest(request any) error {
	if request != nil {
		if err := a.SendMsg(request); err != nil && err != io.EOF {
			return err
		}
	}
	_ = a.CloseSend() // its failure is the stream's, which RecvMsg returns
	return nil
}

// hear waits for the headers, and returns how the stream ended if it has none.
func (s *stream) hear(a *streamAttempt, header func() (metadata.MD, error)) failure {
	md, err := header()
	if md == nil && err == nil {
		if err = a.RecvMsg(new(emptypb.Empty)); err == nil {
			err = retry.Permanent(status.Error(codes.Internal, "retrygrpc: a later interceptor's stream has a message but no headers"))
		}
	}
	if err == nil {
		return failure{}
	}
	s.heardEnd = true
	return failure{err: err, header: md, trailer: a.Trailer(), ctxErr: s.ctx.Err()}
}

// pendingHeader is a call of Header on a goroutine of its own, which ends with the stream.
type pendingHeader struct {
	done     chan struct{}
	header   metadata.MD
	err      error
	panicked any
}

func awaitHeader(a *streamAttempt) *pendingHeader {
	p := &pendingHeader{done: make(chan struct{}), err: errHookExited}
	go func() {
		defer close(p.done)
		defer keepPanic(&p.panicked)
		p.header, p.err = a.Header()
	}()
	return p
}

func (p *pendingHeader) result() (metadata.MD, error) {
	<-p.done
	if p.panicked != nil {
		panic(p.panicked)
	}
	return p.header, p.err
}
