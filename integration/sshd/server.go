// Package sshd is an SSH server, inside the process, that serves one folder over
// SFTP. It is for tests and demonstrations on loopback.
package sshd

import (
	"context"
	"crypto/ed25519"
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"
)

// Server can be stopped and started again, and keeps its address and host key.
type Server struct {
	Addr    string // with port 0, the first Start fills in a free one
	Dir     string // the folder that clients see as /
	HostKey ssh.Signer

	// A client logs in with Password or with ClientKey, under any name.
	Password  string
	ClientKey ssh.PublicKey

	// Interactive offers keyboard-interactive logins too, and admits nobody by them.
	Interactive bool

	// Refuse, if set, may refuse to let a file be written.
	Refuse func(name string) error

	connections, passwords atomic.Int64
	stop                   context.CancelFunc
	running                sync.WaitGroup
}

// NewKey makes a key for a host or a client.
func NewKey() ssh.Signer {
	_, private, _ := ed25519.GenerateKey(nil) // crypto/rand does not fail
	signer, _ := ssh.NewSignerFromKey(private)
	return signer
}

// Connections returns how many clients have connected, in all runs.
func (s *Server) Connections() int { return int(s.connections.Load()) }

// Passwords returns how many passwords have been presented, in all runs.
func (s *Server) Passwords() int { return int(s.passwords.Load()) }

// Start returns once the server accepts connections.
func (s *Server) Start() error {
	listener, err := net.Listen("tcp", s.Addr)
	if err != nil {
		return err
	}
	s.Addr = listener.Addr().String()
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	context.AfterFunc(ctx, func() { listener.Close() })
	s.running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			s.connections.Add(1)
			s.running.Go(func() {
				defer context.AfterFunc(ctx, func() { conn.Close() })()
				s.serve(conn)
			})
		}
	})
	return nil
}

// Stop drops every client, and waits until they have gone.
func (s *Server) Stop() {
	s.stop()
	s.running.Wait()
}

func (s *Server) config() *ssh.ServerConfig {
	admitIf := func(right bool) (*ssh.Permissions, error) {
		if !right {
			return nil, errors.New("wrong credentials")
		}
		return nil, nil
	}
	config := &ssh.ServerConfig{
		PasswordCallback: func(_ ssh.ConnMetadata, password []byte) (*ssh.Permissions, error) {
			s.passwords.Add(1)
			return admitIf(s.Password != "" && string(password) == s.Password)
		},
		PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
			return admitIf(s.ClientKey != nil && string(key.Marshal()) == string(s.ClientKey.Marshal()))
		},
	}
	if s.Interactive {
		config.KeyboardInteractiveCallback = func(ssh.ConnMetadata, ssh.KeyboardInteractiveChallenge) (*ssh.Permissions, error) {
			return admitIf(false)
		}
	}
	config.AddHostKey(s.HostKey)
	return config
}

func (s *Server) serve(conn net.Conn) {
	defer conn.Close()
	_, channels, requests, err := ssh.NewServerConn(conn, s.config())
	if err != nil {
		return
	}
	s.running.Go(func() { ssh.DiscardRequests(requests) })
	for offer := range channels {
		if channel, requests, err := offer.Accept(); err == nil {
			s.running.Go(func() { s.session(channel, requests) })
		}
	}
}

// session takes a request for any subsystem to be one for SFTP.
func (s *Server) session(channel ssh.Channel, requests <-chan *ssh.Request) {
	defer func() { _ = channel.Close() }()
	root, err := os.OpenRoot(s.Dir)
	if err != nil {
		return
	}
	defer func() { _ = root.Close() }()
	if request := <-requests; request != nil && request.Reply(request.Type == "subsystem", nil) == nil {
		s.running.Go(func() { ssh.DiscardRequests(requests) })
		f := folder{root, s.Refuse}
		_ = sftp.NewRequestServer(channel, sftp.Handlers{FileGet: f, FilePut: f, FileCmd: f, FileList: f}).Serve()
	}
}
