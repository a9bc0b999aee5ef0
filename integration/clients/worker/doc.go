// Package worker tests the manual's queue worker on a real NATS JetStream, in
// processes of its own. It has no API.
package worker
