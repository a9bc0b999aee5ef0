package sdks_test

import (
	"context"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/anthropics/anthropic-sdk-go"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/option"
	"github.com/openai/openai-go/v3"
	openaioption "github.com/openai/openai-go/v3/option"
	goopenai "github.com/sashabaranov/go-openai"
	"github.com/stretchr/testify/assert"

	"github.com/retry/retry"
	"github.com/retry/retry/integration/clients/internal/expect"
)

func answering(t *testing.T, status int, header http.Header, body string) *httptest.Server {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		maps.Copy(w.Header(), header)
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}))
	t.Cleanup(server.Close)
	return server
}

func drain(stream interface {
	Next() bool
	Err() error
	Close() error
}) error {
	for stream.Next() {
		continue // only the end matters
	}
	_ = stream.Close()
	return stream.Err()
}

// These use a service without a client around it, which would read the machine's configuration.

func askOpenAI(ctx context.Context, server *httptest.Server) error {
	service := openai.NewChatCompletionService(openaioption.WithBaseURL(server.URL), openaioption.WithHTTPClient(server.Client()),
		openaioption.WithAPIKey("test"), openaioption.WithMaxRetries(0))
	return drain(service.NewStreaming(ctx, openai.ChatCompletionNewParams{}))
}

func askAnthropic(ctx context.Context, server *httptest.Server) error {
	service := anthropic.NewMessageService(anthropicoption.WithBaseURL(server.URL), anthropicoption.WithHTTPClient(server.Client()),
		anthropicoption.WithAPIKey("test"), anthropicoption.WithMaxRetries(0))
	return drain(service.NewStreaming(ctx, anthropic.MessageNewParams{}))
}

func askGoOpenAI(ctx context.Context, server *httptest.Server) error {
	config := goopenai.DefaultConfig("test")
	config.BaseURL, config.HTTPClient = server.URL, server.Client()
	stream, err := goopenai.NewClientWithConfig(config).CreateChatCompletionStream(ctx, goopenai.ChatCompletionRequest{})
	if err != nil {
		return err
	}
	defer func() { _ = stream.Close() }()
	_, err = stream.Recv()
	return err
}

type asker func(context.Context, *httptest.Server) error

func failure(members string) string { return `{"error": {"message": "no", ` + members + `}}` }

func TestLLMFailureInMidStream(t *testing.T) {
	for name, sdk := range map[string]struct {
		ask   asker
		event string
	}{"openai-go": {ask: askOpenAI}, "go-openai": {ask: askGoOpenAI}, "anthropic-sdk-go": {askAnthropic, "event: error\n"}} {
		t.Run(name, func(t *testing.T) {
			for members, class := range map[string]retry.Class{
				`"type": "overloaded_error"`:      retry.ClassOverloaded,
				`"type": "rate_limit_error"`:      retry.ClassOverloaded,
				`"type": "api_error"`:             retry.ClassTransient,
				`"type": "server_error"`:          retry.ClassTransient,
				`"type": "invalid_request_error"`: retry.ClassPermanent,
				`"type": "insufficient_quota"`:    retry.ClassPermanent,

				`"type": "invalid_request_error", "code": "rate_limit_exceeded"`: retry.ClassOverloaded,
				`"type": "odd", "param": "\"type\": \"invalid_request_error\""`:  retry.ClassUnknown,
			} {
				server := answering(t, http.StatusOK, http.Header{"Content-Type": {"text/event-stream"}}, sdk.event+"data: "+failure(members)+"\n\n")
				expect.Class(t, class, "", sdk.ask(t.Context(), server))
			}
		})
	}
}

func TestLLMRefusal(t *testing.T) {
	const noQuota, invalid = `"type": "insufficient_quota", "code": "insufficient_quota"`, `"type": "invalid_request_error"`
	all, official := []asker{askOpenAI, askAnthropic, askGoOpenAI}, []asker{askOpenAI, askAnthropic}
	for name, tt := range map[string]struct {
		sdks    []asker
		status  int
		header  http.Header
		members string
		class   retry.Class
	}{
		"an empty account":          {all, 429, nil, noQuota, retry.ClassPermanent},
		"and do not retry":          {all, 429, http.Header{"X-Should-Retry": {"false"}}, noQuota, retry.ClassPermanent},
		"a quota that comes back":   {official, 429, http.Header{"Retry-After": {"7"}}, noQuota, retry.ClassOverloaded},
		"a rate limit":              {all, 429, nil, `"type": "tokens", "code": "rate_limit_exceeded"`, retry.ClassOverloaded},
		"a bad request":             {all, 400, nil, invalid, retry.ClassPermanent},
		"the status beats the type": {all, 503, nil, invalid, retry.ClassOverloaded},
		"a lock, which they retry":  {official, 409, nil, invalid, retry.ClassTransient},
		"unless told not to":        {official, 409, http.Header{"X-Should-Retry": {"false"}}, invalid, retry.ClassPermanent},
	} {
		t.Run(name, func(t *testing.T) {
			for _, ask := range tt.sdks {
				expect.Class(t, tt.class, "", ask(t.Context(), answering(t, tt.status, tt.header, failure(tt.members))))
			}
		})
	}
}

func TestEmptyErrorsSayNothing(t *testing.T) {
	for _, err := range []error{&openai.Error{}, (*openai.Error)(nil), &anthropic.Error{}, &goopenai.APIError{}, &goopenai.RequestError{}} {
		assert.Equal(t, retry.ClassUnknown, retry.Classify(err), "%T", err)
	}
}
