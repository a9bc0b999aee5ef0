package servers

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

// patience bounds a start or a stop. It is reached only when something is wrong.
const patience = time.Minute

// process is a server that runs in the foreground, as a child of the test.
type process struct {
	t     testing.TB
	dir   string
	owner *syscall.Credential // nil: the current user
	argv  []string
	quit  syscall.Signal // ends the server at once

	wholeGroup bool // signal the children too, since the server does not

	pid    int           // 0 while it is stopped
	exited chan struct{} // closed when the latest run has ended
}

func newProcess(t testing.TB, owner *syscall.Credential, quit syscall.Signal) *process {
	t.Helper()
	p := &process{t: t, dir: stateDir(t, owner), owner: owner, quit: quit}
	t.Cleanup(func() { p.stop(quit) })
	return p
}

func (p *process) path(name string) string { return filepath.Join(p.dir, name) }

// output returns all that the server has printed, in all its runs.
func (p *process) output() string { return readFile(p.t, p.path("output.log")) }

func (p *process) command(argv []string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = p.dir
	// The user's own PG* and MYSQL_* settings must not reach the server.
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "LC_ALL=C", "TMPDIR=" + p.dir}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: p.owner, Setpgid: true}
	signalIfOrphaned(cmd.SysProcAttr, p.quit)
	return cmd
}

// prepare runs a setup command to its end.
func (p *process) prepare(argv ...string) {
	p.t.Helper()
	out, err := p.command(argv).CombinedOutput()
	require.NoError(p.t, err, "%s: %s", argv[0], out)
}

// start launches the server, and returns once ready says so. ready is given what
// this run has printed so far.
func (p *process) start(ready func(output string) bool) {
	p.t.Helper()
	require.Zero(p.t, p.pid, "%s is already running", p.argv[0])
	// With a file, unlike a pipe, a line can be read as soon as it has been written.
	log, err := os.OpenFile(p.path("output.log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	require.NoError(p.t, err)
	defer func() { _ = log.Close() }()
	earlier := len(p.output())

	cmd := p.command(p.argv)
	cmd.Stdout, cmd.Stderr = log, log
	require.NoError(p.t, cmd.Start())
	exited := make(chan struct{})
	p.pid, p.exited = cmd.Process.Pid, exited
	go func() {
		_ = cmd.Wait() // the usual end is a signal
		close(exited)
	}()
	p.await(func() bool { return ready(p.output()[earlier:]) })
}

func printed(text string) func(string) bool {
	return func(output string) bool { return strings.Contains(output, text) }
}

// await polls, because a server has no other way to tell of its state.
func (p *process) await(done func() bool) {
	p.t.Helper()
	timeout := time.After(patience)
	for !done() {
		select {
		case <-p.exited:
			p.pid = 0
			p.t.Fatalf("%s exited:\n%s", p.argv[0], p.output())
		case <-timeout:
			p.t.Fatalf("%s is not ready after %v:\n%s", p.argv[0], patience, p.output())
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// signal does nothing once the server has gone: its number may be someone else's.
func (p *process) signal(signal syscall.Signal) {
	target := p.pid
	if p.wholeGroup {
		target = -target
	}
	select {
	case <-p.exited:
	default:
		require.NotZero(p.t, target, "%s is not running", p.argv[0])
		_ = syscall.Kill(target, signal) // fails only if it has just gone
	}
}

// stop signals the server, and waits until it has gone.
func (p *process) stop(signal syscall.Signal) {
	p.t.Helper()
	if p.pid == 0 {
		return
	}
	p.signal(signal)
	select {
	case <-p.exited:
	case <-time.After(patience):
		p.signal(syscall.SIGKILL)
		p.t.Errorf("%s ignored %v:\n%s", p.argv[0], signal, p.output())
	}
	p.pid = 0
}
