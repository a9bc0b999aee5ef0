package integration_test

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"testing"

	"github.com/pkg/sftp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/retry/retry"
	"github.com/retry/retry/integration/servers"
	"github.com/retry/retry/integration/sshd"
)

func startSSH(t *testing.T, change func(*sshd.Server)) *sshd.Server {
	s := &sshd.Server{Addr: servers.FreeAddr(t), Dir: t.TempDir(), HostKey: sshd.NewKey(), Password: servers.Password}
	if change != nil {
		change(s)
	}
	require.NoError(t, s.Start())
	t.Cleanup(s.Stop)
	return s
}

var wrongPassword = ssh.Password("wrong")

func rightLogin(s *sshd.Server) *ssh.ClientConfig {
	return &ssh.ClientConfig{
		User:            servers.User,
		Auth:            []ssh.AuthMethod{ssh.Password(servers.Password)},
		HostKeyCallback: ssh.FixedHostKey(s.HostKey.PublicKey()),
	}
}

type sftpConn struct {
	*sftp.Client
	ssh *ssh.Client
}

func (c sftpConn) close() error { return c.ssh.Close() }

func dialSFTP(addr string, config *ssh.ClientConfig) (sftpConn, error) {
	conn, err := ssh.Dial("tcp", addr, config)
	if err != nil {
		return sftpConn{}, err
	}
	client, err := sftp.NewClient(conn)
	if err != nil {
		_ = conn.Close()
	}
	return sftpConn{client, conn}, err
}

// overSFTP is an operation that logs in, runs work and leaves.
func overSFTP(addr string, config *ssh.ClientConfig, work func(sftpConn) error) operation {
	return func(context.Context) error {
		conn, err := dialSFTP(addr, config)
		if err != nil {
			return err
		}
		defer func() { _ = conn.close() }()
		return work(conn)
	}
}

func statRoot(c sftpConn) error {
	_, err := c.Stat("/")
	return err
}

func knownHosts(t *testing.T, line string) ssh.HostKeyCallback {
	path := filepath.Join(t.TempDir(), "known_hosts")
	require.NoError(t, os.WriteFile(path, []byte(line+"\n"), 0o600))
	check, err := knownhosts.New(path)
	require.NoError(t, err)
	return check
}

func TestSSHLoginThatCannotWorkIsTriedOnce(t *testing.T) {
	t.Parallel()
	entry := func(s *sshd.Server, key ssh.Signer) string { return knownhosts.Line([]string{s.Addr}, key.PublicKey()) }
	for about, spoil := range map[string]func(*sshd.Server, *ssh.ClientConfig){
		"unable to authenticate": func(_ *sshd.Server, c *ssh.ClientConfig) { c.Auth = []ssh.AuthMethod{wrongPassword} },
		"too many authentication failures": func(_ *sshd.Server, c *ssh.ClientConfig) {
			c.Auth = []ssh.AuthMethod{ssh.RetryableAuthMethod(wrongPassword, 20)}
		},
		"unexpected message type 51": func(_ *sshd.Server, c *ssh.ClientConfig) {
			c.Auth = []ssh.AuthMethod{wrongPassword, ssh.KeyboardInteractive(func(string, string, []string, []bool) ([]string, error) {
				return nil, nil
			})}
		},
		"key mismatch":   func(s *sshd.Server, c *ssh.ClientConfig) { c.HostKeyCallback = knownHosts(t, entry(s, sshd.NewKey())) },
		"key is unknown": func(_ *sshd.Server, c *ssh.ClientConfig) { c.HostKeyCallback = knownHosts(t, "") },
		"key is revoked": func(s *sshd.Server, c *ssh.ClientConfig) {
			c.HostKeyCallback = knownHosts(t, "@revoked "+entry(s, s.HostKey))
		},
		"host key mismatch": func(_ *sshd.Server, c *ssh.ClientConfig) {
			c.HostKeyCallback = ssh.FixedHostKey(sshd.NewKey().PublicKey())
		},
		"non-certificate host key": func(_ *sshd.Server, c *ssh.ClientConfig) {
			c.HostKeyCallback = new(ssh.CertChecker).CheckHostKey
		},
		"no common algorithm": func(_ *sshd.Server, c *ssh.ClientConfig) { c.HostKeyAlgorithms = []string{ssh.KeyAlgoRSASHA512} },
	} {
		t.Run(about, func(t *testing.T) {
			s := startSSH(t, func(s *sshd.Server) { s.Interactive = true })
			config := rightLogin(s)
			spoil(s, config)
			triedOnce(t, about, overSFTP(s.Addr, config, statRoot))
			assert.Equal(t, 1, s.Connections())
		})
	}
}

func TestBadHostCertificateIsTriedOnce(t *testing.T) {
	t.Parallel()
	authority, loopback := sshd.NewKey(), []string{"127.0.0.1"}
	for about, tt := range map[string]struct {
		cert    ssh.Certificate
		trusted bool
	}{
		"no authorities for hostname": {ssh.Certificate{ValidBefore: ssh.CertTimeInfinity, ValidPrincipals: loopback}, false},
		"cert has expired":            {ssh.Certificate{ValidBefore: 1, ValidPrincipals: loopback}, true},
		"serial 7 revoked":            {ssh.Certificate{Serial: 7, ValidBefore: ssh.CertTimeInfinity, ValidPrincipals: loopback}, true},
		"not in the set of valid":     {ssh.Certificate{ValidBefore: ssh.CertTimeInfinity, ValidPrincipals: []string{"other"}}, true},
	} {
		t.Run(about, func(t *testing.T) {
			s := startSSH(t, func(s *sshd.Server) {
				tt.cert.CertType, tt.cert.Key = ssh.HostCert, s.HostKey.PublicKey()
				require.NoError(t, tt.cert.SignCert(rand.Reader, authority))
				var err error
				s.HostKey, err = ssh.NewCertSigner(&tt.cert, s.HostKey)
				require.NoError(t, err)
			})
			config := rightLogin(s)
			config.HostKeyCallback = (&ssh.CertChecker{
				IsHostAuthority: func(ssh.PublicKey, string) bool { return tt.trusted },
				IsRevoked:       func(c *ssh.Certificate) bool { return c.Serial == 7 },
			}).CheckHostKey
			triedOnce(t, about, overSFTP(s.Addr, config, statRoot))
			assert.Equal(t, 1, s.Connections())
		})
	}
}

func TestMissingOrDeniedSFTPPathIsTriedOnce(t *testing.T) {
	t.Parallel()
	s := startSSH(t, func(s *sshd.Server) { s.Refuse = func(string) error { return sftp.ErrSSHFxPermissionDenied } })
	for about, flags := range map[string]int{"does not exist": os.O_RDONLY, "permission denied": os.O_WRONLY | os.O_CREATE} {
		triedOnce(t, about, overSFTP(s.Addr, rightLogin(s), func(c sftpConn) error {
			_, err := c.OpenFile("connection lost", flags)
			return err
		}))
	}
	assert.Equal(t, 2, s.Connections())
}

func TestSSHServerThatComesBackIsRetried(t *testing.T) {
	t.Parallel()
	s := startSSH(t, nil)
	restart := func() { require.NoError(t, s.Start()) }
	s.Stop()
	recovers(t, retry.ClassTransient, overSFTP(s.Addr, rightLogin(s), statRoot), restart)

	recovers(t, retry.ClassDropped, overSFTP(s.Addr, rightLogin(s), func(c sftpConn) error {
		if s.Connections() == 2 {
			s.Stop()
		}
		return statRoot(c)
	}), restart)
	assert.Equal(t, 3, s.Connections())
}
