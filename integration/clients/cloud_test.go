package clients_test

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"cloud.google.com/go/auth"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/googleapis/gax-go/v2/apierror"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
	"golang.org/x/oauth2/jwt"
	"google.golang.org/api/googleapi"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/retry/retry"
)

var afterSeven = map[string]string{"Retry-After": "7"}

func TestOAuth2(t *testing.T) {
	eachExchange(t, func(t *testing.T, server *httptest.Server) error {
		config := clientcredentials.Config{ClientID: "test", ClientSecret: "test", TokenURL: server.URL}
		resp, err := config.Client(context.WithValue(t.Context(), oauth2.HTTPClient, server.Client())).Get(server.URL)
		if err == nil {
			resp.Body.Close()
		}
		return err
	}, map[string]exchange{
		"wrong secret":      {status: 401, body: `{"error": "invalid_client"}`, class: permanent},
		"refusal in 200":    {status: 200, body: `{"error": "invalid_grant"}`, class: permanent},
		"refusal in 500":    {status: 500, body: `{"error": "invalid_grant"}`, class: permanent},
		"outage in 400":     {status: 400, header: afterSeven, body: `{"error": "temporarily_unavailable"}`, class: transient, hint: 7 * time.Second},
		"a code of its own": {status: 429, header: afterSeven, body: `{"error": "rate"}`, class: overloaded, hint: 7 * time.Second},
		"gateway's page":    {status: 502, body: "<html>", class: transient},
		"Google's outage":   {status: 400, body: `{"error": "internal_failure"}`, class: transient},
		"told in passing":   {status: 400, body: `{"error": "invalid_grant", "error_description": "internal_failure"}`, class: transient},
		"refusal in 429":    {status: 429, body: `{"error": "access_denied"}`, class: overloaded},
	})
}

// The flow for service accounts leaves the code in the body.
func TestOAuth2WithASignedToken(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	keyFile := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
	exchanges := map[string]exchange{
		"outage":  {status: 400, body: `{"error": "internal_failure"}`, class: transient},
		"refusal": {status: 400, body: `{"error": "invalid_grant", "error_description": "no internal_failure"}`, class: permanent},
	}
	eachExchange(t, func(t *testing.T, server *httptest.Server) error {
		config := jwt.Config{TokenURL: server.URL, PrivateKey: keyFile}
		return errOf(config.TokenSource(context.WithValue(t.Context(), oauth2.HTTPClient, server.Client())).Token())
	}, exchanges)
	eachExchange(t, func(t *testing.T, server *httptest.Server) error {
		provider, err := auth.New2LOTokenProvider(&auth.Options2LO{Email: "test", TokenURL: server.URL, PrivateKey: keyFile, Client: server.Client()})
		require.NoError(t, err)
		return errOf(provider.Token(t.Context()))
	}, exchanges)
}

func TestGoogleREST(t *testing.T) {
	exchanges := map[string]exchange{
		"missing":        {status: 404, body: `{"error": {"code": 404}}`, class: permanent},
		"gateway's page": {status: 503, header: afterSeven, body: "<html>", class: overloaded, hint: 7 * time.Second},
		"denied":         {status: 403, body: `{"error": {"errors": [{"reason": "forbidden"}]}}`, class: permanent},
		"denied for now": {status: 403, header: afterSeven, body: `{"error": {}}`, class: overloaded, hint: 7 * time.Second},
		"rate limit":     {status: 403, body: `{"error": {"errors": [{"reason": "rateLimitExceeded"}]}}`, class: overloaded},
		"aborted":        {status: 409, body: `{"error": {"status" : "ABORTED"}}`, class: transient},
		"exists":         {status: 409, body: `{"error": {"message": "\"status\": \"ABORTED\"", "status": "ALREADY_EXISTS"}}`, class: permanent},
		"RetryInfo": {
			status: 429, body: `{"error": {"details": [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "1.5s"}]}}`,
			class: overloaded, hint: 1500 * time.Millisecond,
		},
	}
	exchanges["rate limit in the details"] = exchange{status: 403, body: `{"error": {"details": [{"reason": "RATE_LIMIT_EXCEEDED"}]}}`, class: overloaded}
	for class, reasons := range map[retry.Class][]string{
		overloaded: {"jobRateLimitExceeded", "userRateLimitExceeded", "sharingRateLimitExceeded", "concurrentLimitExceeded"},
		transient:  {"backendError", "internalError", "jobBackendError", "jobInternalError", "tableUnavailable", "resourceNotReady", "operationInProgress"},
		permanent:  {"invalid", "quotaExceeded", "dailyLimitExceeded"},
	} {
		for _, reason := range reasons {
			exchanges[reason] = exchange{status: 400, body: `{"error": {"errors": [{"reason": "` + reason + `"}]}}`, class: class}
		}
	}
	exchanges["a status that says more"] = exchange{status: 503, body: `{"error": {"errors": [{"reason": "backendError"}]}}`, class: overloaded}
	for name, arrange := range map[string]func(*googleapi.Error) error{
		"alone": func(e *googleapi.Error) error { return e },
		"beneath APIError": func(e *googleapi.Error) error {
			above, _ := apierror.FromError(e)
			return above
		},
		"above APIError": func(e *googleapi.Error) error { // as the generated clients have it
			beneath, _ := apierror.ParseError(e, false)
			e.Wrap(beneath)
			return e
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachExchange(t, func(t *testing.T, server *httptest.Server) error {
				resp, err := server.Client().Get(server.URL)
				require.NoError(t, err)
				defer resp.Body.Close()
				var e *googleapi.Error
				require.ErrorAs(t, googleapi.CheckResponse(resp), &e)
				return arrange(e)
			}, exchanges)
		})
	}
}

