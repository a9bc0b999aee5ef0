// Package interop tests retryotel with otelhttp. It is a module of its own, so that
// otelhttp reaches no user. It pins the newest OpenTelemetry, with which CI runs
// retryotel's own tests too.
package interop
