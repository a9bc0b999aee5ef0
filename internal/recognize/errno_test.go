//go:build !plan9

package recognize

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWindowsNumbers(t *testing.T) {
	for errno, class := range map[syscall.Errno]Class{
		10061: Transient, 10060: Transient, 10051: Transient, 10065: Transient,
		10054: Dropped, 10053: Dropped, 109: Dropped, 10069: Permanent, 10048: Unknown,
	} {
		assert.Equal(t, class, windowsClass(errno), "errno %d", errno)
	}
}
