// Package recipes holds the code of
// https://github.com/retry/retry/blob/main/docs/recipes.md, one file for
// each recipe. Copy the file that you need: this package is not for importing,
// and may change at any time.
package recipes
