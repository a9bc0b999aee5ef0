// Package retry runs flaky operations again, with exponential backoff and jitter,
// and knows which errors are not worth retrying.
//
//	err := retry.Do(ctx, func(ctx context.Context) error {
//		return client.Ping(ctx)
//	})
//
// The work must be safe to repeat. Where a failure leaves it unclear whether the
// work took effect, return [ErrOutcomeUnknown], and it is not repeated.
//
// # The four questions
//
// A [Policy] is a struct literal that answers four questions. Every field has a
// useful zero, and [Policy.Schedule] prints the resulting timing.
//
//   - How many attempts? MaxAttempts, which counts the first.
//   - How long between them? A [Backoff], limited by MaxDelay and randomised by a [Jitter].
//   - How much time in all? Budget, AttemptTimeout, and the context's deadline.
//   - What happens on giving up? OnGiveUp runs, and the caller gets one [*Error]
//     with the [Reason] and the last failure.
//
// Most callers want [Policy.Do], or [DoValue] for a result, even an open response
// or rows. [Unattended] is a ready policy for scheduled jobs, and [Policy.Next] is
// for workers on a job queue.
// [ErrNotReady] makes a loop poll, and [Config] reads a policy from a file or a flag.
// Calls can share a [Throttle], which prevents retry storms, and a [Pacer], which
// keeps them within an API's rate limit.
//
// # What is retried
//
// Each failure gets a [Class], and all but [ClassPermanent] are retried. The
// package knows the usual errors of networks, TLS, HTTP, SQL, gRPC, SSH and FTP,
// and of the clients for AWS, Redis, Kafka, Kubernetes and more, without importing
// them. So a wrong password or an untrusted certificate is tried once. For your own
// errors, mark them where they arise, with [Permanent], [Transient] or
// [WithRetryAfter], or give the policy a [Classifier] or a Translate function.
//
// # When it gives up
//
// After a failure, the first of these that holds ends the call:
//
//  1. The context has ended.
//  2. The Budget is spent, or polling with no limit has lasted 24 hours; see [ErrNotReady].
//  3. The failure is permanent.
//  4. The attempts are used up.
//  5. The server asks for a longer wait than MaxRetryAfter.
//  6. The wait would reach the end of the Budget.
//  7. The wait would reach the context's deadline.
//  8. The Throttle allows no more retries.
//  9. Shutdown is closed.
//
// So a call never waits unless an attempt can follow. The exception is
// ThrottleWait, under which a retry queues for the Throttle after its backoff, and
// may not get its turn.
//
// # Other packages
//
// [github.com/retry/retry/retrytest] has a clock that never waits.
// [github.com/retry/retry/retryhttp] retries HTTP requests,
// [github.com/retry/retry/retrysql] retries transactions,
// [github.com/retry/retry/retrybatch] sends many items over one connection, and
// [github.com/retry/retry/retryhedge] sends a second copy of a slow read.
// [github.com/retry/retry/retrygrpc] has interceptors for gRPC, and
// [github.com/retry/retry/retryotel] reports to OpenTelemetry. Those two
// are modules of their own.
//
// The manual starts at https://github.com/retry/retry#readme.
package retry
