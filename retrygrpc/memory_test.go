//go:build !race

// Under the race detector, a million messages would take longer than all the other tests,
// and pools drop at random what they are given, which spoils a count of allocations.

package retrygrpc_test

import (
	"context"
	"io"
	"math"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"github.com/retry/retry/retrygrpc"
	"github.com/retry/retry/retrygrpc/internal/shoppb"
)

func TestTwoWayStreamCarriesAMillionMessagesInConstantMemory(t *testing.T) {
	const messages = 1_000_000
	server := serveStream(t, func(_ int, stream grpc.ServerStream) error {
		for msg := new(order); stream.RecvMsg(msg) == nil; {
			if msg.GetId()%1000 == 0 {
				assert.NoError(t, stream.SendMsg(msg))
			}
		}
		return nil
	})
	stream, err := connect(t, server, threeAttempts()).Sync(t.Context())
	require.NoError(t, err)

	before := liveHeap()
	for id := int64(1); id <= messages; id++ {
		require.NoError(t, stream.Send(&order{Id: id}))
		if id%1000 == 0 {
			echo, err := stream.Recv()
			require.NoError(t, err)
			require.Equal(t, id, echo.GetId())
		}
	}
	assert.Less(t, liveHeap()-before, int64(4<<20), "under 5 bytes a message")
	require.NoError(t, stream.CloseSend())
	_, err = stream.Recv()
	assert.Equal(t, io.EOF, err)
}

func liveHeap() int64 {
	runtime.GC()
	runtime.GC() // the second empties the buffer pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestWholeUnaryCallAddsFewAllocations(t *testing.T) {
	server := serve(t, func(context.Context, int) error { return nil })
	bare := shoppb.NewOrdersClient(server.Dial(t))
	named := retrygrpc.Interceptor{Safe: func(string) bool { return true }}
	for name, tt := range map[string]struct {
		interceptor retrygrpc.Interceptor
		call        method
		most        float64
	}{
		"safe by its .proto": {call: get, most: 4},
		"safe by Safe":       {interceptor: named, call: charge, most: 4},
		"unsafe":             {call: charge, most: 8},
	} {
		t.Run(name, func(t *testing.T) {
			// The server's goroutines count too, and now and then add some of their own.
			fewest := func(client shoppb.OrdersClient) float64 {
				allocs := math.Inf(1)
				for range 20 {
					allocs = min(allocs, testing.AllocsPerRun(20, func() { assert.NoError(t, tt.call(t.Context(), client, &order{})) }))
				}
				return allocs
			}
			added := fewest(shoppb.NewOrdersClient(dial(t, server, tt.interceptor))) - fewest(bare)
			t.Logf("%v more than a bare call", added)
			assert.LessOrEqual(t, added, tt.most)
		})
	}
}
