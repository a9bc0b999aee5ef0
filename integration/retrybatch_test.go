package integration_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"net"
	"net/textproto"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/jlaffaye/ftp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/integration/proxy"
	"github.com/retry/retry/integration/servers"
	"github.com/retry/retry/retrybatch"
)

const fileSize = 200 << 10

func fiftyFiles() map[string][]byte {
	files := map[string][]byte{"empty": {}}
	names := []string{"with some spaces.csv", "résumé été.txt", "-rf", "100%s"}
	for i := len(names) + 1; i < 50; i++ {
		names = append(names, fmt.Sprintf("file-%02d", i))
	}
	random := rand.NewChaCha8([32]byte{})
	for _, name := range names {
		files[name] = make([]byte, fileSize)
		_, _ = random.Read(files[name])
	}
	return files
}

// saboteur cuts a connection in the middle of every seventh file that is sent.
type saboteur struct {
	left atomic.Int64 // bytes until the cut; 0 if none is due
	cuts atomic.Int64
}

func (s *saboteur) rule(chunk []byte, _ int) proxy.Action {
	if left := s.left.Load(); left > 0 {
		left = max(0, left-int64(len(chunk)))
		s.left.Store(left)
		if left == 0 {
			s.cuts.Add(1)
			return proxy.Cut
		}
	}
	return proxy.Pass
}

// interruption is an empty reader that runs a function.
type interruption func()

func (f interruption) Read([]byte) (int, error) { f(); return 0, io.EOF }

// uploads is one protocol's part in deliverFifty.
type uploads[C any] struct {
	dir         string // where the files arrive
	stop, start func()
	open        func(context.Context) (C, error)
	close       func(C) error
	put         func(conn C, name string, content io.Reader, size int) error
}

func deliverFifty[C any](t *testing.T, s *saboteur, u uploads[C]) {
	files := fiftyFiles()
	arrived := func() (whole int) {
		for name, want := range files {
			if got, err := os.ReadFile(filepath.Join(u.dir, name)); !errors.Is(err, fs.ErrNotExist) {
				require.NoError(t, err)
				require.Equal(t, sha256.Sum256(want), sha256.Sum256(got), "%s has its final name", name)
				whole++
			}
		}
		return whole
	}

	var sends, restarts int
	var down bool
	job := retrybatch.Job[C, string]{
		Policy: brisk(),
		Step:   retry.Policy{Backoff: retry.Fixed(time.Millisecond)},
		Close:  u.close,
		Open: func(ctx context.Context) (C, error) {
			conn, err := u.open(ctx)
			if down { // it stays away for one attempt
				require.Error(t, err)
				u.start()
				down = false
				restarts++
			}
			return conn, err
		},
		Do: func(_ context.Context, conn C, name string) error {
			content := files[name]
			midway := func() {}
			if sends++; sends%7 == 0 {
				s.left.Store(fileSize / 2)
			} else if sends%20 == 0 {
				midway = func() { u.stop(); down = true }
			}
			half := len(content) / 2
			err := u.put(conn, name, io.MultiReader(bytes.NewReader(content[:half]), interruption(midway), bytes.NewReader(content[half:])), len(content))
			if err != nil {
				arrived()
			}
			return err
		},
	}
	report, err := job.Run(t.Context(), slices.Sorted(maps.Keys(files)))

	require.NoError(t, err)
	assert.Len(t, report.Done, 50)
	assert.Equal(t, 50, arrived())
	left, err := os.ReadDir(u.dir)
	require.NoError(t, err)
	assert.Len(t, left, 50, "no temporary file is left")
	assert.GreaterOrEqual(t, s.cuts.Load(), int64(7))
	assert.GreaterOrEqual(t, restarts, 2)
}

func TestFiftyFilesReachAFailingSFTPServer(t *testing.T) {
	t.Parallel()
	server := startSSH(t, nil)
	var s saboteur
	front := startProxy(t, server.Addr, s.rule)
	deliverFifty(t, &s, uploads[sftpConn]{
		dir:   server.Dir,
		stop:  server.Stop,
		start: func() { require.NoError(t, server.Start()) },
		open:  func(context.Context) (sftpConn, error) { return dialSFTP(front.Addr, rightLogin(server)) },
		close: sftpConn.close,
		put: func(c sftpConn, name string, content io.Reader, _ int) error {
			file, err := c.Create(name + ".part")
			if err != nil {
				return err
			}
			_, err = io.Copy(file, content)
			if err := errors.Join(err, file.Close()); err != nil {
				return err
			}
			return c.PosixRename(name+".part", name)
		},
	})
}

