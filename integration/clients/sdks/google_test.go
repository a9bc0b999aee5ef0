package sdks_test

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"cloud.google.com/go/spanner"
	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"cloud.google.com/go/storage"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/retry/retry"
	"github.com/retry/retry/integration/clients/internal/expect"
)

// emulate points a client at addr, where it needs no credentials. If it asked for the
// machine's metadata all the same, the question would stay here, and fail the test.
func emulate(t *testing.T, variable, addr string) {
	metadata := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("asked for %s", r.URL) }))
	t.Cleanup(metadata.Close)
	t.Setenv("GCE_METADATA_HOST", metadata.Listener.Addr().String())
	t.Setenv(variable, addr)
}

func TestCloudStorage(t *testing.T) {
	emulate(t, "STORAGE_EMULATOR_HOST", answering(t, http.StatusNotFound, nil, "").URL)
	client, err := storage.NewClient(t.Context())
	require.NoError(t, err)
	defer func() { assert.NoError(t, client.Close()) }()
	bucket := client.Bucket("bucket")

	_, err = bucket.Object("missing").NewReader(t.Context())
	expect.Class(t, retry.ClassPermanent, "object doesn't exist", err)
	_, err = bucket.Attrs(t.Context())
	expect.Class(t, retry.ClassPermanent, "bucket doesn't exist", err)

	// Older versions return them with no status beneath.
	expect.Class(t, retry.ClassPermanent, "", storage.ErrObjectNotExist)
	expect.Class(t, retry.ClassPermanent, "", storage.ErrBucketNotExist)
}

// failingCommits is a Spanner that answers each commit with the next of its codes, and times out on each read.
type failingCommits struct {
	spannerpb.UnimplementedSpannerServer
	codes chan codes.Code
}

func (failingCommits) CreateSession(_ context.Context, req *spannerpb.CreateSessionRequest) (*spannerpb.Session, error) {
	return &spannerpb.Session{Name: req.GetDatabase() + "/sessions/s", Multiplexed: true}, nil
}

func (s failingCommits) Commit(context.Context, *spannerpb.CommitRequest) (*spannerpb.CommitResponse, error) {
	return nil, status.Error(<-s.codes, "no")
}

func (failingCommits) StreamingRead(*spannerpb.ReadRequest, spannerpb.Spanner_StreamingReadServer) error {
	return status.Error(codes.DeadlineExceeded, "no")
}

func TestSpanner(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server, service := grpc.NewServer(), failingCommits{codes: make(chan codes.Code, 1)}
	spannerpb.RegisterSpannerServer(server, service)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()

	emulate(t, "SPANNER_EMULATOR_HOST", listener.Addr().String())
	client, err := spanner.NewClientWithConfig(t.Context(), "projects/p/instances/i/databases/d", spanner.ClientConfig{DisableNativeMetrics: true})
	require.NoError(t, err)
	defer client.Close()
	commit := func(answer codes.Code) error {
		service.codes <- answer
		_, err := client.Apply(t.Context(), []*spanner.Mutation{spanner.Delete("t", spanner.Key{1})}, spanner.ApplyAtLeastOnce())
		return err
	}

	expect.Class(t, retry.ClassPermanent, "AlreadyExists", commit(codes.AlreadyExists))
	timedOut := commit(codes.DeadlineExceeded)
	expect.OutcomeUnknown(t, timedOut)
	assert.Equal(t, retry.ClassTransient, retry.Policy{RetryOutcomeUnknown: true}.ClassOf(timedOut))

	// The manual warns of these two.
	assert.NotErrorIs(t, retry.Do(t.Context(), func(context.Context) error { return commit(codes.Canceled) }), retry.ErrOutcomeUnknown)
	_, err = client.Single().ReadRow(t.Context(), "t", spanner.Key{1}, []string{"c"})
	expect.OutcomeUnknown(t, err)
}
