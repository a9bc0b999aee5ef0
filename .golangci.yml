version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usetesting
  settings:
    depguard:
      rules:
        public-api-only:
          files: ["**/retrygrpc/**", "**/retryotel/**", "**/examples/**"]
          deny:
            - pkg: github.com/retry/retry/internal
              desc: a module that is released apart from the root, or code to be copied, may use only its public API
    misspell:
      ignore-rules: [cancelled]
    staticcheck:
      # Errors from Validate start with the name of a field, which has a capital.
      checks: [all, -ST1005, -QF1008]
    errcheck:
      exclude-functions:
        - (io.Closer).Close
        - (io.ReadCloser).Close
        - (net.Conn).Close
        - (net.Listener).Close
  exclusions:
    rules:
      - linters: [errcheck]
        source: ^\s*gaveUp\( # a test helper that asserts, and returns what it checked
      - linters: [revive]
        text: retry.RetryAfter by other packages # named after the HTTP header
run:
  allow-parallel-runners: true
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
