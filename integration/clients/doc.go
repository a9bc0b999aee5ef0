// Package clients pins the built-in knowledge to the errors of real client
// libraries. It has no API, and is a module of its own because the clients take
// minutes to build.
//
// From the root of the repository:
//
//	CGO_CFLAGS=-O0 go test -C integration/clients ./...
//
// The tests start their own servers, on loopback. They need a C compiler, Debian's
// postgresql, mariadb-server, redis-server, nats-server and rabbitmq-server, and
// conda-forge's mongodb on PATH.
package clients
