package clients_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/googleapis/gax-go/v2/apierror"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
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
	})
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
		{apierrors.NewNotFound(pods, "web"), permanent, 0},
		{apierrors.NewForbidden(pods, "web", assert.AnError), permanent, 0},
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
