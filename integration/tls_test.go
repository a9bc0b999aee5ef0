package integration_test

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// tlsPair returns both ends of a handshake that works, until change spoils the certificate.
func tlsPair(t *testing.T, change func(*x509.Certificate)) (server, client *tls.Config) {
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	if change != nil {
		change(template)
	}
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	cert, err := x509.ParseCertificate(der)
	require.NoError(t, err)

	client = &tls.Config{RootCAs: x509.NewCertPool()}
	client.RootCAs.AddCert(cert)
	return &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}}, client
}

// eachBadHandshake runs test with ends that cannot agree, and a part of the error that results.
func eachBadHandshake(t *testing.T, test func(t *testing.T, about string, server, client *tls.Config)) {
	t.Parallel()
	for name, tt := range map[string]struct {
		about string
		cert  func(*x509.Certificate)
		ends  func(server, client *tls.Config)
	}{
		"untrusted": {about: "unknown authority", ends: func(_, c *tls.Config) { c.RootCAs = x509.NewCertPool() }},
		"expired":   {about: "expired", cert: func(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Hour) }},
		"misnamed":  {about: "valid for 127.0.0.2", cert: func(c *x509.Certificate) { c.IPAddresses[0] = net.IPv4(127, 0, 0, 2) }},
		"no client certificate, TLS 1.3": {about: "certificate required", ends: func(s, _ *tls.Config) {
			s.ClientAuth = tls.RequireAnyClientCert
		}},
		"no client certificate, TLS 1.2": {about: "handshake failure", ends: func(s, _ *tls.Config) {
			s.ClientAuth, s.MaxVersion = tls.RequireAnyClientCert, tls.VersionTLS12
		}},
		"no shared version": {about: "protocol version", ends: func(s, c *tls.Config) {
			s.MinVersion, c.MaxVersion = tls.VersionTLS13, tls.VersionTLS12
		}},
	} {
		t.Run(name, func(t *testing.T) {
			server, client := tlsPair(t, tt.cert)
			if tt.ends != nil {
				tt.ends(server, client)
			}
			test(t, tt.about, server, client)
		})
	}
}

// lingering is a listener whose connections close only once the client has. In
// TLS 1.3 a client writes before it hears that it was refused, and a server that
// closes at once answers that with a reset, which may overtake the alert.
type lingering struct{ net.Listener }

func (l lingering) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return lingeringConn{conn}, err
}

type lingeringConn struct{ net.Conn }

func (c lingeringConn) Close() error {
	_ = c.SetDeadline(time.Now().Add(time.Second))
	_, _ = io.Copy(io.Discard, c.Conn)
	return c.Conn.Close()
}

func TestBadHandshakeIsTriedOnceOverHTTPS(t *testing.T) {
	eachBadHandshake(t, func(t *testing.T, about string, serverEnd, clientEnd *tls.Config) {
		server := httptest.NewUnstartedServer(nil)
		server.Listener, server.TLS, server.Config.ErrorLog = lingering{server.Listener}, serverEnd, log.New(io.Discard, "", 0)
		server.StartTLS()
		defer server.Close()
		front := startProxy(t, server.Listener.Addr().String(), nil)

		client := &http.Client{Transport: &http.Transport{TLSClientConfig: clientEnd}}
		triedOnce(t, about, func(context.Context) error {
			resp, err := client.Get("https://" + front.Addr)
			if err == nil {
				resp.Body.Close()
			}
			return err
		})
		assert.Equal(t, 1, front.Connections())
	})
}
