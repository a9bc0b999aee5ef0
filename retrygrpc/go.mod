module github.com/retry/retry/retrygrpc

go 1.25

// These are the oldest versions that CI tests. interop/go.mod has the newest.
// Before 1.78, grpc-go does not run OnFinish for a call that opened no stream,
// which is how an Interceptor knows that a request was never sent.
require (
	github.com/retry/retry v0.0.0-20270103031647-1b65a010b0e0
	github.com/stretchr/testify v1.12.1
	golang.org/x/net v0.47.0
	google.golang.org/genproto/googleapis/rpc v0.0.0-20251029180050-ab9386a59fda
	google.golang.org/grpc v1.78.0
	google.golang.org/protobuf v1.36.10
)

require (
	github.com/benbjohnson/clock v1.3.5 // indirect
	go.yaml.in/yaml/v3 v3.0.5 // indirect
	golang.org/x/sys v0.38.0 // indirect
	golang.org/x/text v0.31.0 // indirect
)

replace github.com/retry/retry => ../
