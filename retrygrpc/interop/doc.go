// Package interop tests and measures retrygrpc beside other gRPC libraries. It is
// a module of its own, so that they reach no user of retrygrpc. It pins the newest
// grpc-go, with which CI runs retrygrpc's own tests too.
package interop
