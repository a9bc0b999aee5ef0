package clients_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/require"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/retry/retry"
)

type message = wrapperspb.StringValue

func callConnect(t *testing.T, server *httptest.Server, opts ...connect.ClientOption) error {
	client := connect.NewClient[message, message](server.Client(), server.URL+"/test.Service/Call", opts...)
	return errOf(client.CallUnary(t.Context(), connect.NewRequest(wrapperspb.String("a few words"))))
}

// answering starts a server whose one method fails with err, or echoes if that is nil.
func answering(t *testing.T, err error, opts ...connect.HandlerOption) *httptest.Server {
	server := httptest.NewServer(connect.NewUnaryHandler("/test.Service/Call",
		func(_ context.Context, req *connect.Request[message]) (*connect.Response[message], error) {
			return connect.NewResponse(req.Msg), err
		}, opts...))
	t.Cleanup(server.Close)
	return server
}

func TestConnectCodes(t *testing.T) {
	retried := map[connect.Code]retry.Class{
		connect.CodeUnknown: unknown, connect.CodeInternal: unknown, connect.CodeResourceExhausted: overloaded,
		connect.CodeUnavailable: transient, connect.CodeAborted: transient, connect.CodeDeadlineExceeded: transient,
	}
	for code := connect.CodeCanceled; code <= connect.CodeUnauthenticated; code++ {
		class, ok := retried[code]
		if !ok {
			class = permanent
		}
		// From this process, the same words would be permanent.
		judged(t, class, code.String(), callConnect(t, answering(t, connect.NewError(code, errors.New("sql: database is closed")))))
	}
}

func TestConnectRetryInfo(t *testing.T) {
	busy := connect.NewError(connect.CodeResourceExhausted, errors.New("quota"))
	detail, err := connect.NewErrorDetail(&errdetails.RetryInfo{RetryDelay: durationpb.New(1500 * time.Millisecond)})
	require.NoError(t, err)
	busy.AddDetail(detail)

	hinted(t, 1500*time.Millisecond, callConnect(t, answering(t, busy)))
	hinted(t, 1500*time.Millisecond, callConnect(t, answering(t, busy), connect.WithGRPCWeb()))
}

func TestConnectMessageAboveALimit(t *testing.T) {
	judged(t, permanent, "larger than configured max", callConnect(t, answering(t, nil, connect.WithReadMaxBytes(2))))
	judged(t, permanent, "larger than configured max", callConnect(t, answering(t, nil), connect.WithReadMaxBytes(2)))
	judged(t, permanent, "exceeds sendMaxBytes", callConnect(t, answering(t, nil), connect.WithSendMaxBytes(2)))
}

func TestConnectStreamThatThePeerResets(t *testing.T) {
	overHTTP2 := &http.Transport{Protocols: new(http.Protocols)}
	overHTTP2.Protocols.SetUnencryptedHTTP2(true)
	defer overHTTP2.CloseIdleConnections()
	client := connect.NewClient[message, message](&http.Client{Transport: overHTTP2}, "http://"+startResetter(t)+"/test.Service/Call")

	judged(t, dropped, "canceled: stream error", errOf(client.CallUnary(t.Context(), connect.NewRequest(&message{}))))
}

// The client has the code Canceled for this too.
func TestConnectConnectionThatIsReset(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // a reset during the write is reported in other ways
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_ = conn.(*net.TCPConn).SetLinger(0)
			conn.Close()
		}
	}))
	defer server.Close()
	judged(t, dropped, "canceled: ", callConnect(t, server))
}

// The clients of older versions make this error when a stream is cut.
func TestConnectIncompleteMessage(t *testing.T) {
	cut := connect.NewError(connect.CodeInvalidArgument, errors.New("protocol error: incomplete envelope: unexpected EOF"))
	judged(t, dropped, "invalid_argument", cut)
}

func TestConnectRequestThatCannotBeMarshalled(t *testing.T) {
	server := answering(t, nil)
	client := connect.NewClient[message, message](server.Client(), server.URL+"/test.Service/Call")
	judged(t, permanent, "invalid UTF-8", errOf(client.CallUnary(t.Context(), connect.NewRequest(wrapperspb.String("\xff")))))
}

func TestConnectCodeThatIsAnHTTPStatus(t *testing.T) {
	judged(t, overloaded, "code_429", callConnect(t, answering(t, connect.NewError(429, errors.New("slow down"))), connect.WithGRPCWeb()))
}

func TestConnectWithoutAService(t *testing.T) {
	eachExchange(t, func(t *testing.T, server *httptest.Server) error { return callConnect(t, server) },
		map[string]exchange{"gateway's page": {status: 502, body: "<html>", class: transient}})

	gone := answering(t, nil)
	gone.Close()
	judged(t, transient, "connection refused", callConnect(t, gone))
}
