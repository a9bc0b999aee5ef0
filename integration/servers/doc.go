// Package servers runs real servers for tests: PostgreSQL, PgBouncer, MariaDB,
// Redis, NATS, pure-ftpd and nginx, as Debian packages them, and conda-forge's MongoDB.
//
// Each server listens on a free port of 127.0.0.1, keeps its state in a
// temporary folder, and is stopped and removed when its test ends. Stop and Start
// keep the port and the state, so that a client sees a restart. They fail the
// test if they cannot do their work, so call them on the test's goroutine.
//
// A test is skipped if its server cannot run here. If the environment variable
// CI is set it fails instead, so that a green run means that everything ran.
package servers