func TestGoogleGRPC(t *testing.T) {
	busy, err := status.New(codes.ResourceExhausted, "quota").WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(time.Minute)})
	require.NoError(t, err)
	for _, wrap := range []bool{true, false} {
		e, _ := apierror.ParseError(busy.Err(), wrap)
		judged(t, overloaded, "quota", e)
		hinted(t, time.Minute, e)
	}
}

func TestAzure(t *testing.T) {
	eachExchange(t, func(t *testing.T, server *httptest.Server) error {
		pipeline := runtime.NewPipeline("test", "v1.0.0", runtime.PipelineOptions{},
			&policy.ClientOptions{Transport: server.Client(), Retry: policy.RetryOptions{MaxRetries: -1}})
		req, err := runtime.NewRequest(t.Context(), http.MethodGet, server.URL)
		require.NoError(t, err)
		resp, err := pipeline.Do(req)
		require.NoError(t, err)
		defer resp.Body.Close()
		return runtime.NewResponseError(resp)
	}, map[string]exchange{
		"missing": {status: 404, body: `{"error": {"code": "BlobNotFound"}}`, class: permanent},
		"server":  {status: 500, class: transient},
		"seconds": {status: 503, header: afterSeven, class: overloaded, hint: 7 * time.Second},
		"ms":      {status: 429, header: map[string]string{"Retry-After-Ms": "250", "Retry-After": "1"}, class: overloaded, hint: 250 * time.Millisecond},
		"x-ms":    {status: 429, header: map[string]string{"x-ms-retry-after-ms": "40"}, class: overloaded, hint: 40 * time.Millisecond},

		"concurrent write":  {status: 409, body: `{"error": {"code": "ConflictingConcurrentWriteNotAllowed"}}`, class: transient},
		"another operation": {status: 409, body: `{"error": {"code": "AnotherOperationInProgress"}}`, class: transient},
		"being deleted":     {status: 409, header: map[string]string{"x-ms-error-code": "ContainerBeingDeleted"}, class: transient},
		"says when":         {status: 409, header: afterSeven, class: transient, hint: 7 * time.Second},
		"exists":            {status: 409, body: `{"error": {"code": "BlobAlreadyExists"}}`, class: permanent},

		"Cosmos DB's retry with":      {status: 449, class: transient},
		"Cosmos DB's region moved":    {status: 403, header: map[string]string{"x-ms-substatus": "3"}, class: transient},
		"Cosmos DB's replica is late": {status: 404, header: map[string]string{"x-ms-substatus": "1002"}, class: transient},
		"Cosmos DB's partition split": {status: 410, header: map[string]string{"x-ms-substatus": "1002"}, class: transient},
		"Cosmos DB's missing item":    {status: 404, header: map[string]string{"x-ms-substatus": "0"}, class: permanent},
	})
}

func TestKubernetes(t *testing.T) {
	pods := schema.GroupResource{Resource: "pods"}
	for _, tt := range []struct {
		err   error
		class retry.Class
		hint  time.Duration
	}{
		{apierrors.NewConflict(pods, "web", assert.AnError), transient, 0},
		{apierrors.NewAlreadyExists(pods, "web"), permanent, 0},
		{apierrors.NewGenerateNameConflict(pods, "web-x", 1), transient, time.Second},
		{apierrors.NewGenericServerResponse(403, "GET", pods, "web", "", 2, true), overloaded, 2 * time.Second},
		{apierrors.NewNotFound(pods, "web"), permanent, 0},
		{apierrors.NewForbidden(pods, "web", assert.AnError), permanent, 0},
		{apierrors.NewForbidden(pods, "web", errors.New("not yet ready to handle request")), transient, 0},
		{apierrors.NewForbidden(pods, "not yet ready to handle request", assert.AnError), permanent, 0},
		{apierrors.NewInvalid(schema.GroupKind{Kind: "Pod"}, "web", nil), permanent, 0},
		{apierrors.NewResourceExpired("too old"), permanent, 0},
		{apierrors.NewTooManyRequests("slow down", 3), overloaded, 3 * time.Second},
		{apierrors.NewServerTimeout(pods, "list", 2), transient, 2 * time.Second},
		{apierrors.NewServiceUnavailable("starting"), overloaded, 0},
		{apierrors.NewInternalError(assert.AnError), transient, 0},
		{apierrors.NewGenericServerResponse(502, "GET", pods, "web", "<html>", 0, true), transient, 0},
	} {
		judged(t, tt.class, "", tt.err)
		hinted(t, tt.hint, tt.err)
	}
}

func TestEmptyCloudErrorsSayNothing(t *testing.T) {
	for _, err := range []error{
		&oauth2.RetrieveError{}, &googleapi.Error{Details: []any{nil, 7}}, &apierror.APIError{}, &azcore.ResponseError{}, &apierrors.StatusError{},
	} {
		assert.Equal(t, unknown, retry.Classify(err), "%T", err)
	}
}
