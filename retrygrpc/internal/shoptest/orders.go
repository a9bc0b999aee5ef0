package shoptest

import (
	"context"

	"google.golang.org/grpc"

	"github.com/retry/retry/retrygrpc/internal/shoppb"
)

// orders sends every method to one of a Server's two handlers.
type orders struct {
	shoppb.UnimplementedOrdersServer
	s *Server
}

func (o orders) Get(ctx context.Context, req *shoppb.Order) (*shoppb.Order, error) {
	return o.s.Unary(ctx, int(o.s.calls.Add(1)), req)
}

func (o orders) Put(ctx context.Context, req *shoppb.Order) (*shoppb.Order, error) {
	return o.Get(ctx, req)
}

func (o orders) Charge(ctx context.Context, req *shoppb.Order) (*shoppb.Order, error) {
	return o.Get(ctx, req)
}

func (o orders) Watch(req *shoppb.Order, stream shoppb.Orders_WatchServer) error {
	return o.stream(requested{stream, req})
}

func (o orders) Ship(req *shoppb.Order, stream shoppb.Orders_ShipServer) error {
	return o.Watch(req, stream)
}

func (o orders) Import(stream shoppb.Orders_ImportServer) error { return o.stream(stream) }

func (o orders) Sync(stream shoppb.Orders_SyncServer) error { return o.stream(stream) }

func (o orders) stream(stream grpc.ServerStream) error {
	return o.s.Stream(int(o.s.calls.Add(1)), stream)
}

type requested struct {
	grpc.ServerStream
	req *shoppb.Order
}

// Request returns the request of a call of Watch or Ship.
func Request(stream grpc.ServerStream) *shoppb.Order { return stream.(requested).req }
