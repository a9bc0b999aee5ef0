package recognize_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/inspect"
	"github.com/retry/retry/internal/recognize"
	"github.com/retry/retry/retryhttp"
)

// stranger is the base of errors from libraries that nobody has listed.
type stranger struct{ cause error }

var errorCalls int

func (stranger) Error() string   { errorCalls++; return "stranger" }
func (s stranger) Unwrap() error { return s.cause }

type (
	apiError struct {
		stranger
		StatusCode int
		Code       string
		RetryAfter time.Duration
	}
	narrowError struct {
		stranger
		HTTPStatusCode int32
	}
	responseError struct {
		stranger
		Raw        *http.Response
		RetryAfter *time.Duration
	}
	embeddingError struct{ *responseError }
	lookalikeError struct {
		stranger
		StatusCode string
		Code       int
		RetryAfter int
	}
	errorCodeError struct {
		stranger
		code string
	}
	codedError[T any] struct {
		stranger
		code T
	}
	codeNumber     int
	temporaryError struct {
		stranger
		says bool
	}
	selfAssuredError struct {
		temporaryError
		StatusCode int
	}
	vagueError[T any] struct {
		stranger
		Status T
	}
	typedError struct {
		stranger
		StatusCode int
		Type       string
		Code       any
	}
	grpcStatusError[T any] struct {
		stranger
		status T
	}
	retryableError struct{ stranger }
	smithyError    struct{ stranger }
	brokenError    struct {
		stranger
		response *http.Response
	}
)

func (e errorCodeError) ErrorCode() string { return e.code }
func (e codedError[T]) Code() T            { return e.code }
func (n codeNumber) String() string        { return [...]string{"OK", "NotFound"}[n] }
func (e temporaryError) Temporary() bool   { return e.says }
func (e grpcStatusError[T]) GRPCStatus() T { return e.status }
func (retryableError) Retryable() bool     { return true }
func (smithyError) RetryableError() bool   { return true }
func (e brokenError) HTTPStatusCode() int  { return e.response.StatusCode }

func answer(status int, key, value string) *responseError {
	return &responseError{Raw: &http.Response{StatusCode: status, Header: http.Header{key: {value}}}}
}

func conflict(header http.Header) error {
	return &retryhttp.StatusError{StatusCode: 409, Header: header}
}

type redirectedError struct{ First, Final, Unused *http.Response }

func (redirectedError) Error() string { return "redirected" }

