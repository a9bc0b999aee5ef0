// Package shutdown tests Policy.Shutdown in a real process, with a real signal.
// It has no API.
package shutdown
