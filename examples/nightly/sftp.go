package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"os"
	"path"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"

	"github.com/retry/retry"
)

// server is the remote side.
type server struct {
	addr, dir               string
	user, password, keyFile string
	knownHosts              string
}

// session is one connection to the server.
type session struct {
	conn net.Conn
	sftp *sftp.Client
	dir  string
}

const loginTimeout = time.Minute

func (s server) connect(ctx context.Context) (*session, error) {
	config, err := s.login()
	if err != nil {
		return nil, retry.Permanent(err)
	}
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.addr)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })() // the handshake takes no context

	client, err := s.handshake(conn, config)
	if err != nil {
		conn.Close()
		return nil, err
	}
	return &session{conn, client, s.dir}, nil
}

func (s server) handshake(conn net.Conn, config *ssh.ClientConfig) (*sftp.Client, error) {
	sshConn, channels, requests, err := ssh.NewClientConn(conn, s.addr, config)
	if err != nil {
		return nil, err
	}
	client, err := sftp.NewClient(ssh.NewClient(sshConn, channels, requests), sftp.UseConcurrentWrites(true))
	if err != nil {
		return nil, err
	}
	// A mistyped folder must end the job here, and not condemn every file in turn.
	info, err := client.Stat(s.dir)
	if err != nil {
		return nil, fmt.Errorf("folder %q on the server: %w", s.dir, err)
	}
	if !info.IsDir() {
		return nil, retry.Permanent(fmt.Errorf("%q on the server is not a folder", s.dir))
	}
	return client, nil
}

func (s *session) close() error { return s.conn.Close() }

// put gives the file its name only once all of it has arrived. The temporary
// name is the same each time, so a later attempt replaces what an earlier one left.
func (s *session) put(name string, content *os.File) error {
	final := path.Join(s.dir, name)
	sum := sha256.Sum256([]byte(name))
	temporary := path.Join(path.Dir(final), fmt.Sprintf(".%x.part", sum[:8]))

	if err := s.sftp.MkdirAll(path.Dir(final)); err != nil {
		return err
	}
	remote, err := s.sftp.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return err
	}
	_, err = io.Copy(remote, content)
	if err = cmp.Or(err, remote.Close()); err == nil {
		err = s.sftp.PosixRename(temporary, final)
	}
	if err != nil {
		_ = s.sftp.Remove(temporary) // if the connection still stands
	}
	return err
}
