package retrygrpc_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"path"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/retry/retry"
	"github.com/retry/retry/retrygrpc"
	"github.com/retry/retry/retrygrpc/internal/shoppb"
	"github.com/retry/retry/retryhedge"
)

func ExampleInterceptor() {
	target, stop := startOrders(grpc.NewServer(), failOnce())
	defer stop()

	retries := retrygrpc.Interceptor{
		Policy: retry.Policy{Backoff: retry.Exponential{Base: 100 * time.Millisecond}, Budget: 10 * time.Second},
		Safe: func(method string) bool { // such as "/shop.Orders/Get"
			name := path.Base(method)
			return strings.HasPrefix(name, "Get") || strings.HasPrefix(name, "List")
		},
	}
	conn, err := grpc.NewClient(target, grpc.WithTransportCredentials(creds),
		grpc.WithChainUnaryInterceptor(retries.Unary),
		grpc.WithChainStreamInterceptor(retries.Stream))
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = conn.Close() }()

	order, err := shoppb.NewOrdersClient(conn).Get(context.Background(), &shoppb.Order{Id: 7})
	fmt.Println(order.GetId(), err)
	// Output: 7 <nil>
}

// A call that is not safe to repeat is made once, and says if it may have taken effect.
func ExampleInterceptor_Unary() {
	orders, stop := newOrdersClient(retrygrpc.Interceptor{Policy: quick}, failOnce())
	defer stop()

	_, err := orders.Charge(context.Background(), &shoppb.Order{Id: 7})
	if errors.Is(err, retry.ErrOutcomeUnknown) {
		fmt.Println("look up the payment before charging again:", status.Code(err))
	}
	// Output: look up the payment before charging again: Unavailable
}

// watchPolicy is for a stream that should stay open for ever.
var watchPolicy = retry.Policy{
	MaxAttempts: retry.Unlimited,
	Backoff:     retry.Exponential{Base: 100 * time.Millisecond},
	ResetAfter:  time.Minute, // a stream that lasted this long resets the backoff
}

func watchOrders(ctx context.Context, p retry.Policy, orders shoppb.OrdersClient, handle func(*shoppb.Order)) error {
	var lastSeen int64
	return p.Do(ctx, func(ctx context.Context) error {
		stream, err := orders.Watch(ctx, &shoppb.Order{Id: lastSeen},
			retrygrpc.Idempotent(), retrygrpc.WithPolicy(retry.Policy{MaxAttempts: 1}))
		if err != nil {
			return err
		}
		for {
			order, err := stream.Recv()
			if err != nil {
				return err // io.EOF too: the watch is opened again
			}
			handle(order)
			lastSeen = order.GetId()
		}
	})
}

// Only the caller knows where a broken stream should go on, so a watch has a loop of its own.
func ExampleInterceptor_Stream() {
	orders, stop := newOrdersClient(retrygrpc.Interceptor{Policy: quick}, failOnce())
	defer stop()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()

	err := watchOrders(ctx, watchPolicy, orders, func(order *shoppb.Order) {
		fmt.Println("order", order.GetId())
		if order.GetId() == 2 {
			cancel()
		}
	})
	fmt.Println(errors.Is(err, context.Canceled))
	// Output:
	// order 1
	// order 2
	// true
}

func ExampleInterceptor_hedger() {
	var calls atomic.Int32
	hedger := &retryhedge.Hedger{After: 20 * time.Millisecond} // or leave After out, and it is learned
	retries := retrygrpc.Interceptor{Hedger: hedger}
	orders, stop := newOrdersClient(retries, func(ctx context.Context) error {
		if calls.Add(1) == 1 {
			<-ctx.Done() // a replica that is stuck
		}
		return nil
	})
	defer stop()

	// The .proto file says of Get: option idempotency_level = NO_SIDE_EFFECTS;
	order, err := orders.Get(context.Background(), &shoppb.Order{Id: 7})
	fmt.Println(order.GetId(), err, "hedges:", hedger.Stats().Hedges)
	// Output: 7 <nil> hedges: 1
}

func ExampleIdempotent() {
	orders, stop := newOrdersClient(retrygrpc.Interceptor{Policy: quick}, failOnce())
	defer stop()
	req := &shoppb.Order{Id: 7}

	// This server applies each key once, so the call is safe to repeat.
	ctx := metadata.AppendToOutgoingContext(context.Background(), "idempotency-key", "charge-7")
	_, err := orders.Charge(ctx, req, retrygrpc.Idempotent())
	fmt.Println(err)
	// Output: <nil>
}

