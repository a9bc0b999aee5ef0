package sdks_test

import (
	"fmt"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/google/go-github/v93/github"
	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/stripe/stripe-go/v85"

	"github.com/retry/retry"
	"github.com/retry/retry/integration/clients/internal/expect"
)

// The table has no row for these clients. Its general rules must read them.

func TestGitHubsMadeUp403(t *testing.T) {
	reset := strconv.FormatInt(time.Now().Add(time.Hour).Unix(), 10)
	server := answering(t, 200, http.Header{"X-Ratelimit-Limit": {"60"}, "X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset": {reset}}, "{}")
	url := server.URL + "/"
	client, err := github.NewClient(github.WithURLs(&url, &url))
	require.NoError(t, err)
	_, _, err = client.Users.Get(t.Context(), "first")
	require.NoError(t, err)

	_, _, err = client.Users.Get(t.Context(), "second")
	expect.Class(t, retry.ClassOverloaded, "not making remote request", err)
}

func TestStripesHeaders(t *testing.T) {
	create := func(status int, header http.Header) error {
		server := answering(t, status, header, `{"error": {"type": "invalid_request_error", "message": "refused"}}`)
		client := stripe.NewClient("sk_test", stripe.WithBackends(stripe.NewBackendsWithConfig(&stripe.BackendConfig{
			URL: &server.URL, MaxNetworkRetries: stripe.Int64(0), LeveledLogger: &stripe.LeveledLogger{Level: stripe.LevelNull},
		})))
		_, err := client.V1Customers.Create(t.Context(), nil)
		return err
	}
	expect.Class(t, retry.ClassPermanent, "refused", create(409, nil))
	expect.Class(t, retry.ClassTransient, "refused", create(409, http.Header{"Stripe-Should-Retry": {"true"}}))
	wait, _ := retry.RetryAfter(create(429, http.Header{"Retry-After": {"7"}}))
	assert.Equal(t, 7*time.Second, wait)
}

func TestS3ThroughMinio(t *testing.T) {
	for code, tt := range map[string]struct {
		status int
		class  retry.Class
	}{
		"ExpiredToken":          {400, retry.ClassTransient},
		"InvalidToken":          {400, retry.ClassTransient},
		"OperationAborted":      {409, retry.ClassTransient},
		"RequestTimeTooSkewed":  {403, retry.ClassTransient},
		"SlowDown":              {503, retry.ClassOverloaded},
		"SignatureDoesNotMatch": {403, retry.ClassPermanent},
		"NoSuchBucket":          {404, retry.ClassPermanent},
	} {
		server := answering(t, tt.status, nil, fmt.Sprintf("<Error><Code>%s</Code><Message>%[1]s</Message></Error>", code))
		client, err := minio.New(server.Listener.Addr().String(), &minio.Options{
			Creds: credentials.NewStaticV4("test", "test", ""), Region: "us-east-1", MaxRetries: 1,
		})
		require.NoError(t, err)
		expect.Class(t, tt.class, code, client.RemoveBucket(t.Context(), "bucket"))
	}
}
