version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usetesting
  settings:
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