func TestGeneralRules(t *testing.T) {
	minute := time.Minute
	for name, tt := range map[string]struct {
		err   error
		class retry.Class
		hint  time.Duration
	}{
		"status field":                {&apiError{StatusCode: 404}, retry.ClassPermanent, 0},
		"status field of a value":     {narrowError{HTTPStatusCode: 503}, retry.ClassOverloaded, 0},
		"response":                    {answer(429, "Retry-After", "3"), retry.ClassOverloaded, 3 * time.Second},
		"the response that failed":    {redirectedError{Final: &http.Response{StatusCode: 404}}, retry.ClassPermanent, 0},
		"embedded response":           {embeddingError{answer(502, "", "")}, retry.ClassTransient, 0},
		"response that succeeded":     {answer(200, "Retry-After", "3"), retry.ClassUnknown, 0},
		"limit under 403":             {answer(403, "Retry-After", "20"), retry.ClassOverloaded, 20 * time.Second},
		"limit under 413":             {answer(413, "Retry-After-Ms", "5"), retry.ClassOverloaded, 5 * time.Millisecond},
		"403 with quota left":         {answer(403, "X-Ratelimit-Remaining", "9"), retry.ClassPermanent, 0},
		"server says to retry":        {answer(409, "X-Should-Retry", "true"), retry.ClassTransient, 0},
		"server says not to":          {answer(500, "X-Should-Retry", "false"), retry.ClassTransient, 5 * time.Minute},
		"retryhttp's own":             {&retryhttp.StatusError{StatusCode: 403, Header: http.Header{"Retry-After": {"20"}}}, retry.ClassOverloaded, 20 * time.Second},
		"AWS code in a field":         {&apiError{StatusCode: 400, Code: "SlowDown"}, retry.ClassOverloaded, 0},
		"AWS code beneath":            {&apiError{stranger: stranger{errorCodeError{code: "RequestTimeout"}}, StatusCode: 400}, retry.ClassTransient, 0},
		"AWS code above":              {codedError[string]{stranger{statusError(400)}, "Throttling"}, retry.ClassOverloaded, 0},
		"another code":                {&apiError{StatusCode: 400, Code: "Nope"}, retry.ClassPermanent, 0},
		"wait in a field":             {&apiError{RetryAfter: minute}, retry.ClassOverloaded, minute},
		"wait behind a pointer":       {&responseError{Raw: &http.Response{StatusCode: 403}, RetryAfter: &minute}, retry.ClassOverloaded, minute},
		"gRPC name":                   {codedError[string]{code: "resource_exhausted"}, retry.ClassOverloaded, 0},
		"gRPC name in capitals":       {codedError[any]{code: "DEADLINE_EXCEEDED"}, retry.ClassTransient, 0},
		"gRPC name from a Stringer":   {codedError[codeNumber]{code: 1}, retry.ClassPermanent, 0},
		"gRPC's OK":                   {codedError[codeNumber]{code: 0}, retry.ClassUnknown, 0},
		"a number is no name":         {codedError[int]{code: 5}, retry.ClassUnknown, 0},
		"Temporary":                   {temporaryError{says: true}, retry.ClassTransient, 0},
		"Retryable":                   {retryableError{}, retry.ClassTransient, 0},
		"RetryableError":              {smithyError{}, retry.ClassTransient, 0},
		"false says nothing":          {temporaryError{}, retry.ClassUnknown, 0},
		"true yields to a status":     {retryableError{stranger{&apiError{StatusCode: 404}}}, retry.ClassPermanent, 0},
		"true where a status is mute": {retryableError{stranger{statusError(507)}}, retry.ClassTransient, 0},
		"the table comes first":       {&apiError{stranger: stranger{io.EOF}, StatusCode: 404}, retry.ClassDropped, 0},
		"fields of other types":       {lookalikeError{StatusCode: "404", Code: 501, RetryAfter: 5}, retry.ClassUnknown, 0},
		"nil fields":                  {&responseError{}, retry.ClassUnknown, 0},
		"nil embedded pointer":        {embeddingError{}, retry.ClassUnknown, 0},
		"Stringer that panics":        {codedError[codeNumber]{code: 9}, retry.ClassUnknown, 0},

		"conflict that says when":     {conflict(http.Header{"Retry-After": {"2"}}), retry.ClassTransient, 2 * time.Second},
		"conflict that says now":      {conflict(http.Header{"Retry-After": {"0"}}), retry.ClassTransient, 0},
		"conflict that says nonsense": {conflict(http.Header{"Retry-After": {"soon"}}), retry.ClassPermanent, 0},
		"conflict that says not to":   {conflict(http.Header{"Retry-After": {"2"}, "X-Should-Retry": {"false"}}), retry.ClassPermanent, 5 * minute},
		"conflict that ends a quota":  {conflict(http.Header{"Ratelimit-Remaining": {"0"}, "Ratelimit-Reset": {"2"}}), retry.ClassPermanent, 2 * time.Second},

		"true beside its own status":  {selfAssuredError{temporaryError{says: true}, 400}, retry.ClassTransient, 0},
		"false beside its own status": {selfAssuredError{temporaryError{}, 400}, retry.ClassPermanent, 0},
		"true beside a graver status": {selfAssuredError{temporaryError{says: true}, 429}, retry.ClassOverloaded, 0},

		"field Status":              {vagueError[int]{Status: 404}, retry.ClassPermanent, 0},
		"field Status of an exit":   {vagueError[int]{Status: 2}, retry.ClassUnknown, 0},
		"field Status that is text": {vagueError[string]{Status: "404"}, retry.ClassUnknown, 0},
		"an int Code is no status":  {lookalikeError{Code: 473}, retry.ClassUnknown, 0},

		"any throttling code":         {&apiError{StatusCode: 400, Code: "KmsThrottled"}, retry.ClassOverloaded, 0},
		"concurrent modification":     {&apiError{StatusCode: 409, Code: "ConcurrentModificationException"}, retry.ClassTransient, 0},
		"throttling in another field": {&typedError{StatusCode: 400, Type: "throttle"}, retry.ClassPermanent, 0},
		"a vendor's word elsewhere":   {&apiError{StatusCode: 400, Code: "ProductUnavailable"}, retry.ClassPermanent, 0},

		"empty account":               {&typedError{StatusCode: 429, Code: "insufficient_quota"}, retry.ClassPermanent, 0},
		"empty account beneath":       {statusOver{429, errorCodeError{code: "insufficient_quota"}}, retry.ClassPermanent, 0},
		"empty account with a wait":   {&apiError{StatusCode: 429, Code: "insufficient_quota", RetryAfter: minute}, retry.ClassOverloaded, minute},
		"empty account under a wait":  {retry.WithRetryAfter(&apiError{StatusCode: 429, Code: "insufficient_quota"}, minute), retry.ClassOverloaded, minute},
		"empty account over a wait":   {&apiError{stranger: stranger{&apiError{StatusCode: 429, RetryAfter: minute}}, Code: "insufficient_quota"}, retry.ClassOverloaded, minute},
		"empty account over a mark":   {&apiError{stranger: stranger{retry.WithRetryAfter(stranger{}, minute)}, Code: "insufficient_quota"}, retry.ClassOverloaded, minute},
		"empty account over a 503":    {&apiError{stranger: stranger{&apiError{StatusCode: 503}}, Code: "insufficient_quota"}, retry.ClassOverloaded, 0},
		"empty account over a 429":    {&apiError{stranger: stranger{&apiError{StatusCode: 429}}, Code: "insufficient_quota"}, retry.ClassPermanent, 0},
		"empty account beside a wait": {errors.Join(&apiError{Code: "insufficient_quota"}, &apiError{RetryAfter: minute}), retry.ClassPermanent, minute},
		"Status over a StatusCode":    {vagueError[int]{stranger{&apiError{StatusCode: 503}}, 424}, retry.ClassOverloaded, 0},
		"Status over an LLM's type":   {vagueError[int]{stranger{&typedError{Type: "api_error"}}, 400}, retry.ClassPermanent, 0},
		"empty account at a gateway":  {&apiError{StatusCode: 503, Code: "insufficient_quota"}, retry.ClassOverloaded, 0},
		"another quota":               {&apiError{StatusCode: 429, Code: "insufficient_quota_per_minute"}, retry.ClassOverloaded, 0},
		"type in mid-stream":          {&typedError{StatusCode: 200, Type: "overloaded_error"}, retry.ClassOverloaded, 0},
		"bad request in mid-stream":   {&typedError{Type: "invalid_request_error"}, retry.ClassPermanent, 0},
		"type beside a status":        {&typedError{StatusCode: 429, Type: "invalid_request_error"}, retry.ClassOverloaded, 0},
		"type above a status":         {&typedError{stranger: stranger{&apiError{StatusCode: 429}}, Type: "invalid_request_error"}, retry.ClassOverloaded, 0},

		"GRPCStatus":                     {grpcStatusError[codedError[codeNumber]]{status: codedError[codeNumber]{code: 1}}, retry.ClassPermanent, 0},
		"GRPCStatus that is nil":         {grpcStatusError[*codedError[codeNumber]]{}, retry.ClassUnknown, 0},
		"GRPCStatus that is no status":   {grpcStatusError[int]{status: 5}, retry.ClassUnknown, 0},
		"GRPCStatus with a strange code": {grpcStatusError[codedError[string]]{status: codedError[string]{code: "odd"}}, retry.ClassUnknown, 0},

		"method that panics": {brokenError{stranger: stranger{io.EOF}}, retry.ClassDropped, 0},
	} {
		errorCalls = 0
		hint, _ := retry.RetryAfter(tt.err)
		class := retry.Classify(tt.err)
		assert.Zero(t, errorCalls, "%s: Error was called", name)
		assert.Equal(t, fmt.Sprint(tt.class, tt.hint), fmt.Sprint(class, hint), name)
	}
}

