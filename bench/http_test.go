package bench

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
)

type namedClient struct {
	name string
	over func(base http.RoundTripper) *http.Client
}

var clients = []namedClient{
	{"plain", func(base http.RoundTripper) *http.Client { return &http.Client{Transport: base} }},
	{"retry", func(base http.RoundTripper) *http.Client {
		return &http.Client{Transport: &retryhttp.Transport{Base: base}}
	}},
	{"retryablehttp", func(base http.RoundTripper) *http.Client { return retryableClient(base).StandardClient() }},
}

func retryableClient(base http.RoundTripper) *retryablehttp.Client {
	c := retryablehttp.NewClient()
	c.HTTPClient = &http.Client{Transport: base}
	c.Logger = nil // by default it prints every request
	return c
}

// BenchmarkUpload sends 64 MiB to a server in this process, whose allocations
// count too. The socket is real because a wrapped body can cost the transport a
// buffer, which a stub would not show.
func BenchmarkUpload(b *testing.B) {
	payload := make([]byte, 64<<20)
	path := filepath.Join(b.TempDir(), "payload")
	require.NoError(b, os.WriteFile(path, payload, 0o600))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if n, err := io.Copy(io.Discard, req.Body); err != nil || n != int64(len(payload)) {
			w.WriteHeader(http.StatusBadRequest)
		}
	}))
	defer server.Close()
	base := server.Client().Transport

	put := func(b *testing.B, body io.Reader) *http.Request {
		req, err := http.NewRequest(http.MethodPut, server.URL, body)
		require.NoError(b, err)
		req.ContentLength = int64(len(payload))
		return req
	}
	putFile := func(b *testing.B) *http.Request {
		file, err := os.Open(path)
		require.NoError(b, err)
		return put(b, file)
	}
	for _, body := range []struct {
		name    string
		request func(*testing.B) *http.Request
	}{
		{"bytes", func(b *testing.B) *http.Request { return put(b, bytes.NewReader(payload)) }},
		{"file", func(b *testing.B) *http.Request {
			req := putFile(b)
			req.GetBody = func() (io.ReadCloser, error) { return os.Open(path) }
			return req
		}},
		{"file-without-GetBody", putFile},
	} {
		for _, c := range clients {
			b.Run("body="+body.name+"/lib="+c.name, func(b *testing.B) {
				client := c.over(base)
				timeTransfers(b, func() {
					req := body.request(b)
					defer req.Body.Close() // retryablehttp leaves a file open
					send(b, client.Do, req)
				})
			})
		}
	}

	// StandardClient copies bytes that come in an http.Request. With the
	// library's own request type, which its docs advise, there is no copy.
	b.Run("body=bytes/lib=retryablehttp-native", func(b *testing.B) {
		client := retryableClient(base)
		timeTransfers(b, func() {
			req, err := retryablehttp.NewRequest(http.MethodPut, server.URL, payload)
			require.NoError(b, err)
			send(b, client.Do, req)
		})
	})
}

// BenchmarkUploadAgain sends a file of 64 MiB twice, as the first response is a 503.
// Its bytes per operation show whether the file is buffered.
func BenchmarkUploadAgain(b *testing.B) {
	const size = 64 << 20
	path := filepath.Join(b.TempDir(), "payload")
	require.NoError(b, os.WriteFile(path, make([]byte, size), 0o600))
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if n, err := io.Copy(io.Discard, req.Body); err != nil || n != size {
			w.WriteHeader(http.StatusBadRequest)
		} else if requests.Add(1)%2 == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer server.Close()
	client := &http.Client{Transport: &retryhttp.Transport{Base: server.Client().Transport, Policy: retry.Policy{Backoff: retry.Fixed(0)}}}

	timeTransfers(b, func() {
		file, err := os.Open(path)
		require.NoError(b, err)
		req, err := http.NewRequest(http.MethodPut, server.URL, file)
		require.NoError(b, err)
		req.ContentLength = size
		send(b, client.Do, req)
	})
}

// BenchmarkDownload reads 64 MiB from a server in this process, with no break.
// "resume" has Resume and StallTimeout set.
func BenchmarkDownload(b *testing.B) {
	payload := make([]byte, 64<<20)
	for _, protocol := range []string{"http1", "http2"} {
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("ETag", `"v1"`)
			w.Header().Set("Content-Length", strconv.Itoa(len(payload)))
			_, _ = w.Write(payload)
		}))
		// With no TLS, whose cost would hide the wrapper's.
		protocols := new(http.Protocols)
		protocols.SetHTTP1(protocol == "http1")
		protocols.SetUnencryptedHTTP2(protocol == "http2")
		server.Config.Protocols = protocols
		server.Start()
		base := &http.Transport{Protocols: protocols}

		for _, c := range []struct {
			name      string
			transport http.RoundTripper
		}{
			{"plain", base},
			{"resume", &retryhttp.Transport{Base: base, Resume: true, StallTimeout: 30 * time.Second}},
		} {
			b.Run("protocol="+protocol+"/lib="+c.name, func(b *testing.B) {
				client := &http.Client{Transport: c.transport}
				b.SetBytes(int64(len(payload)))
				timeTransfers(b, func() {
					resp, err := client.Get(server.URL)
					require.NoError(b, err)
					defer resp.Body.Close()
					n, err := io.Copy(io.Discard, resp.Body)
					require.NoError(b, err)
					require.EqualValues(b, len(payload), n)
				})
			})
		}
		base.CloseIdleConnections()
		server.Close()
	}
}

func BenchmarkPushback(b *testing.B) {
	handler := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusOK) })
	run := func(name string, handler http.Handler) {
		b.Run("lib="+name, func(b *testing.B) {
			w, req := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil)
			b.ReportAllocs()
			for b.Loop() {
				handler.ServeHTTP(w, req)
			}
		})
	}
	run("plain", handler)
	run("pushback", retryhttp.Pushback(handler))
}

func timeTransfers(b *testing.B, transfer func()) {
	transfer() // so that none pays for opening the connection
	b.ReportAllocs()
	for b.Loop() {
		transfer()
	}
}

func send[R *http.Request | *retryablehttp.Request](b *testing.B, do func(R) (*http.Response, error), req R) {
	resp, err := do(req)
	if err != nil {
		b.Fatal(err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		b.Fatalf("status %d", resp.StatusCode)
	}
}
