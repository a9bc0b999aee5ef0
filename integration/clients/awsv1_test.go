//nolint:staticcheck // deprecated, but in wide use
package clients_test

import (
	"context"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/aws/awserr"
	"github.com/aws/aws-sdk-go/aws/client"
	"github.com/aws/aws-sdk-go/aws/corehandlers"
	"github.com/aws/aws-sdk-go/aws/credentials"
	"github.com/aws/aws-sdk-go/aws/defaults"
	"github.com/aws/aws-sdk-go/service/dynamodb"

	"github.com/retry/retry/integration/servers"
)

// fixedEndpoint stands in for a session, which would read the machine's configuration.
type fixedEndpoint string

func (url fixedEndpoint) ClientConfig(string, ...*aws.Config) client.Config {
	config := defaults.Config().WithMaxRetries(0).WithCredentials(credentials.NewStaticCredentials("test", "test", "")).
		WithRegion("us-east-1").WithHTTPClient(&http.Client{Transport: &http.Transport{DisableKeepAlives: true}})
	handlers := defaults.Handlers()
	handlers.Validate.PushBackNamed(corehandlers.ValidateParametersHandler)
	return client.Config{Config: config, Handlers: handlers, Endpoint: string(url), SigningRegion: "us-east-1"}
}

func writeV1(ctx context.Context, url string) error {
	return errOf(dynamodb.New(fixedEndpoint(url)).TransactWriteItemsWithContext(ctx,
		&dynamodb.TransactWriteItemsInput{TransactItems: []*dynamodb.TransactWriteItem{{}}}))
}

func TestAWSVersion1(t *testing.T) {
	eachExchange(t, func(t *testing.T, server *httptest.Server) error { return writeV1(t.Context(), server.URL) }, awsExchanges())
}

func TestAWSVersion1WithoutAnAnswer(t *testing.T) {
	nobody := "http://" + servers.FreeAddr(t)
	judged(t, transient, "connection refused", writeV1(t.Context(), nobody))
	judged(t, permanent, "missing required field", errOf(dynamodb.New(fixedEndpoint(nobody)).GetItem(&dynamodb.GetItemInput{})))

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	judged(t, permanent, "RequestCanceled", writeV1(ctx, nobody))
}

// A chain of credentials fails with an error for each source, and any one of them may work next time.
func TestAWSVersion1BatchOfErrorsIsNotFollowed(t *testing.T) {
	batch := awserr.NewBatchError("NoCredentialProviders", "", []error{os.ErrDeadlineExceeded, fs.ErrNotExist})
	judged(t, unknown, "", batch)
	judged(t, unknown, "", awserr.NewRequestFailure(batch, 0, ""))
}
