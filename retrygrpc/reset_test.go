package retrygrpc_test

import (
	"bytes"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/retry/retry"
	"github.com/retry/retry/retrygrpc"
	"github.com/retry/retry/retrygrpc/internal/shoppb"
)

// serveFrames starts an HTTP/2 server for what grpc-go's own never sends. It reads
// the first request to its end and calls first. Later ones succeed.
func serveFrames(t *testing.T, first func(f *http2.Framer, stream uint32) error) (_ shoppb.OrdersClient, requests *atomic.Int32) {
	port, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { port.Close() })
	requests = new(atomic.Int32)

	serve := func(conn net.Conn) {
		defer conn.Close()
		f := http2.NewFramer(conn, conn)
		_, err := io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface)))
		if err == nil {
			err = f.WriteSettings()
		}
		for err == nil {
			var frame http2.Frame
			frame, err = f.ReadFrame()
			if data, ok := frame.(*http2.DataFrame); !ok || !data.StreamEnded() {
				continue
			} else if requests.Add(1) == 1 {
				err = first(f, data.StreamID)
			} else {
				err = writeReply(f, data.StreamID)
			}
		}
	}
	go func() {
		for conn, err := port.Accept(); err == nil; conn, err = port.Accept() {
			go serve(conn)
		}
	}()

	i := retrygrpc.Interceptor{Policy: threeAttempts()}
	conn, err := grpc.NewClient("passthrough:///"+port.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithUnaryInterceptor(i.Unary), grpc.WithStreamInterceptor(i.Stream))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, conn.Close()) })
	return shoppb.NewOrdersClient(conn), requests
}

func writeReply(f *http2.Framer, stream uint32) error {
	block := func(pairs ...string) []byte {
		var b bytes.Buffer
		for i := 0; i < len(pairs); i += 2 {
			_ = hpack.NewEncoder(&b).WriteField(hpack.HeaderField{Name: pairs[i], Value: pairs[i+1], Sensitive: true})
		}
		return b.Bytes()
	}
	return errors.Join(
		f.WriteHeaders(http2.HeadersFrameParam{StreamID: stream, EndHeaders: true, BlockFragment: block(":status", "200", "content-type", "application/grpc")}),
		f.WriteData(stream, false, make([]byte, 5)), // an empty message
		f.WriteHeaders(http2.HeadersFrameParam{StreamID: stream, EndHeaders: true, EndStream: true, BlockFragment: block("grpc-status", "0")}))
}

func reset(code http2.ErrCode) func(*http2.Framer, uint32) error {
	return func(f *http2.Framer, stream uint32) error { return f.WriteRSTStream(stream, code) }
}

func TestResetStreamLeavesAnUnsafeCallInDoubt(t *testing.T) {
	for code := http2.ErrCodeNo; code <= http2.ErrCodeHTTP11Required; code++ {
		if code == http2.ErrCodeRefusedStream {
			continue
		}
		t.Run(code.String(), func(t *testing.T) {
			eachKind(t, func(t *testing.T, _, unsafe method) {
				client, requests := serveFrames(t, reset(code))
				assert.ErrorIs(t, enclosed(t, unsafe, client), retry.ErrOutcomeUnknown)
				assert.EqualValues(t, 1, requests.Load())
			})
		})
	}
}

func TestSafeCallThatThePeerCancelsIsRepeated(t *testing.T) {
	eachKind(t, func(t *testing.T, safe, _ method) {
		client, requests := serveFrames(t, reset(http2.ErrCodeCancel))
		require.NoError(t, safe(t.Context(), client, &order{}))
		assert.EqualValues(t, 2, requests.Load())
	})
}

func TestUnsafeCallThatTheServerNeverStartedIsRepeated(t *testing.T) {
	for name, refuse := range map[string]func(*http2.Framer, uint32) error{
		"REFUSED_STREAM": reset(http2.ErrCodeRefusedStream),
		"GOAWAY":         func(f *http2.Framer, _ uint32) error { return f.WriteGoAway(0, http2.ErrCodeNo, nil) },
	} {
		t.Run(name, func(t *testing.T) {
			eachKind(t, func(t *testing.T, _, unsafe method) {
				client, requests := serveFrames(t, refuse)
				require.NoError(t, unsafe(t.Context(), client, &order{}))
				assert.EqualValues(t, 2, requests.Load())
			})
		})
	}
}
