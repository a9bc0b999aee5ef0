package integration_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/integration/proxy"
	"github.com/retry/retry/integration/servers"
	"github.com/retry/retry/retryhttp"
)

// fileServer is nginx with one file of random bytes, and a client that resumes.
type fileServer struct {
	*servers.Nginx
	addr      string // which speaks the protocol under test
	path      string
	sum       []byte
	transport *retryhttp.Transport

	protocol  int
	delivered atomic.Int64
}

func onBothProtocolsOfNginx(t *testing.T, size int64, test func(*testing.T, *fileServer)) {
	for _, protocol := range []int{1, 2} {
		t.Run(fmt.Sprint("HTTP", protocol), func(t *testing.T) {
			s := &fileServer{path: filepath.Join(t.TempDir(), "file"), protocol: protocol}
			s.write(t, size)
			// nginx makes its ETag of the size and the time in seconds, so a new file's proves nothing.
			require.NoError(t, os.Chtimes(s.path, time.Time{}, time.Now().Add(-time.Hour)))
			http2 := servers.FreeAddr(t)
			s.Nginx = servers.StartNginx(t, "sendfile on;", fmt.Sprintf("listen %s http2; root %q;", http2, filepath.Dir(s.path)))
			s.addr = map[int]string{1: s.Addr, 2: http2}[protocol]

			var open atomic.Int64
			base := &http.Transport{Protocols: new(http.Protocols), DialContext: countingDialer(&open)}
			base.Protocols.SetHTTP1(protocol == 1)
			base.Protocols.SetUnencryptedHTTP2(protocol == 2)
			s.transport = &retryhttp.Transport{
				Base:   rangeChecker{t, base, &s.delivered},
				Policy: retry.Policy{MaxAttempts: 5, Backoff: retry.Fixed(time.Millisecond)},
				Resume: true,
			}
			test(t, s)
			assert.Eventually(t, func() bool { base.CloseIdleConnections(); return open.Load() == 0 }, time.Minute, time.Millisecond)
		})
	}
}

// write replaces the file, as a deployment would.
func (s *fileServer) write(t *testing.T, size int64) {
	file, err := os.Create(s.path + ".new")
	require.NoError(t, err)
	hash := sha256.New()
	_, err = io.CopyN(io.MultiWriter(file, hash), rand.NewChaCha8(sha256.Sum256(s.sum)), size)
	require.NoError(t, err)
	require.NoError(t, file.Close())
	require.NoError(t, os.Rename(file.Name(), s.path))
	s.sum = hash.Sum(nil)
}

// behindProxy puts a proxy in front, which does each action after so many bytes
// in all. It returns how many are still to come.
func (s *fileServer) behindProxy(t *testing.T, faults []fault) (left func() int) {
	var mu sync.Mutex
	var relayed int
	p, err := proxy.StartOnReplies(s.addr, func(size int) (int, proxy.Action) {
		mu.Lock()
		defer mu.Unlock()
		action := proxy.Pass
		if len(faults) > 0 && relayed+size > faults[0].at {
			size, action, faults = faults[0].at-relayed, faults[0].action, faults[1:]
		}
		relayed += size
		return size, action
	})
	require.NoError(t, err)
	t.Cleanup(p.Close)
	s.addr = p.Addr
	return func() int { mu.Lock(); defer mu.Unlock(); return len(faults) }
}

type fault struct {
	at     int
	action proxy.Action
}

func (s *fileServer) download(t *testing.T, to io.Writer) error {
	resp, err := (&http.Client{Transport: s.transport}).Get("http://" + s.addr + "/file")
	require.NoError(t, err)
	defer resp.Body.Close()
	require.Equal(t, s.protocol, resp.ProtoMajor)
	_, err = io.Copy(io.MultiWriter(to, byteCounter{&s.delivered}), resp.Body)
	return err
}

type byteCounter struct{ *atomic.Int64 }

func (c byteCounter) Write(p []byte) (int, error) { c.Add(int64(len(p))); return len(p), nil }

// rangeChecker checks that no byte which has been delivered is asked for again.
type rangeChecker struct {
	t         *testing.T
	base      http.RoundTripper
	delivered *atomic.Int64
}

