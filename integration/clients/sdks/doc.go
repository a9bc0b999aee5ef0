// Package sdks pins the built-in knowledge to the errors of the largest clients:
// Google Cloud's and those for LLMs. It has no API, and is apart so that the tests
// of the other clients build without them.
//
// Each client talks to a server in the test's own process.
package sdks
