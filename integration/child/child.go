// Package child runs a part of a test binary as a process of its own, so that a
// test can send it real signals.
package child

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	marker   = "RETRY_TEST_CHILD"
	patience = 2 * time.Minute // reached only when something is wrong
)

// Main is the body of a TestMain. In a process from Start it runs main, and not the tests.
func Main(m *testing.M, main func()) {
	if os.Getenv(marker) != "" {
		main()
		return
	}
	m.Run()
}

// Process is a running child. It is killed when the test ends.
type Process struct {
	t      testing.TB
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

// Start runs the function that was given to Main, with args as its command line.
func Start(t testing.TB, args ...string) *Process {
	t.Helper()
	p := &Process{t: t, log: filepath.Join(t.TempDir(), "output"), exited: make(chan struct{})}
	log, err := os.Create(p.log)
	require.NoError(t, err)
	defer func() { _ = log.Close() }()

	p.cmd = exec.CommandContext(t.Context(), os.Args[0], args...)
	p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = append(os.Environ(), marker+"=1"), log, log
	require.NoError(t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // Exits checks the status
		close(p.exited)
	}()
	t.Cleanup(func() { <-p.exited })
	return p
}

func (p *Process) output() string {
	text, err := os.ReadFile(p.log)
	require.NoError(p.t, err)
	return string(text)
}

// Await returns once the process has printed text so many times.
func (p *Process) Await(text string, times int) {
	p.t.Helper()
	timeout := time.After(patience)
	for ended := false; strings.Count(p.output(), text) < times; {
		require.False(p.t, ended, "the process has not printed %q %d times:\n%s", text, times, p.output())
		select {
		case <-p.exited:
			ended = true
		case <-timeout:
			ended = true
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// Terminate sends SIGTERM.
func (p *Process) Terminate() {
	p.t.Helper()
	require.NoError(p.t, p.cmd.Process.Signal(syscall.SIGTERM))
}

// Exits waits for the process to exit with that status, and returns all that it printed.
func (p *Process) Exits(status int) string {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(patience):
		require.FailNow(p.t, "the process has not exited", p.output())
	}
	require.Equal(p.t, status, p.cmd.ProcessState.ExitCode(), p.output())
	return p.output()
}
