package main

import (
	"context"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/retry/retry/examples/service/pricespb"
	"github.com/retry/retry/retrygrpc"
)

// backEnd is a gRPC service that the demo can break.
type backEnd struct {
	pricespb.UnimplementedPricesServer
	broken atomic.Bool
}

func (b *backEnd) server() *grpc.Server {
	// Pushback speaks up if a handler gives up on a call of its own, as to a database.
	server := grpc.NewServer(grpc.ChainUnaryInterceptor(retrygrpc.UnaryPushback))
	pricespb.RegisterPricesServer(server, b)
	return server
}

func (b *backEnd) Get(_ context.Context, item *pricespb.Item) (*pricespb.Price, error) {
	switch {
	case b.broken.Load():
		return nil, status.Error(codes.Unavailable, "the back end is broken")
	case item.GetName() != "tea":
		return nil, status.Error(codes.NotFound, "no such item")
	}
	return &pricespb.Price{Cents: 350}, nil
}
