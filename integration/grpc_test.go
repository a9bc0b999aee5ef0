package integration_test

import (
	"context"
	"crypto/tls"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/encoding/gzip"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/retry/retry"
	"github.com/retry/retry/integration/servers"
)

// startGRPC starts a server that answers any method with the result of answer.
func startGRPC(t *testing.T, addr string, creds credentials.TransportCredentials, answer func(context.Context) error) *grpc.Server {
	listener, err := net.Listen("tcp", addr)
	require.NoError(t, err)
	if creds.Info().SecurityProtocol == "tls" {
		listener = lingering{listener}
	}
	server := grpc.NewServer(grpc.Creds(creds), grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		if err := answer(stream.Context()); err != nil {
			return err
		}
		return stream.SendMsg(&emptypb.Empty{})
	}))
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return server
}

func callGRPC(t *testing.T, addr string, creds credentials.TransportCredentials) operation {
	conn, err := grpc.NewClient("passthrough:///"+addr, grpc.WithTransportCredentials(creds), grpc.WithConnectParams(grpc.ConnectParams{
		Backoff: backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1, MaxDelay: time.Second}, MinConnectTimeout: time.Minute,
	}))
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return func(ctx context.Context) error {
		return conn.Invoke(ctx, "/test.Service/Call", &emptypb.Empty{}, &emptypb.Empty{})
	}
}

func succeed(context.Context) error { return nil }

func TestEachGRPCCodeHasItsClass(t *testing.T) {
	t.Parallel()
	addr := servers.FreeAddr(t)
	var code, calls atomic.Uint32
	startGRPC(t, addr, insecure.NewCredentials(), func(context.Context) error {
		calls.Add(1)
		// The server's own words must not decide, whatever they quote.
		return status.Error(codes.Code(code.Load()), "x509: expired; rpc error: code = NotFound desc = connection reset")
	})
	call := callGRPC(t, addr, insecure.NewCredentials())

	retried := map[codes.Code]retry.Class{
		codes.Unknown: retry.ClassUnknown, codes.Internal: retry.ClassUnknown, codes.ResourceExhausted: retry.ClassOverloaded,
		codes.Unavailable: retry.ClassTransient, codes.Aborted: retry.ClassTransient, codes.DeadlineExceeded: retry.ClassTransient,
	}
	for c := codes.Canceled; c <= codes.Unauthenticated; c++ {
		code.Store(uint32(c))
		calls.Store(0)
		class, attempts := retry.ClassPermanent, 1
		if other, ok := retried[c]; ok {
			class, attempts = other, 5
		}
		err := instant().Do(t.Context(), call)
		assert.Equal(t, c, status.Code(err))
		assert.Equal(t, class, retry.Classify(err), c)
		assert.EqualValues(t, attempts, calls.Load(), c)
	}
}

func TestBadHandshakeIsTriedOnceOverGRPC(t *testing.T) {
	eachBadHandshake(t, func(t *testing.T, about string, server, client *tls.Config) {
		addr := servers.FreeAddr(t)
		startGRPC(t, addr, credentials.NewTLS(server), succeed)
		triedOnce(t, about, callGRPC(t, addr, credentials.NewTLS(client)))
	})
}

func TestGRPCServerWithoutTLSIsTriedOnce(t *testing.T) {
	t.Parallel()
	addr := servers.FreeAddr(t)
	startGRPC(t, addr, insecure.NewCredentials(), succeed)
	_, client := tlsPair(t, nil)
	triedOnce(t, "does not look like a TLS handshake", callGRPC(t, addr, credentials.NewTLS(client)))
}

func TestGRPCServerThatComesBackIsRetried(t *testing.T) {
	t.Parallel()
	addr, plain := servers.FreeAddr(t), insecure.NewCredentials()
	call := callGRPC(t, addr, plain)
	var server *grpc.Server
	recovers(t, retry.ClassTransient, call, func() { server = startGRPC(t, addr, plain, succeed) })
	server.Stop()

	// This one dies in the middle of the call.
	called := make(chan struct{})
	dying := startGRPC(t, addr, plain, func(ctx context.Context) error {
		close(called)
		<-ctx.Done()
		return ctx.Err()
	})
	dead := make(chan struct{})
	go func() { <-called; dying.Stop(); close(dead) }()
	recovers(t, retry.ClassTransient, callGRPC(t, addr, plain), func() { <-dead; startGRPC(t, addr, plain, succeed) })
}

func TestGRPCRetryInfoIsAHint(t *testing.T) {
	t.Parallel()
	addr := servers.FreeAddr(t)
	busy, err := status.New(codes.ResourceExhausted, "the quota is larger than max").WithDetails(
		&errdetails.ErrorInfo{Reason: "QUOTA"}, &errdetails.RetryInfo{RetryDelay: durationpb.New(2500 * time.Millisecond)})
	require.NoError(t, err)
	startGRPC(t, addr, insecure.NewCredentials(), func(context.Context) error { return busy.Err() })

	err = callGRPC(t, addr, insecure.NewCredentials())(t.Context())

	hint, _ := retry.RetryAfter(err)
	assert.Equal(t, 2500*time.Millisecond, hint)
	assert.Equal(t, retry.ClassOverloaded, retry.Classify(err))
}

func TestGRPCMessageAboveALimitIsTriedOnce(t *testing.T) {
	t.Parallel()
	addr := servers.FreeAddr(t)
	listener, err := net.Listen("tcp", addr)
	require.NoError(t, err)
	server := grpc.NewServer(grpc.MaxRecvMsgSize(1000), grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		var echo wrapperspb.BytesValue
		if err := stream.RecvMsg(&echo); err != nil {
			return err
		}
		return stream.SendMsg(&echo)
	}))
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	conn, err := grpc.NewClient("passthrough:///"+addr, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	defer func() { _ = conn.Close() }()
	send := func(size int, opts ...grpc.CallOption) operation {
		return func(ctx context.Context) error {
			return conn.Invoke(ctx, "/test.Service/Echo", wrapperspb.Bytes(make([]byte, size)), new(wrapperspb.BytesValue), opts...)
		}
	}

	triedOnce(t, "received message larger", send(2000))
	triedOnce(t, "after decompression", send(2000, grpc.UseCompressor(gzip.Name)))
	triedOnce(t, "received message larger", send(500, grpc.MaxCallRecvMsgSize(100)))
	triedOnce(t, "trying to send", send(500, grpc.MaxCallSendMsgSize(100)))
}
