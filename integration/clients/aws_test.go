package clients_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	awsretry "github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"github.com/stretchr/testify/assert"

	"github.com/retry/retry"
	"github.com/retry/retry/integration/servers"
)

// dynamoDB reads no configuration from the machine, so it can reach nothing but endpoint.
func dynamoDB(endpoint string, retryer aws.Retryer) *dynamodb.Client {
	return dynamodb.New(dynamodb.Options{
		Region: "us-east-1", BaseEndpoint: &endpoint, Retryer: retryer,
		HTTPClient: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}},
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: "test", SecretAccessKey: "test"}, nil
		}),
	})
}

func write(ctx context.Context, client *dynamodb.Client) error {
	return errOf(client.TransactWriteItems(ctx, &dynamodb.TransactWriteItemsInput{TransactItems: []types.TransactWriteItem{}}))
}

// sdkRetryer is the SDK's own, without waits, and with a quota of so many tokens.
func sdkRetryer(tokens uint) aws.Retryer {
	return awsretry.NewStandard(func(o *awsretry.StandardOptions) {
		o.Backoff = awsretry.BackoffDelayerFunc(func(int, error) (time.Duration, error) { return 0, nil })
		o.RateLimiter = ratelimit.NewTokenRateLimit(tokens)
	})
}

func TestAWS(t *testing.T) {
	named := func(code string) string { return `{"__type": "com.amazonaws.dynamodb.v20120810#` + code + `"}` }
	canceled := func(reason string) string {
		return `{"__type": "TransactionCanceledException", "CancellationReasons": [{"Code": "None"}, {"Code": "TransactionConflict"}, {"Code": "` + reason + `"}]}`
	}
	exchanges := map[string]exchange{
		"timeout":          {status: 400, body: named("RequestTimeout"), class: transient},
		"conflict":         {status: 400, body: named("TransactionConflictException"), class: transient},
		"expired login":    {status: 400, body: named("ExpiredTokenException"), class: transient},
		"condition":        {status: 400, body: named("ConditionalCheckFailedException"), class: permanent},
		"denied":           {status: 400, body: named("AccessDeniedException"), class: permanent},
		"unlisted code":    {status: 400, body: named("ResourceNotFoundException"), class: permanent},
		"server":           {status: 500, body: named("InternalServerError"), class: transient},
		"gateway's page":   {status: 502, body: "<html>", class: transient},
		"gateway's JSON":   {status: 503, body: `{"message": 7}`, class: overloaded},
		"items in dispute": {status: 400, body: canceled("None"), class: transient},
		"item throttled":   {status: 400, body: canceled("ThrottlingError"), class: overloaded},
		"item's condition": {status: 400, body: canceled("ConditionalCheckFailed"), class: permanent},
		"hint": {
			status: 400, header: map[string]string{"X-Amz-Retry-After": "15"}, body: named("ThrottlingException"),
			class: overloaded, hint: 15 * time.Millisecond,
		},
	}
	for code := range awsretry.DefaultThrottleErrorCodes {
		exchanges[code] = exchange{status: 400, body: named(code), class: overloaded}
	}
	for name, retryer := range map[string]func() aws.Retryer{
		"no retries":     func() aws.Retryer { return aws.NopRetryer{} },
		"attempts spent": func() aws.Retryer { return sdkRetryer(500) },
		"quota spent":    func() aws.Retryer { return sdkRetryer(1) },
	} {
		t.Run(name, func(t *testing.T) {
			eachExchange(t, func(t *testing.T, server *httptest.Server) error {
				return write(t.Context(), dynamoDB(server.URL, retryer()))
			}, exchanges)
		})
	}
}

func TestAWSClockSkew(t *testing.T) {
	skewed := map[string]string{"Date": time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)}
	eachExchange(t, func(t *testing.T, server *httptest.Server) error {
		err := write(t.Context(), dynamoDB(server.URL, aws.NopRetryer{}))
		assert.ErrorContains(t, err, "clock skew")
		return err
	}, map[string]exchange{
		"signature": {status: 400, header: skewed, body: `{"__type": "InvalidSignatureException"}`, class: transient},
		"denial":    {status: 400, header: skewed, body: `{"__type": "AccessDeniedException"}`, class: transient},
	})
}

func TestAWSWithoutAnAnswer(t *testing.T) {
	client := dynamoDB("http://"+servers.FreeAddr(t), aws.NopRetryer{})
	judged(t, transient, "connection refused", write(t.Context(), client))
	judged(t, permanent, "missing required field", errOf(client.GetItem(t.Context(), &dynamodb.GetItemInput{})))
}

func TestAWSValuesWithPartsMissing(t *testing.T) {
	for _, err := range []error{
		&awshttp.ResponseError{}, &smithyhttp.ResponseError{}, &smithyhttp.ResponseError{Response: &smithyhttp.Response{}},
		&smithy.OperationError{}, &smithy.GenericAPIError{}, &types.TransactionCanceledException{CancellationReasons: make([]types.CancellationReason, 1)},
	} {
		assert.Equal(t, unknown, retry.Classify(err), "%T", err)
	}
}
