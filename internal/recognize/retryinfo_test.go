package recognize

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

var retryInfos = map[string]time.Duration{
	"\x0a\x04\x08\x02\x10\x05":                             2*time.Second + 5,
	"\x10\x01\x0a\x02\x10\x07":                             7, // after a field of a later version
	"\x0a\x0a\x08\xff\xff\xff\xff\xff\xff\xff\xff\x7f":     math.MaxInt64,
	"\x0a\x0b\x08\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01": 0, // negative
	"\x0a\x09\x08\x02":                                     0, // cut short
	"\x08\x02":                                             0, // a number in place of the Duration
	"":                                                     0,
}

func TestRetryInfoIsDecoded(t *testing.T) {
	for message, want := range retryInfos {
		assert.Equal(t, want, retryInfoDelay([]byte(message)), "%q", message)
	}
}

func FuzzRetryInfo(f *testing.F) {
	for message := range retryInfos {
		f.Add([]byte(message))
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		assert.GreaterOrEqual(t, retryInfoDelay(message), time.Duration(0))
	})
}
