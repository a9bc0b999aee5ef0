// Package shoptest runs a real gRPC server on loopback, for tests.
package shoptest

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/retry/retry/retrygrpc/internal/shoppb"
)

// Server serves shop.Orders. Its handlers get the number of the call, from 1.
type Server struct {
	Unary   func(ctx context.Context, n int, req *shoppb.Order) (*shoppb.Order, error)
	Stream  func(n int, stream grpc.ServerStream) error
	Options []grpc.ServerOption

	port  net.Listener // held while the server is down, so that nobody else gets it
	calls atomic.Int64

	mu      sync.Mutex
	server  *grpc.Server // nil while it is down
	inbox   *inbox
	clients []net.Conn
}

// Start serves until the test ends, and returns s.
func (s *Server) Start(t testing.TB) *Server {
	var err error
	s.port, err = net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	s.Up()
	go s.accept()
	t.Cleanup(func() {
		s.port.Close()
		s.Down()
	})
	return s
}

// Calls returns how many calls have reached a handler.
func (s *Server) Calls() int { return int(s.calls.Load()) }

// Up starts a new grpc.Server on the same port.
func (s *Server) Up() {
	s.mu.Lock()
	defer s.mu.Unlock()
	server := grpc.NewServer(s.Options...)
	in := &inbox{Listener: s.port, conns: make(chan net.Conn), closed: make(chan struct{})}
	shoppb.RegisterOrdersServer(server, orders{s: s})
	s.server, s.inbox = server, in
	go func() { _ = server.Serve(in) }() // it fails only if it was stopped first
}

// Down stops the grpc.Server abruptly. Until Up, each new connection is closed at once.
func (s *Server) Down() {
	s.mu.Lock()
	server := s.server
	s.server, s.inbox = nil, nil
	s.mu.Unlock()
	if server != nil {
		server.Stop()
	}
}

// Cut closes the open connections.
func (s *Server) Cut() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, conn := range s.clients {
		conn.Close()
	}
	s.clients = nil
}

// Dial returns a connection that is quick to reconnect, and is closed with the test.
func (s *Server) Dial(t testing.TB, opts ...grpc.DialOption) *grpc.ClientConn {
	conn, err := grpc.NewClient("passthrough:///"+s.port.Addr().String(), append([]grpc.DialOption{
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: time.Millisecond, Multiplier: 1, MaxDelay: time.Millisecond},
			MinConnectTimeout: time.Minute,
		}),
	}, opts...)...)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() }) // the test may have closed it
	return conn
}

func (s *Server) accept() {
	for {
		conn, err := s.port.Accept()
		if err != nil {
			return
		}
		s.mu.Lock()
		in := s.inbox
		s.clients = append(s.clients, conn)
		s.mu.Unlock()
		if in == nil {
			conn.Close()
			continue
		}
		select {
		case in.conns <- conn:
		case <-in.closed:
			conn.Close()
		}
	}
}

// inbox is the listener of one grpc.Server.
type inbox struct {
	net.Listener
	conns  chan net.Conn
	closed chan struct{}
}

func (in *inbox) Accept() (net.Conn, error) {
	select {
	case conn := <-in.conns:
		return conn, nil
	case <-in.closed:
		return nil, net.ErrClosed
	}
}

func (in *inbox) Close() error {
	close(in.closed)
	return nil
}
