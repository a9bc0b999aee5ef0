package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing/fstest"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/retry/retry"
	"github.com/retry/retry/integration/proxy"
	"github.com/retry/retry/integration/sshd"
)

const sampleSize = 100 << 10

// demo plays two nights in a temporary folder. Like a real run, it fails unless every file went.
func demo(ctx context.Context, shutdown <-chan struct{}, out io.Writer) error {
	dir, err := os.MkdirTemp("", "nightly-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()

	// Each connection is cut in its third file, and after the third cut the server is away.
	var cuts atomic.Int32
	var mended atomic.Bool
	u, stop, err := stage(dir, out, func(_ []byte, sent int) proxy.Action {
		if mended.Load() || cuts.Load() < 3 && sent < sampleSize*5/2 {
			return proxy.Pass
		}
		cuts.Add(1)
		return proxy.Cut
	})
	if err != nil {
		return err
	}
	defer stop()
	u.policy.Shutdown = shutdown

	u.say("First run. The server refuses one file, cuts connections, and then goes away.\n")
	first := u.run(ctx)
	select {
	case <-shutdown:
		return first
	default:
	}
	u.say("\nSecond run. The server is back.\n")
	mended.Store(true)
	second := u.run(ctx)

	u.say("\nThe dead-letter folder holds:")
	err = fs.WalkDir(os.DirFS(u.box.dead), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			u.say("  %s", name)
		}
		return err
	})
	if first != nil {
		first = fmt.Errorf("the demo's first run did not send everything: %w", first)
	}
	return errors.Join(first, second, err)
}

// stage fills dir with sample files, and starts a server whose connections follow rule.
func stage(dir string, out io.Writer, rule proxy.Rule) (u upload, stop func(), err error) {
	sample := &fstest.MapFile{Data: make([]byte, sampleSize)}
	_, _ = rand.Read(sample.Data)
	files := fstest.MapFS{"outbox/admin/salaries.csv": sample, "remote": {Mode: fs.ModeDir}}
	for day := range 10 {
		files[fmt.Sprintf("outbox/day-%02d.csv", day+1)] = sample
	}
	if err := os.CopyFS(dir, files); err != nil {
		return u, nil, err
	}

	host := &sshd.Server{Addr: "127.0.0.1:0", Dir: filepath.Join(dir, "remote"), HostKey: sshd.NewKey(), Password: rand.Text()}
	host.Refuse = func(name string) error {
		if strings.HasPrefix(name, "/admin/") {
			return sftp.ErrSSHFxPermissionDenied
		}
		return nil
	}
	if err := host.Start(); err != nil {
		return u, nil, err
	}
	front, err := proxy.Start(host.Addr, rule)
	if err != nil {
		host.Stop()
		return u, nil, err
	}
	stop = func() { front.Close(); host.Stop() }

	u = upload{
		box: outbox{filepath.Join(dir, "outbox"), filepath.Join(dir, "sent"), filepath.Join(dir, "dead")},
		server: server{
			addr: front.Addr, dir: ".", user: "demo", password: host.Password, knownHosts: filepath.Join(dir, "known_hosts"),
		},
		policy: retry.Unattended(),
		step:   retry.Policy{Backoff: retry.Fixed(10 * time.Millisecond)},
		out:    out,
	}
	u.policy.Backoff, u.policy.WarnAfter = retry.Exponential{Base: 50 * time.Millisecond}, 500*time.Millisecond
	line := knownhosts.Line([]string{front.Addr}, host.HostKey.PublicKey())
	if err := os.WriteFile(u.server.knownHosts, []byte(line+"\n"), 0o600); err != nil {
		stop()
		return u, nil, err
	}
	return u, stop, nil
}
