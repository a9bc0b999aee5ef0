package main

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"net"
	"os"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// login returns how each side proves to the other who it is.
func (s server) login() (*ssh.ClientConfig, error) {
	check, err := knownhosts.New(s.knownHosts)
	if err != nil {
		return nil, err
	}
	auth, err := s.auth()
	return &ssh.ClientConfig{
		User: s.user, Auth: []ssh.AuthMethod{auth},
		HostKeyCallback: check, HostKeyAlgorithms: knownAlgorithms(check, s.addr),
	}, err
}

func (s server) auth() (ssh.AuthMethod, error) {
	if s.keyFile == "" {
		if s.password == "" {
			return nil, errors.New("give -key, or set SFTP_PASSWORD")
		}
		return ssh.Password(s.password), nil
	}
	pem, err := os.ReadFile(s.keyFile)
	if err != nil {
		return nil, err
	}
	key, err := ssh.ParsePrivateKey(pem)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.keyFile, err)
	}
	return ssh.PublicKeys(key), nil
}

// knownAlgorithms returns the kinds of key on record for addr. A server has
// several, and if it chose one of another kind, that would look like an attack.
func knownAlgorithms(check ssh.HostKeyCallback, addr string) (algorithms []string) {
	nobody, _ := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize)) // the size is right
	if refusal, ok := errors.AsType[*knownhosts.KeyError](check(addr, &net.TCPAddr{}, nobody)); ok {
		for _, known := range refusal.Want {
			if known.Key.Type() == ssh.KeyAlgoRSA {
				algorithms = append(algorithms, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256)
			} else {
				algorithms = append(algorithms, known.Key.Type())
			}
		}
	}
	return algorithms
}
