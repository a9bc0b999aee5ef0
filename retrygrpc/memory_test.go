//go:build !race

// Under the race detector, a million messages would take longer than all the other tests.

package retrygrpc_test

import (
	"io"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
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
