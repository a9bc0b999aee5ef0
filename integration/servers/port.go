package servers

import (
	"math/rand/v2"
	"net"
	"strconv"
	"testing"
)

// The range lies below the ports that the kernel hands out. Otherwise any
// outgoing connection could take the port of a server that is stopped.
const firstPort, lastPort = 12000, 30000

// FreeAddr returns an address on 127.0.0.1 at which nothing listens, and which no
// other caller gets, in any process, until the test ends.
func FreeAddr(t testing.TB) string {
	t.Helper()
	for range 100 {
		addr := "127.0.0.1:" + strconv.Itoa(firstPort+rand.IntN(lastPort-firstPort))
		// The UDP port of the same number is the lock: holding it leaves TCP free.
		lock, err := net.ListenPacket("udp", addr)
		if err != nil {
			continue
		}
		if probe, err := net.Listen("tcp", addr); err == nil {
			probe.Close()
			t.Cleanup(func() { _ = lock.Close() })
			return addr
		}
		_ = lock.Close()
	}
	t.Fatal("found no free port")
	return ""
}

func portOf(addr string) string {
	_, port, _ := net.SplitHostPort(addr) // FreeAddr made it
	return port
}
