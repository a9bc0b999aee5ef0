// Package integration tests retry with real clients against real servers. It has
// no API, and is a module of its own so that no driver reaches a user's go.mod. It also
// pins the newest OpenTelemetry, with which CI runs retryotel's own tests.
//
// From the root of the repository:
//
//	go test -C integration ./...
//
// The tests start their own servers. They need Debian's postgresql,
// pgbouncer, mariadb-server, nginx-light and pure-ftpd, and the last of these
// needs root. Clients that are slow to build are tested in the module clients.
package integration
