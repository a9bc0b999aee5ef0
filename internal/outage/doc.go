// Package outage tests the library's packages together, in virtual time: however
// a client is protected, an outage that passes must not cost the work that is
// done through it. The package has no API.
package outage
