//go:build !race

package retrygrpc_test

const raceDetector = false
