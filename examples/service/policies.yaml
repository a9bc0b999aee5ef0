# Each section is a retry.Config. Durations need a unit.

# The front end's calls to the back end. They ride out a restart or a failover of up
# to 5 s, as these callers would rather have a late answer than an error.
prices:
  max_attempts: 5
  base: 100ms
  attempt_timeout: 1s
  throttle_burst: 10  # about the calls in flight; in an outage, further retries queue
  throttle_wait: 5s   # the longest outage to ride out
  budget: 6s          # that wait, and time for an attempt after it

# The requests that the demo's client sends to the front end.
client:
  max_attempts: 3
  base: 100ms
  budget: 10s         # more than the front end's, so that its answer arrives
