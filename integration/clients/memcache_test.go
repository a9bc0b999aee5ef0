package clients_test

import (
	"bufio"
	"io"
	"testing"
	"time"

	"github.com/bradfitz/gomemcache/memcache"
)

func TestMemcache(t *testing.T) {
	empty := listen(t)
	go func() {
		if conn, err := empty.Accept(); err == nil {
			defer conn.Close()
			_, _ = bufio.NewReader(conn).ReadString('\n')
			_, _ = io.WriteString(conn, "END\r\n")
		}
	}()
	client := memcache.New(empty.Addr().String())
	client.Timeout = time.Minute
	defer func() { _ = client.Close() }()

	judged(t, permanent, "cache miss", errOf(client.Get("missing")))
	judged(t, permanent, "malformed", errOf(client.Get("a b")))
}
