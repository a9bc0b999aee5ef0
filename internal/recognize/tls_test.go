package recognize_test

import (
	"crypto/tls"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/recognize"
)

func TestDamageAfterTheHandshakeIsNoRefusal(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, _, err := http.NewResponseController(w).Hijack()
		if assert.NoError(t, err) {
			defer conn.Close()
			_, _ = io.WriteString(conn.(*tls.Conn).NetConn(), "no TLS record")
		}
	}))
	defer server.Close()

	_, err := server.Client().Get(server.URL) //nolint:bodyclose // it fails
	require.ErrorAs(t, err, new(tls.RecordHeaderError))
	assert.Equal(t, retry.ClassDropped, retry.Classify(err))
	assert.False(t, recognize.NeverSent(err), "the server has read the request")
}
