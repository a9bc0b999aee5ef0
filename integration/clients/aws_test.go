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
	"github.com/aws/aws-sdk-go-v2/service/sts"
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

func named(code string) string { return `{"__type": "com.amazonaws.dynamodb.v20120810#` + code + `"}` }

// awsExchanges returns the answers that both major versions of the SDK must make the same of.
func awsExchanges() map[string]exchange {
	canceled := func(reason string) string {
		return `{"__type": "TransactionCanceledException", "CancellationReasons": [{"Code": "None"}, {"Code": "TransactionConflict"}, {"Code": "` + reason + `"}]}`
	}
	exchanges := map[string]exchange{
		"server":                {status: 500, body: named("InternalServerError"), class: transient},
		"gateway's page":        {status: 502, body: "<html>", class: transient},
		"gateway's JSON":        {status: 503, body: `{"message": 7}`, class: overloaded},
		"items in dispute":      {status: 400, body: canceled("None"), class: transient},
		"item throttled":        {status: 400, body: canceled("ThrottlingError"), class: overloaded},
		"item's condition":      {status: 400, body: canceled("ConditionalCheckFailed"), class: permanent},
		"a status that says it": {status: 429, body: named("ModelNotReadyException"), class: overloaded},
	}
	for class, codes := range map[retry.Class][]string{
		transient: {
			"RequestTimeout", "TransactionConflictException", "ReplicatedWriteConflictException", "OperationAborted",
			"ExpiredToken", "ExpiredTokenException", "RequestExpired", "RequestTimeTooSkewed", "BadDigest",
			"IDPCommunicationError", "InvalidIdentityToken", "ConcurrentModification", "ConcurrentModificationException",
			"ConcurrentUpdateException", "OperationInProgressException", "ResourceNotReadyException",
			"EntityTemporarilyUnmodifiable", "RetryableConflictException", "FederationSourceRetryableException",
			"DatabaseResumingException", "TooManyUpdates", "OpsMetadataTooManyUpdatesException", "WAFOptimisticLockException",
			"ResourcePropagationDelayException", "FinalizingOrganizationException", "TLDInMaintenance", "InsufficientCapacityException",
			"RoleModified", "StaleTag", "ModelStreamErrorException",
		},
		overloaded: {"ThrottlingException", "KmsThrottled", "KMSThrottlingException", "DependencyThrottle", "CallRateLimitExceededException", "TooManyRequests"},
		permanent: {
			"ConditionalCheckFailedException", "AccessDeniedException", "ResourceNotFoundException",
			"StageNotRetryableException", "ProvisionedConcurrencyConfigNotFoundException", "TooManyRequestedAttributes", "TooManyTagsException",
		},
	} {
		for _, code := range codes {
			exchanges[code] = exchange{status: 400, body: named(code), class: class}
		}
	}
	return exchanges
}

func TestAWS(t *testing.T) {
	exchanges := awsExchanges()
	exchanges["hint"] = exchange{
		status: 400, header: map[string]string{"X-Amz-Retry-After": "15"}, body: named("ThrottlingException"),
		class: overloaded, hint: 15 * time.Millisecond,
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

func TestAWSCodeWithATypeOfItsOwn(t *testing.T) {
	answer := func(code string) string {
		return "<ErrorResponse><Error><Code>" + code + "</Code></Error></ErrorResponse>"
	}
	eachExchange(t, func(t *testing.T, server *httptest.Server) error {
		client := sts.New(sts.Options{Region: "us-east-1", BaseEndpoint: &server.URL, Retryer: aws.NopRetryer{}, HTTPClient: server.Client()})
		return errOf(client.AssumeRoleWithWebIdentity(t.Context(), &sts.AssumeRoleWithWebIdentityInput{
			RoleArn: aws.String("role"), RoleSessionName: aws.String("session"), WebIdentityToken: aws.String("token"),
		}))
	}, map[string]exchange{
		"the identity provider is down":  {status: 400, body: answer("IDPCommunicationError"), class: transient},
		"the request's token is too old": {status: 400, body: answer("ExpiredTokenException"), class: permanent},
	})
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
