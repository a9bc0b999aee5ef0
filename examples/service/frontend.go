package main

import (
	"fmt"
	"log/slog"
	"net/http"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/retry/retry"
	"github.com/retry/retry/examples/service/pricespb"
	"github.com/retry/retry/retrygrpc"
	"github.com/retry/retry/retryhttp"
)

// dialBackEnd returns a connection whose calls are retried under policy.
func dialBackEnd(addr string, policy retry.Policy, options ...grpc.DialOption) (*grpc.ClientConn, error) {
	retries := retrygrpc.Interceptor{Policy: policy}
	return grpc.NewClient(addr, append(options,
		grpc.WithTransportCredentials(insecure.NewCredentials()), // for loopback only
		grpc.WithChainUnaryInterceptor(retries.Unary),
		grpc.WithChainStreamInterceptor(retries.Stream))...)
}

// frontEnd serves GET /prices/{item}. Its handler has no retry code: it only passes
// on the request's context.
func frontEnd(prices pricespb.PricesClient, logger *slog.Logger) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /prices/{item}", func(w http.ResponseWriter, r *http.Request) {
		price, err := prices.Get(r.Context(), &pricespb.Item{Name: r.PathValue("item")})
		switch status.Code(err) {
		case codes.OK:
			_, _ = fmt.Fprintln(w, price.GetCents())
		case codes.NotFound:
			http.Error(w, "no such item", http.StatusNotFound)
		default:
			logger.ErrorContext(r.Context(), "no price", "item", r.PathValue("item"), "error", err)
			http.Error(w, "prices are unavailable", http.StatusServiceUnavailable)
		}
	})
	// Once we have given up, our callers should not start it all again.
	return retryhttp.Pushback(mux)
}
