// Package pricespb is the generated code of prices.proto. To make it again, run go
// generate with protoc 3.21, protoc-gen-go v1.36.12 and protoc-gen-go-grpc v1.6.2.
package pricespb

//go:generate protoc --go_out=. --go_opt=paths=source_relative --go-grpc_out=. --go-grpc_opt=paths=source_relative prices.proto
