// Package manual holds the code that the README and the pages under docs show, and has
// no API. The code of each page is in the test file of the same name, where it is compiled
// and run. That of recipes.md and troubleshooting.md is in the folder recipes.
//
// It is a module of its own, so that the libraries which the pages compare with
// or build on never reach a user's go.mod.
package manual
