package clients_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/retry/retry"
	"github.com/retry/retry/integration/servers"
)

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}

// startGRPC starts a server that fails every call with err.
func startGRPC(t *testing.T, err error) string {
	listener, server := listen(t), grpc.NewServer(grpc.UnknownServiceHandler(func(any, grpc.ServerStream) error { return err }))
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return listener.Addr().String()
}

// startResetter starts an HTTP/2 server that cancels every stream of one connection, as a proxy does when it restarts.
func startResetter(t *testing.T) string {
	listener := listen(t)
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		_, _ = io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface)))
		framer := http2.NewFramer(conn, conn)
		_ = framer.WriteSettings()
		for frame, err := framer.ReadFrame(); err == nil; frame, err = framer.ReadFrame() {
			if header := frame.Header(); header.Type == http2.FrameHeaders {
				_ = framer.WriteRSTStream(header.StreamID, http2.ErrCodeCancel)
			}
		}
	}()
	return listener.Addr().String()
}

func callGRPC(t *testing.T, addr, words string, opts ...grpc.DialOption) error {
	conn, err := grpc.NewClient("passthrough:///"+addr, append(opts, grpc.WithTransportCredentials(insecure.NewCredentials()))...)
	require.NoError(t, err)
	defer func() { _ = conn.Close() }()
	return conn.Invoke(t.Context(), "/test.Service/Call", wrapperspb.String(words), &message{})
}

// bearer gets a token for each call, as grpc-go's own credentials do, but needs no TLS.
type bearer struct{ oauth2.TokenSource }

func (bearer) RequireTransportSecurity() bool { return false }

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return nil, errOf(b.Token())
}

func TestGRPCWhoseTokenCannotBeFetched(t *testing.T) {
	service := startGRPC(t, status.Error(codes.Unauthenticated, "no token"))
	call := func(t *testing.T, tokenURL string) error {
		ctx := context.WithValue(t.Context(), oauth2.HTTPClient, &http.Client{Transport: &http.Transport{DisableKeepAlives: true}})
		return callGRPC(t, service, "", grpc.WithPerRPCCredentials(bearer{(&clientcredentials.Config{TokenURL: tokenURL}).TokenSource(ctx)}))
	}

	judged(t, permanent, "no token", callGRPC(t, service, ""))
	judged(t, unknown, "per-RPC creds failed", call(t, "http://"+servers.FreeAddr(t)+"/invalid_client"))
	eachExchange(t, func(t *testing.T, server *httptest.Server) error { return call(t, server.URL) }, map[string]exchange{
		"gateway's page": {status: 503, body: "<html>", class: unknown},
		"outage":         {status: 400, body: `{"error": "temporarily_unavailable", "error_description": "invalid_client"}`, class: unknown},
		"wrong secret":   {status: 401, body: `{"error": "invalid_client"}`, class: permanent},
		"revoked":        {status: 400, body: `{"error": "invalid_grant"}`, class: permanent},
	})
}

func TestGRPCStreamThatThePeerResets(t *testing.T) {
	judged(t, dropped, "Canceled desc = stream terminated by RST_STREAM", callGRPC(t, startResetter(t), ""))
}

func TestGRPCCodeThatIsAnHTTPStatus(t *testing.T) {
	for code, class := range map[codes.Code]retry.Class{
		429: overloaded, 503: overloaded, 500: transient, 507: unknown, 400: permanent, 17: permanent, 200: permanent, 600: permanent,
	} {
		judged(t, class, code.String(), callGRPC(t, startGRPC(t, status.Error(code, "no")), ""))
	}
}

func TestGRPCRequestThatCannotBeMarshalled(t *testing.T) {
	judged(t, permanent, "error while marshaling", callGRPC(t, startGRPC(t, nil), "\xff"))
}

// ownStatus is an error of a service's own that tells grpc-go its status.
type ownStatus struct{ status *status.Status }

func (ownStatus) Error() string                { return "own" }
func (e ownStatus) GRPCStatus() *status.Status { return e.status }

func TestAnyErrorWithAGRPCStatus(t *testing.T) {
	for code, class := range map[codes.Code]retry.Class{
		codes.NotFound: permanent, codes.Unavailable: transient, codes.ResourceExhausted: overloaded, 429: overloaded,
		codes.Internal: unknown, codes.OK: unknown,
	} {
		judged(t, class, "", ownStatus{status.New(code, "")})
	}
	judged(t, unknown, "", ownStatus{})
}
