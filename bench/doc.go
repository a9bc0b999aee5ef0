// Package bench measures retry beside hand-written loops and other libraries.
// It is a module of its own, so that users of retry never depend on those.
//
// From the root of the repository:
//
//	bench/run                      # every benchmark, as benchstat tables
//	bench/run FirstTry Budget      # some of them
//	go run -C bench ./cmd/plots    # the simulations, which README.md describes
//
// How each library is set up is in libraries_test.go and, for HTTP, http_test.go.
package bench
