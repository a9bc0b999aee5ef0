module github.com/retry/retry/retryotel

go 1.25

// Only this checkout uses the next line: go get ignores it.
replace github.com/retry/retry => ../

// These are the oldest versions that CI tests. ../integration/go.mod has the newest.
require (
	github.com/retry/retry v0.0.0-20270103031647-1b65a010b0e0
	github.com/stretchr/testify v1.12.1
	go.opentelemetry.io/otel v1.35.0
	go.opentelemetry.io/otel/metric v1.35.0
	go.opentelemetry.io/otel/sdk v1.35.0
	go.opentelemetry.io/otel/sdk/metric v1.35.0
	go.opentelemetry.io/otel/trace v1.35.0
)

require (
	github.com/benbjohnson/clock v1.3.5 // indirect
	github.com/go-logr/logr v1.4.2 // indirect
	github.com/go-logr/stdr v1.2.2 // indirect
	github.com/google/uuid v1.6.0 // indirect
	go.opentelemetry.io/auto/sdk v1.1.0 // indirect
	go.yaml.in/yaml/v3 v3.0.5 // indirect
	golang.org/x/sys v0.30.0 // indirect
)
