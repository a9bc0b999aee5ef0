package integration_test

import (
	"context"
	"crypto/tls"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"

	"github.com/retry/retry"
	"github.com/retry/retry/integration/servers"
	"github.com/retry/retry/retryhttp"
)

// These are failures for which net/http has no exported type.

func download(client *http.Client, target string) operation {
	return func(context.Context) error {
		resp, err := client.Get(target)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		_, err = io.Copy(io.Discard, resp.Body)
		return err
	}
}

func TestProxysRefusalIsReadFromItsText(t *testing.T) {
	t.Parallel()
	for status, want := range map[int]int32{407: 1, 403: 1, 502: 5, 503: 5} {
		var connects atomic.Int32
		forward := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			connects.Add(1)
			w.WriteHeader(status)
		}))
		defer forward.Close()
		base := &http.Transport{Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: forward.Listener.Addr().String()})}
		target := "https://" + servers.FreeAddr(t)

		require.Error(t, instant().Do(t.Context(), download(&http.Client{Transport: base}, target)))
		assert.Equal(t, want, connects.Swap(0), "%d in Do", status)

		client := &http.Client{Transport: &retryhttp.Transport{Base: base, Policy: instant()}}
		require.Error(t, download(client, target)(t.Context()))
		assert.Equal(t, want, connects.Load(), "%d in retryhttp", status)
	}
}

func TestRedirectThatTheClientRefusesIsTriedOnce(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", map[string]string{"/loop": "/loop", "/bad": "http://["}[r.URL.Path])
		w.WriteHeader(http.StatusFound)
	}))
	defer server.Close()

	triedOnce(t, "stopped after 10 redirects", download(server.Client(), server.URL+"/loop"))
	triedOnce(t, "failed to parse Location", download(server.Client(), server.URL+"/bad"))
}

func TestHTTP2sWaysToDrop(t *testing.T) {
	t.Parallel()
	for about, drop := range map[string]func(*http2.Framer, uint32) error{
		"server sent GOAWAY": func(f *http2.Framer, stream uint32) error { return f.WriteGoAway(stream, http2.ErrCodeNo, nil) },
		"received GOAWAY":    func(f *http2.Framer, _ uint32) error { return f.WriteGoAway(0, http2.ErrCodeInternal, nil) },
		"stream error":       func(f *http2.Framer, stream uint32) error { return f.WriteRSTStream(stream, http2.ErrCodeInternal) },
	} {
		server := httptest.NewUnstartedServer(nil)
		server.EnableHTTP2 = true
		server.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){
			"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) { dropFirstStream(conn, drop) },
		}
		server.StartTLS()
		defer server.Close()

		bundled := server.Client().Transport.(*http.Transport)
		separate := &http2.Transport{TLSClientConfig: bundled.TLSClientConfig} //nolint:staticcheck // deprecated, but in wide use
		for _, transport := range []http.RoundTripper{bundled, separate} {
			client := &http.Client{Transport: transport}
			err := download(client, server.URL)(t.Context())
			assert.ErrorContains(t, err, about)
			assert.Equal(t, retry.ClassDropped, retry.Classify(err), err)
			client.CloseIdleConnections()
		}
	}
}

// dropFirstStream answers the first request with drop, and then closes its side.
func dropFirstStream(conn *tls.Conn, drop func(*http2.Framer, uint32) error) {
	_, _ = io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface)))
	framer := http2.NewFramer(conn, conn)
	_ = framer.WriteSettings()
	for {
		frame, err := framer.ReadFrame()
		if err != nil {
			return
		}
		if header := frame.Header(); header.Type == http2.FrameHeaders {
			_ = drop(framer, header.StreamID)
			_ = conn.CloseWrite()
		}
	}
}
