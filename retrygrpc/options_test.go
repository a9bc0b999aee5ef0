package retrygrpc_test

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/retry/retry"
	"github.com/retry/retry/retrygrpc"
	"github.com/retry/retry/retrygrpc/internal/shoppb"
)

func TestWithPolicyReplacesThePolicyWhole(t *testing.T) {
	eachKind(t, func(t *testing.T, safe, _ method) {
		server, p, two := serve(t, always(errUnavailable)), threeAttempts(), threeAttempts()
		p.OnRetry = func(context.Context, retry.Attempt, time.Duration) { t.Error("the Interceptor's hook ran") }
		two.MaxAttempts = 2
		client := connect(t, server, p, grpc.WithDefaultCallOptions(retrygrpc.WithPolicy(threeAttempts())))

		gaveUp(t, safe(t.Context(), client, &order{}, retrygrpc.WithPolicy(two)), retry.ReasonAttempts)
		assert.Equal(t, 2, server.Calls())
	})
}

func TestMetadataIsTheLastAttempts(t *testing.T) {
	eachKind(t, func(t *testing.T, safe, _ method) {
		server := serve(t, func(ctx context.Context, n int) error {
			md := metadata.Pairs("call", strconv.Itoa(n))
			assert.NoError(t, grpc.SetTrailer(ctx, md))
			if n == 1 {
				return errUnavailable
			}
			return grpc.SetHeader(ctx, md)
		})
		var header, trailer metadata.MD
		var from peer.Peer
		require.NoError(t, safe(t.Context(), connect(t, server, threeAttempts()), &order{},
			grpc.Header(&header), grpc.Trailer(&trailer), grpc.Peer(&from)))

		assert.Equal(t, []string{"2"}, header["call"])
		assert.Equal(t, []string{"2"}, trailer["call"])
		assert.NotNil(t, from.Addr)
	})
}

func TestMetadataIsEmptyIfTheLastAttemptNeverLeft(t *testing.T) {
	eachKind(t, func(t *testing.T, safe, _ method) {
		p := threeAttempts()
		server := serve(t, always(errUnavailable, "0"))
		var conn *grpc.ClientConn
		p.OnRetry = func(context.Context, retry.Attempt, time.Duration) { assert.NoError(t, conn.Close()) }
		conn = dial(t, server, retrygrpc.Interceptor{Policy: p})
		header, trailer := metadata.Pairs("old", ""), metadata.Pairs("old", "")
		var from peer.Peer

		require.Error(t, safe(t.Context(), shoppb.NewOrdersClient(conn), &order{}, grpc.Header(&header), grpc.Trailer(&trailer), grpc.Peer(&from)))

		assert.Empty(t, header)
		assert.Empty(t, trailer)
		assert.Zero(t, from)
	})
}

func TestOnFinishRunsOnceWithTheCallsResult(t *testing.T) {
	for name, tt := range map[string]struct {
		outcome func(context.Context, int) error
		down    bool
		want    codes.Code
	}{
		"success":    {outcome: atFirst(errUnavailable), want: codes.OK},
		"answer":     {outcome: always(status.Error(codes.NotFound, "none")), want: codes.NotFound},
		"giving up":  {outcome: always(errUnavailable), want: codes.Unavailable},
		"never left": {down: true, want: codes.Unavailable},
	} {
		t.Run(name, func(t *testing.T) {
			eachKind(t, func(t *testing.T, safe, _ method) {
				server := serve(t, tt.outcome)
				if tt.down {
					server.Down()
				}
				var finished []error
				err := safe(t.Context(), connect(t, server, threeAttempts()), &order{},
					grpc.OnFinish(func(err error) { finished = append(finished, err) }))
				assert.Equal(t, tt.want, status.Code(err))
				assert.Equal(t, []error{err}, finished)
			})
		})
	}
}

// lateFinish holds back OnFinish, as grpc-go's own goroutine may after a cancellation.
func lateFinish(release <-chan struct{}) grpc.StreamClientInterceptor {
	return func(ctx context.Context, desc *grpc.StreamDesc, cc *grpc.ClientConn, method string, next grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
		for i, opt := range opts {
			if opt, ok := opt.(grpc.OnFinishCallOption); ok {
				opts[i] = grpc.OnFinish(func(err error) { go func() { <-release; opt.OnFinish(err) }() })
			}
		}
		return next(ctx, desc, cc, method, opts...)
	}
}

func TestPeerIsSetWhenAStreamsEndIsReturned(t *testing.T) {
	for _, headers := range []bool{false, true} {
		server := serve(t, func(ctx context.Context, _ int) error {
			if headers {
				assert.NoError(t, grpc.SendHeader(ctx, metadata.Pairs("open", "")))
			}
			return status.Error(codes.NotFound, "")
		})
		client := connect(t, server, threeAttempts(), grpc.WithChainStreamInterceptor(lateFinish(t.Context().Done())))
		var from peer.Peer
		stream, err := client.Watch(t.Context(), &order{}, grpc.Peer(&from))
		require.NoError(t, err)
		_, err = stream.Recv()
		require.Equal(t, codes.NotFound, status.Code(err))
		assert.NotNil(t, from.Addr)
	}
}
