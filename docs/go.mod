module github.com/retry/retry/docs

go 1.26.0

replace github.com/retry/retry => ../

require (
	github.com/avast/retry-go/v5 v5.1.1
	github.com/benbjohnson/clock v1.3.5
	github.com/cenkalti/backoff/v7 v7.0.3
	github.com/hashicorp/go-retryablehttp v0.7.8
	github.com/retry/retry v0.0.0
	github.com/sony/gobreaker/v2 v2.4.0
	github.com/stretchr/testify v1.12.1
	golang.org/x/time v0.16.0
)

require (
	github.com/hashicorp/go-cleanhttp v0.5.2 // indirect
	go.yaml.in/yaml/v3 v3.0.5 // indirect
)