func (c rangeChecker) RoundTrip(req *http.Request) (*http.Response, error) {
	if n := c.delivered.Load(); n > 0 {
		assert.Equal(c.t, fmt.Sprintf("bytes=%d-", n), req.Header.Get("Range"))
	}
	return c.base.RoundTrip(req)
}

func countingDialer(open *atomic.Int64) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		open.Add(1)
		return countedConn{conn, sync.OnceFunc(func() { open.Add(-1) })}, nil
	}
}

type countedConn struct {
	net.Conn
	closed func()
}

func (c countedConn) Close() error { c.closed(); return c.Conn.Close() }

func TestDownloadFromNginxSurvivesCutsAndStalls(t *testing.T) {
	t.Parallel()
	const size, cuts, stalls = 256 << 20, 100, 4
	onBothProtocolsOfNginx(t, size, func(t *testing.T, s *fileServer) {
		// One fault at a random place in each equal stretch, so that five cannot fall together.
		random, faults := rand.New(rand.NewPCG(1, 2)), make([]fault, cuts+stalls)
		stretch := size / len(faults)
		for i := range faults {
			faults[i] = fault{i*stretch + random.IntN(stretch), proxy.Cut}
		}
		for i := range stalls {
			faults[10+i*cuts/stalls].action = proxy.Hang
		}
		left := s.behindProxy(t, faults)
		s.transport.StallTimeout = 500 * time.Millisecond
		s.transport.Policy.Throttle = retry.NewThrottle(5, 0)

		hash := sha256.New()
		require.NoError(t, s.download(t, hash))
		assert.Equal(t, s.sum, hash.Sum(nil))
		assert.Zero(t, left())
		s.Stop()
		statuses := map[int]int{}
		for _, r := range s.Requests() {
			statuses[r.Status]++
		}
		assert.Equal(t, 1, statuses[http.StatusOK], "only the first answer is of the whole file")
	})
}

// onFirstWrite runs f before the first bytes are written.
type onFirstWrite struct {
	io.Writer
	f func()
}

func (w onFirstWrite) Write(p []byte) (int, error) { w.f(); return w.Writer.Write(p) }

func TestDownloadSurvivesARestartOfNginx(t *testing.T) {
	t.Parallel()
	onBothProtocolsOfNginx(t, 64<<20, func(t *testing.T, s *fileServer) { // more than the sockets can hold
		restarts := 0
		s.transport.Policy.OnRetry = func(_ context.Context, failed retry.Attempt, _ time.Duration) {
			if failed.Number == 3 {
				restarts++
				s.Start()
			}
		}
		hash := sha256.New()
		require.NoError(t, s.download(t, onFirstWrite{hash, sync.OnceFunc(s.Stop)}))
		assert.Equal(t, s.sum, hash.Sum(nil))
		assert.Equal(t, 1, restarts)
	})
}

func TestFileReplacedOnNginxIsNotMixedIn(t *testing.T) {
	t.Parallel()
	const size = 1 << 20
	onBothProtocolsOfNginx(t, size, func(t *testing.T, s *fileServer) {
		old, err := os.ReadFile(s.path)
		require.NoError(t, err)
		s.behindProxy(t, []fault{{size / 2, proxy.Cut}})

		var got bytes.Buffer
		err = s.download(t, onFirstWrite{&got, sync.OnceFunc(func() { s.write(t, size) })})
		require.ErrorIs(t, err, retryhttp.ErrChanged)
		assert.True(t, bytes.HasPrefix(old, got.Bytes()))
	})
}

func TestFileReplacedOnNginxWithinItsSecondIsNotMixedIn(t *testing.T) {
	t.Parallel()
	const size = 1 << 20
	onBothProtocolsOfNginx(t, size, func(t *testing.T, s *fileServer) {
		// Both versions get one time, which has not passed however busy the machine is.
		second := time.Now().Add(time.Hour)
		require.NoError(t, os.Chtimes(s.path, time.Time{}, second))
		old, err := os.ReadFile(s.path)
		require.NoError(t, err)
		s.behindProxy(t, []fault{{size / 2, proxy.Cut}})

		var got bytes.Buffer
		err = s.download(t, onFirstWrite{&got, sync.OnceFunc(func() {
			s.write(t, size)
			require.NoError(t, os.Chtimes(s.path, time.Time{}, second))
		})})
		require.ErrorContains(t, err, "cannot resume")
		assert.True(t, bytes.HasPrefix(old, got.Bytes()))
	})
}
