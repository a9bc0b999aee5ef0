module github.com/retry/retry/examples/nightly

go 1.26.0

require github.com/retry/retry v0.0.0

require (
	github.com/benbjohnson/clock v1.3.5 // indirect
	go.yaml.in/yaml/v3 v3.0.6 // indirect
)

require (
	github.com/kr/fs v0.1.0 // indirect
	github.com/pkg/sftp v1.13.13
	github.com/retry/retry/integration v0.0.0
	github.com/stretchr/testify v1.12.1
	golang.org/x/crypto v0.62.0
	golang.org/x/sys v0.51.0 // indirect
)

replace github.com/retry/retry => ../..

replace github.com/retry/retry/integration => ../../integration

replace github.com/retry/retry/retryotel => ../../retryotel
