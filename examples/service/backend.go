package main

import (
	"context"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/retry/retry/examples/service/pricespb"
	"github.com/retry/retry/retrygrpc"
)

// backEnd is a gRPC service that the demo can break.
type backEnd struct {
	pricespb.UnimplementedPricesServer
	latency time.Duration
	broken  atomic.Bool
	failed  atomic.Int64 // attempts that came while it was broken
}

func (b *backEnd) server() *grpc.Server {
	// Pushback speaks up if a handler gives up on a call of its own, as to a database.
	server := grpc.NewServer(grpc.ChainUnaryInterceptor(retrygrpc.UnaryPushback))
	pricespb.RegisterPricesServer(server, b)
	return server
}

func (b *backEnd) Get(ctx context.Context, item *pricespb.Item) (*pricespb.Price, error) {
	if b.broken.Load() {
		b.failed.Add(1)
		return nil, status.Error(codes.Unavailable, "the back end is broken")
	}
	select {
	case <-time.After(b.latency):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if item.GetName() != "tea" {
		return nil, status.Error(codes.NotFound, "no such item")
	}
	return &pricespb.Price{Cents: 350}, nil
}
