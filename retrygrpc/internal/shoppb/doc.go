// Package shoppb is the generated code of the service that tests and examples call.
//
// To make it again, install protoc 3.21 (Debian's protobuf-compiler) and the two
// plugins, and run go generate:
//
//	go install google.golang.org/protobuf/cmd/protoc-gen-go@v1.36.12
//	go install google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.6.2
package shoppb

//go:generate protoc --go_out=. --go_opt=paths=source_relative --go-grpc_out=. --go-grpc_opt=paths=source_relative shop.proto
