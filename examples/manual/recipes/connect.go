package recipes

import (
	"context"
	"errors"
	"fmt"

	"connectrpc.com/connect"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
)

// ConnectRetries is a client's interceptor for unary calls. It repeats a method
// whose idempotency_level is NO_SIDE_EFFECTS or IDEMPOTENT, and any other only
// if the request never left.
//
// To know that, it needs an HTTP client from retryhttp with a MaxAttempts of 1.
// Over any other client, those methods are never repeated.
func ConnectRetries(policy retry.Policy) connect.UnaryInterceptorFunc {
	return func(next connect.UnaryFunc) connect.UnaryFunc {
		return func(ctx context.Context, req connect.AnyRequest) (connect.AnyResponse, error) {
			safe := req.Spec().IdempotencyLevel != connect.IdempotencyUnknown
			if safe && req.Header().Get("Idempotency-Key") == "" {
				req.Header()["Idempotency-Key"] = nil // is not sent, but tells retryhttp that this POST is safe
			}
			return retry.DoValue(ctx, policy, func(ctx context.Context) (connect.AnyResponse, error) {
				resp, err := next(ctx, req)
				if err != nil && !safe && mayHaveActed(err) {
					err = fmt.Errorf("%w: %w", retry.ErrOutcomeUnknown, err)
				}
				return resp, withRetryAfterHeader(err)
			})
		}
	}
}

// mayHaveActed says yes unless there is proof. The absence of ErrOutcomeUnknown is
// none, as connect replaces the whole error of a hang-up with io.ErrUnexpectedEOF.
// Nor is the code Unavailable, which a handler may pass on after it has acted.
func mayHaveActed(err error) bool {
	var fromRetryHTTP *retry.Error
	if errors.As(err, &fromRetryHTTP) {
		return errors.Is(fromRetryHTTP, retry.ErrOutcomeUnknown)
	}
	switch connect.CodeOf(err) {
	case connect.CodeInvalidArgument, connect.CodeNotFound, connect.CodeAlreadyExists, connect.CodePermissionDenied,
		connect.CodeFailedPrecondition, connect.CodeOutOfRange, connect.CodeUnimplemented, connect.CodeUnauthenticated:
		return !connect.IsWireError(err) // the server refused the call
	default:
		return true
	}
}

// withRetryAfterHeader reads the response's headers as retryhttp would. The policy
// reads a RetryInfo detail by itself.
func withRetryAfterHeader(err error) error {
	var failure *connect.Error
	if !errors.As(err, &failure) {
		return err
	}
	response := retryhttp.StatusError{Header: failure.Meta()}
	return retry.WithRetryAfter(err, response.RetryAfter())
}