type (
	AbuseRateLimitError  struct{ responseError }
	ErrRateLimited       struct{ apiError }
	RateLimitConfigError struct{ apiError }

	sdkResponse struct {
		Header     http.Header
		StatusCode int
	}
	nestedError[T any] struct {
		stranger
		HTTPStatusCode int
		Last           T
	}
	s3Error struct {
		apiError
		BucketName string
	}
)

func TestConventionsAndTheirLookAlikes(t *testing.T) {
	invited := http.Header{"Stripe-Should-Retry": {"true"}}
	for name, tt := range map[string]struct {
		err  error
		want retry.Class
	}{
		"named for a rate limit":    {&AbuseRateLimitError{responseError{Raw: &http.Response{StatusCode: 403}}}, retry.ClassOverloaded},
		"likewise":                  {ErrRateLimited{apiError{StatusCode: 403}}, retry.ClassOverloaded},
		"but with another status":   {ErrRateLimited{apiError{StatusCode: 401}}, retry.ClassPermanent},
		"named for something else":  {RateLimitConfigError{apiError{StatusCode: 403}}, retry.ClassPermanent},
		"a response of its own":     {nestedError[*sdkResponse]{HTTPStatusCode: 409, Last: &sdkResponse{invited, 409}}, retry.ClassTransient},
		"one by value":              {nestedError[sdkResponse]{HTTPStatusCode: 409, Last: sdkResponse{invited, 409}}, retry.ClassTransient},
		"none":                      {nestedError[*sdkResponse]{HTTPStatusCode: 409}, retry.ClassPermanent},
		"the headers of a request":  {nestedError[*http.Request]{HTTPStatusCode: 409, Last: &http.Request{Header: invited}}, retry.ClassPermanent},
		"S3's expired token":        {apiError{StatusCode: 400, Code: "ExpiredToken"}, retry.ClassTransient},
		"another API's":             {apiError{StatusCode: 401, Code: "ExpiredToken"}, retry.ClassPermanent},
		"S3's conflict":             {apiError{StatusCode: 409, Code: "OperationAborted"}, retry.ClassTransient},
		"S3's invalid token":        {s3Error{apiError: apiError{StatusCode: 400, Code: "InvalidToken"}}, retry.ClassTransient},
		"another API's invalid one": {apiError{StatusCode: 400, Code: "InvalidToken"}, retry.ClassPermanent},
		"S3's refusal":              {s3Error{apiError: apiError{StatusCode: 403, Code: "SignatureDoesNotMatch"}}, retry.ClassPermanent},
	} {
		assert.Equal(t, tt.want, retry.Classify(tt.err), name)
		assert.Equal(t, tt.want == retry.ClassOverloaded, inspect.Of(tt.err).Has(recognize.RateLimit), name)
	}
}
