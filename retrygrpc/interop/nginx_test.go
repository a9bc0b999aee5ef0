package interop_test

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/retry/retry"
	"github.com/retry/retry/integration/servers"
	"github.com/retry/retry/retrygrpc/internal/shoppb"
	"github.com/retry/retry/retrygrpc/internal/shoptest"
)

func TestUnsafeCallThroughNginxIsRepeatedOnlyIfInvited(t *testing.T) {
	invite := func(ctx context.Context, _ *shoptest.Server) error {
		return cmp.Or(grpc.SetTrailer(ctx, metadata.Pairs("grpc-retry-pushback-ms", "0")), status.Error(codes.Unavailable, "try later"))
	}
	hang := func(ctx context.Context, _ *shoptest.Server) error { <-ctx.Done(); return ctx.Err() }
	die := func(ctx context.Context, s *shoptest.Server) error { s.Cut(); return hang(ctx, s) }

	for name, tt := range map[string]struct {
		directives string
		headers    bool
		first      func(context.Context, *shoptest.Server) error
		repeated   bool
	}{
		"an invitation":                     {first: invite, repeated: true},
		"a pushback after headers":          {first: invite, headers: true},
		"the server dies":                   {first: die},
		"the server dies after its headers": {first: die, headers: true},
		"nginx times out":                   {first: hang, directives: "grpc_read_timeout 2s;"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, called := new(shoptest.Server), make(chan struct{})
			server.Unary = func(ctx context.Context, n int, req *shoppb.Order) (*shoppb.Order, error) {
				if n > 1 {
					return req, nil
				}
				close(called)
				if tt.headers {
					assert.NoError(t, grpc.SendHeader(ctx, nil))
				}
				return nil, tt.first(ctx, server)
			}
			front, back := servers.FreeAddr(t), strings.TrimPrefix(server.Start(t).Dial(t).Target(), "passthrough:///")
			servers.StartNginx(t, fmt.Sprintf("server { listen %s http2; location / { grpc_pass %s; %s } }", front, back, tt.directives), "")

			err := chargeInALoop(t, front)

			t.Log(err)
			<-called
			if tt.repeated {
				require.NoError(t, err)
				assert.Equal(t, 2, server.Calls())
			} else {
				assert.ErrorIs(t, err, retry.ErrOutcomeUnknown)
				assert.Equal(t, 1, server.Calls())
			}
		})
	}
}
