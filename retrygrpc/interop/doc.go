// Package interop tests and measures retrygrpc beside other gRPC libraries. It is
// a module of its own, so that they reach no user of retrygrpc.
package interop
