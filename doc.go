// Package retry runs flaky operations again, by a written policy.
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
//   - How long between them? A [Backoff], capped by MaxDelay and spread by a [Jitter].
//   - How much in total? Budget, AttemptTimeout, the context's deadline, and a
//     [Throttle] that many calls share, in whose line they may wait.
//   - What happens at the end? OnWarn while there is still time, then OnGiveUp,
//     and one [*Error] with the [Reason] and the last failure.
//
// Most callers want [Policy.Do], or [DoValue] for a result. [Unattended] is a
// ready policy for scheduled jobs. [Policy.Next] lends the decision to a job queue.
// [ErrNotReady] makes a loop poll, and [Config] reads a policy from a file or a flag.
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
//  2. The budget is spent.
//  3. The failure is permanent.
//  4. The attempts are used up.
//  5. The server asks for a longer wait than MaxRetryAfter.
//  6. The wait would reach the end of the budget.
//  7. The wait would reach the context's deadline.
//  8. The Throttle has no token.
//
// So a call never waits unless an attempt can follow. The exception is
// ThrottleWait, which moves the last check to after the backoff: the retry then
// waits in line for a token, and may get none.
//
// # Episodes
//
// A growing delay belongs to one run of failures, called an episode. Each call
// opens one. A failure that comes after ResetAfter of healthy running, or that
// is marked with [Progress], opens another and is its attempt 1. The attempt
// count, the waits and the warning then start again, so a consumer that drops
// once a day always reconnects after the starting delay.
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
package retry
