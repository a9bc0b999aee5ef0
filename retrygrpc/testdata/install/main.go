// Command install checks a copy of retrygrpc that was fetched as a user would
// fetch it. It makes a call that fails twice, and exits with 1 unless the third
// attempt gives the answer.
package main

import (
	"context"
	"fmt"
	"log"
	"net"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	health "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/retry/retry"
	"github.com/retry/retry/retrygrpc"
)

type flaky struct {
	health.UnimplementedHealthServer
	calls atomic.Int32
}

func (f *flaky) Check(context.Context, *health.HealthCheckRequest) (*health.HealthCheckResponse, error) {
	if f.calls.Add(1) < 3 {
		return nil, status.Error(codes.Unavailable, "starting")
	}
	return &health.HealthCheckResponse{Status: health.HealthCheckResponse_SERVING}, nil
}

func main() {
	port, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	server, service := grpc.NewServer(grpc.ChainUnaryInterceptor(retrygrpc.UnaryPushback)), new(flaky)
	health.RegisterHealthServer(server, service)
	go func() { log.Fatal(server.Serve(port)) }()

	retries := retrygrpc.Interceptor{Policy: retry.Policy{Backoff: retry.Fixed(time.Millisecond), Budget: time.Minute}}
	conn, err := grpc.NewClient(port.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithChainUnaryInterceptor(retries.Unary))
	if err != nil {
		log.Fatal(err)
	}

	reply, err := health.NewHealthClient(conn).Check(context.Background(), &health.HealthCheckRequest{}, retrygrpc.Idempotent())
	calls := service.calls.Load()
	if err != nil || reply.GetStatus() != health.HealthCheckResponse_SERVING || calls != 3 {
		log.Fatalf("got %v and error %v after %d calls; want SERVING after 3", reply.GetStatus(), err, calls)
	}
	fmt.Println("SERVING after 3 calls")
}
