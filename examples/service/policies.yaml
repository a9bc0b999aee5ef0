# Each section is a retry.Config. Durations need a unit.

# The front end's calls to the back end.
prices:
  max_attempts: 5
  base: 100ms
  attempt_timeout: 1s
  budget: 3s          # longer than this, and the user has gone
  throttle_burst: 10  # in an outage, 10 retries go at once...
  throttle_wait: 2s   # ...and the rest wait until the back end answers again

# The requests that the demo's client sends to the front end.
client:
  max_attempts: 3
  base: 100ms
  budget: 10s