func TestFiftyFilesReachAFailingFTPServer(t *testing.T) {
	t.Parallel()
	server := servers.StartPureFTPd(t, 50)
	var s saboteur
	// Each file has a connection of its own, to a port that the server names.
	throughProxy := ftp.DialWithDialFunc(func(network, addr string) (net.Conn, error) {
		return net.Dial(network, startProxy(t, addr, s.rule).Addr)
	})
	deliverFifty(t, &s, uploads[*ftp.ServerConn]{
		dir:   server.Root,
		stop:  server.Stop,
		start: server.Start,
		open: func(context.Context) (*ftp.ServerConn, error) {
			return dialFTP(server.Addr, servers.Password, throughProxy)
		},
		close: (*ftp.ServerConn).Quit,
		put: func(c *ftp.ServerConn, name string, content io.Reader, size int) error {
			if err := c.Stor(name+".part", content); err != nil {
				return err
			}
			// FTP ends a file by closing its connection, so a cut one can pass for whole.
			got, err := c.FileSize(name + ".part")
			if err != nil {
				return err
			}
			if got != int64(size) {
				return fmt.Errorf("the server has %d of %d bytes: %w", got, size, io.ErrUnexpectedEOF)
			}
			return c.Rename(name+".part", name)
		},
	})
}

func TestBatchPresentsAWrongPasswordOnce(t *testing.T) {
	t.Parallel()
	server := startSSH(t, nil)
	config := rightLogin(server)
	config.Auth[0] = wrongPassword
	report, err := retrybatch.Job[sftpConn, string]{
		Policy: instant(),
		Open:   func(context.Context) (sftpConn, error) { return dialSFTP(server.Addr, config) },
		Do:     func(_ context.Context, c sftpConn, _ string) error { return statRoot(c) },
	}.Run(t.Context(), []string{"a", "b"})

	require.ErrorContains(t, err, "unable to authenticate")
	assert.Equal(t, retrybatch.Report[string]{Pending: []string{"a", "b"}}, report)
	assert.Equal(t, 1, server.Passwords())
}

// The server answers item 2 only once the client has stopped waiting for that, and refuses item 3.
func TestReportAgreesWithTheServerWhenAReplyComesLate(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	var ledger sync.Map
	timedOut := make(chan struct{})
	serve := func(conn *textproto.Conn) {
		defer func() { _ = conn.Close() }()
		for item, err := conn.ReadLine(); err == nil; item, err = conn.ReadLine() {
			if item == "3" {
				_ = conn.PrintfLine("550 refused")
				continue
			}
			if ledger.Store(item, true); item == "2" {
				<-timedOut
			}
			_ = conn.PrintfLine("250 stored")
		}
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go serve(textproto.NewConn(conn))
		}
	}()

	late := true
	report, _ := retrybatch.Job[net.Conn, string]{
		Policy: instant(),
		Open:   func(context.Context) (net.Conn, error) { return net.Dial("tcp", listener.Addr().String()) },
		Close:  net.Conn.Close,
		Do: func(_ context.Context, conn net.Conn, item string) error {
			timeout := time.Minute
			if item == "2" && late {
				late, timeout = false, 20*time.Millisecond
				defer close(timedOut)
			}
			text := textproto.NewConn(struct {
				io.Reader
				io.WriteCloser
			}{iotest.OneByteReader(conn), conn}) // so that no reply is lost in its buffer
			require.NoError(t, text.PrintfLine("%s", item))
			require.NoError(t, conn.SetReadDeadline(time.Now().Add(timeout)))
			_, _, err := text.ReadResponse(250)
			return err
		},
	}.Run(t.Context(), []string{"1", "2", "3", "4", "5"})

	assert.Equal(t, []string{"1", "2", "4", "5"}, report.Done)
	for _, item := range report.Done {
		_, stored := ledger.Load(item)
		assert.True(t, stored, item)
	}
	require.Len(t, report.Failed, 1)
	assert.Equal(t, "3", report.Failed[0].Item)
}