func ExampleWithPolicy() {
	orders, stop := newOrdersClient(retrygrpc.Interceptor{Policy: quick}, failOnce())
	defer stop()
	ctx, req := context.Background(), &shoppb.Order{Id: 7}

	_, err := orders.Get(ctx, req, retrygrpc.WithPolicy(retry.Policy{MaxAttempts: 1, Budget: 5 * time.Second}))
	var gaveUp *retry.Error
	if errors.As(err, &gaveUp) {
		fmt.Println(gaveUp.Name, gaveUp.Attempts, status.Code(err))
	}
	// Output: /shop.Orders/Get 1 Unavailable
}

// The server has tried its database 5 times, so the client does not make that 25.
func ExampleUnaryPushback() {
	server := grpc.NewServer(
		grpc.ChainUnaryInterceptor(retrygrpc.UnaryPushback),
		grpc.ChainStreamInterceptor(retrygrpc.StreamPushback))

	var queries atomic.Int32
	target, stop := startOrders(server, func(ctx context.Context) error {
		return quick.Do(ctx, func(context.Context) error {
			queries.Add(1)
			return errors.New("the database is down")
		})
	})
	defer stop()
	orders, hangUp := dialOrders(target, retrygrpc.Interceptor{Policy: quick})
	defer hangUp()

	_, err := orders.Get(context.Background(), &shoppb.Order{Id: 7})
	wait, _ := retry.RetryAfter(err)
	fmt.Println(queries.Load(), "queries; come back in", wait)
	// Output: 5 queries; come back in 5m0s
}

func ExampleStreamPushback() {
	server := grpc.NewServer(grpc.ChainStreamInterceptor(retrygrpc.StreamPushback))
	target, stop := startOrders(server, func(ctx context.Context) error { // ctx is the stream's Context()
		return quick.Do(ctx, func(context.Context) error { return errors.New("the database is down") })
	})
	defer stop()
	orders, hangUp := dialOrders(target, retrygrpc.Interceptor{Policy: quick})
	defer hangUp()

	stream, err := orders.Watch(context.Background(), &shoppb.Order{})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := stream.Recv(); err != nil {
		fmt.Println(stream.Trailer().Get("grpc-retry-pushback-ms"))
	}
	// Output: [-1]
}

var (
	creds = insecure.NewCredentials()
	quick = retry.Policy{Backoff: retry.Fixed(time.Millisecond)}
)

func failOnce() func(context.Context) error {
	var calls atomic.Int32
	return func(context.Context) error {
		if calls.Add(1) == 1 {
			return status.Error(codes.Unavailable, "restarting")
		}
		return nil
	}
}

// ordersServer does its work, and then answers.
type ordersServer struct {
	shoppb.UnimplementedOrdersServer
	work func(context.Context) error
}

func (s ordersServer) Get(ctx context.Context, req *shoppb.Order) (*shoppb.Order, error) {
	return req, s.work(ctx)
}

func (s ordersServer) Charge(ctx context.Context, req *shoppb.Order) (*shoppb.Order, error) {
	return req, s.work(ctx)
}

// Watch sends the next order, and then ends the stream.
func (s ordersServer) Watch(after *shoppb.Order, stream shoppb.Orders_WatchServer) error {
	if err := s.work(stream.Context()); err != nil {
		return err
	}
	return stream.Send(&shoppb.Order{Id: after.GetId() + 1})
}

func startOrders(server *grpc.Server, work func(context.Context) error) (target string, stop func()) {
	port, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	shoppb.RegisterOrdersServer(server, ordersServer{work: work})
	go func() { _ = server.Serve(port) }()
	return port.Addr().String(), server.Stop
}

func dialOrders(target string, retries retrygrpc.Interceptor) (orders shoppb.OrdersClient, hangUp func()) {
	conn, err := grpc.NewClient(target, grpc.WithTransportCredentials(creds),
		grpc.WithChainUnaryInterceptor(retries.Unary), grpc.WithChainStreamInterceptor(retries.Stream))
	if err != nil {
		log.Fatal(err)
	}
	return shoppb.NewOrdersClient(conn), func() { _ = conn.Close() }
}

func newOrdersClient(retries retrygrpc.Interceptor, work func(context.Context) error) (orders shoppb.OrdersClient, stop func()) {
	target, stopServer := startOrders(grpc.NewServer(), work)
	orders, hangUp := dialOrders(target, retries)
	return orders, func() { hangUp(); stopServer() }
}
