package main

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/retrytest"
)

func TestDemoArrivesWhole(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	var log strings.Builder
	require.Zero(t, run(t.Context(), []string{"-demo", path}, retrytest.NewClock(), &log), log.String())

	got, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.True(t, bytes.Equal(demoFile(), got))
	for _, want := range []string{"unexpected EOF", "status 503", "stalled for 1s", "8.0 MiB of 8.0 (100 %)", "8388608 bytes"} {
		assert.Contains(t, log.String(), want)
	}
}

func TestFailureSaysWhyAndSparesTheOldFile(t *testing.T) {
	interrupted, interrupt := context.WithCancel(t.Context())
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		switch req.URL.Path {
		case "/broken":
			w.Header().Set("Content-Length", "100")
			_, _ = io.WriteString(w, "half")
		case "/accepted":
			w.WriteHeader(http.StatusAccepted)
		case "/interrupt":
			interrupt()
			<-req.Context().Done()
		default:
			http.NotFound(w, req)
		}
	}))
	defer server.Close()
	dir := t.TempDir()
	path := filepath.Join(dir, "file")
	require.NoError(t, os.WriteFile(path, []byte("old"), 0o600))

	for text, tt := range map[string]struct {
		args []string
		code int
	}{
		"status 404":           {[]string{server.URL + "/missing?token=SECRET", path}, 1},
		"status 202":           {[]string{server.URL + "/accepted", path}, 1},
		"cannot resume":        {[]string{server.URL + "/broken", path}, 1},
		"unsupported protocol": {[]string{"file?token=SECRET", path}, 1},
		"not a regular file":   {[]string{server.URL, dir}, 1},
		"canceled":             {[]string{server.URL + "/interrupt", path}, 130},
		"usage: download":      {[]string{server.URL}, 2},
		"-stall is -1s":        {[]string{"-stall=-1s", server.URL, path}, 2},
	} {
		ctx := t.Context()
		if tt.code == 130 {
			ctx = interrupted
		}
		var log strings.Builder
		assert.Equal(t, tt.code, run(ctx, tt.args, retrytest.NewClock(), &log), text)
		assert.Contains(t, log.String(), text)
		assert.NotContains(t, log.String(), "SECRET")

		files, err := os.ReadDir(dir)
		require.NoError(t, err)
		assert.Len(t, files, 1, text)
		old, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, "old", string(old), text)
	}
}
