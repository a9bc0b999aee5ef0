package integration_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/jlaffaye/ftp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/integration/servers"
)

func dialFTP(addr, password string, options ...ftp.DialOption) (*ftp.ServerConn, error) {
	conn, err := ftp.Dial(addr, options...)
	if err != nil {
		return nil, err
	}
	if err := conn.Login(servers.User, password); err != nil {
		_ = conn.Quit()
		return nil, err
	}
	return conn, nil
}

// overFTP is an operation that logs in, runs work and leaves.
func overFTP(addr, password string, work func(*ftp.ServerConn) error) operation {
	return func(context.Context) error {
		conn, err := dialFTP(addr, password)
		if err != nil {
			return err
		}
		defer func() { _ = conn.Quit() }()
		return work(conn)
	}
}

func TestFTPErrorsThatCannotPassAreTriedOnce(t *testing.T) {
	t.Parallel()
	s := servers.StartPureFTPd(t, 20)

	front := startProxy(t, s.Addr, nil)
	triedOnce(t, "530", overFTP(front.Addr, "wrong", (*ftp.ServerConn).NoOp))
	assert.Equal(t, 1, front.Connections())

	triedOnce(t, "553", overFTP(s.Addr, servers.Password, func(c *ftp.ServerConn) error {
		return c.Stor("no/such/folder", strings.NewReader("x"))
	}))
	// The reply quotes the name.
	triedOnce(t, "421 connection reset", overFTP(s.Addr, servers.Password, func(c *ftp.ServerConn) error {
		return c.ChangeDir("421 connection reset")
	}))
}

func TestFTPServerThatComesBackIsRetried(t *testing.T) {
	t.Parallel()
	s := servers.StartPureFTPd(t, 20)
	s.Stop()
	recovers(t, retry.ClassTransient, overFTP(s.Addr, servers.Password, (*ftp.ServerConn).NoOp), s.Start)

	first := true
	recovers(t, retry.ClassDropped, overFTP(s.Addr, servers.Password, func(c *ftp.ServerConn) error {
		if first {
			first = false
			s.Stop()
			// The session dies a moment after its parent.
			require.Eventually(t, func() bool { return c.NoOp() != nil }, time.Minute, time.Millisecond)
		}
		return c.NoOp()
	}), s.Start)
}

func TestFullFTPServerIsOverloaded(t *testing.T) {
	t.Parallel()
	s := servers.StartPureFTPd(t, 1)
	hog, err := retry.DoValue(t.Context(), brisk(), func(context.Context) (*ftp.ServerConn, error) {
		return dialFTP(s.Addr, servers.Password)
	})
	require.NoError(t, err)

	visit := overFTP(s.Addr, servers.Password, (*ftp.ServerConn).NoOp)
	assert.ErrorContains(t, visit(t.Context()), "421")
	waitsLonger(t, visit)
	recovers(t, retry.ClassOverloaded, visit, func() { _ = hog.Quit() })
}
