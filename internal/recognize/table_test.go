package recognize

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// A start that ends inside its first word would be filed under a word that no message has.
func TestEachTextCanBeFoundByItsFirstWord(t *testing.T) {
	for _, row := range table {
		for _, text := range row.texts {
			assert.NotEqual(t, text.is == "", text.starts == "", "%+v", text)
			if text.is == "" {
				assert.Contains(t, text.starts, " ")
			}
		}
	}
}
