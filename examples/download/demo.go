package main

import (
	"bytes"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"
)

func demoFile() []byte { return bytes.Repeat([]byte("retry, resume.\r\n"), 512<<10) } // 8 MiB

// startDemoServer serves demoFile badly: each response breaks off after 2 MiB, the
// second is a 503, and the third stalls before it breaks.
func startDemoServer() *httptest.Server {
	file := demoFile()
	var requests atomic.Int32
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		n := requests.Add(1)
		if n == 2 {
			http.Error(w, "busy", http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("ETag", `"demo"`)
		// net/http closes the connection after a body that is shorter than it promised.
		http.ServeContent(&shortWriter{w, 2 << 20}, req, "", time.Time{}, bytes.NewReader(file))
		if n == 3 {
			_ = http.NewResponseController(w).Flush()
			<-req.Context().Done()
		}
	}))
}

type shortWriter struct {
	http.ResponseWriter
	left int
}

func (w *shortWriter) Write(p []byte) (int, error) {
	if w.left -= len(p); w.left < 0 {
		return 0, errors.New("broken on purpose")
	}
	return w.ResponseWriter.Write(p)
}
