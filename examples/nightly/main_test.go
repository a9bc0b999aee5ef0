package main

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/retry/retry/integration/child"
	"github.com/retry/retry/integration/proxy"
	"github.com/retry/retry/integration/sshd"
)

func TestMain(m *testing.M) { child.Main(m, main) }

// night is the demo's stage, run through the command line.
type night struct {
	upload
	t      *testing.T
	remote string
}

func newNight(t *testing.T, rule proxy.Rule) night {
	dir := t.TempDir()
	u, stop, err := stage(dir, io.Discard, rule)
	require.NoError(t, err)
	t.Cleanup(stop)
	t.Setenv("SFTP_PASSWORD", u.server.password)
	return night{u, t, filepath.Join(dir, "remote")}
}

func (n night) run(args ...string) (status int, output string) {
	var out strings.Builder
	status = run(n.t.Context(), n.commandLine(args...), &out, &out)
	return status, out.String()
}

func (n night) commandLine(args ...string) []string {
	return append([]string{
		"-addr", n.server.addr, "-user", "u", "-known-hosts", n.server.knownHosts, "-from", n.box.dir, "-dead", n.box.dead,
	}, args...)
}

func (n night) write(dir, name, content string) {
	require.NoError(n.t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
	require.NoError(n.t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
}

func (n night) contents(dir string) map[string]string {
	all := map[string]string{}
	require.NoError(n.t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			var content []byte
			content, err = os.ReadFile(filepath.Join(dir, name))
			all[name] = string(content)
		}
		return err
	}))
	return all
}

func TestDemoShowsEverything(t *testing.T) {
	var out strings.Builder
	assert.Equal(t, 1, run(t.Context(), []string{"-demo"}, &out, &out))
	assert.Regexp(t, `(?s)giving up on "admin/salaries.csv".*sent "day-01.csv".*attempt 1 failed.*WARNING.*`+
		`6 sent, 2 failed, 3 left.*Second run.*3 sent, 0 failed, 0 left.*day-07.csv.reason.txt`, out.String())
}

func TestAllFilesArriveAndARerunSendsOnlyNewOnes(t *testing.T) {
	n := newNight(t, nil)
	require.NoError(t, os.RemoveAll(filepath.Join(n.box.dir, "admin")))
	for name, content := range map[string]string{"empty": "", "-rf": "a", "été 100%s/a b": "b", strings.Repeat("x", 255): "c"} {
		n.write(n.box.dir, name, content)
	}
	want := n.contents(n.box.dir)

	status, output := n.run()
	require.Zero(t, status, output)
	assert.Equal(t, want, n.contents(n.remote))

	n.write(n.box.dir, "-rf", "newer")
	status, output = n.run()
	assert.Zero(t, status)
	assert.Contains(t, output, "1 sent, 0 failed")
	assert.Equal(t, "newer", n.contents(n.remote)["-rf"])
	want["-rf.2"] = "newer"
	assert.Equal(t, want, n.contents(filepath.Join(n.box.dir, ".sent")))
}

func TestDeadLettersOverwriteNothing(t *testing.T) {
	n := newNight(t, nil)
	n.write(n.box.dir, "admin/salaries.csv", "new")
	n.write(n.box.dead, "admin/salaries.csv", "old")
	n.write(n.box.dead, "admin/salaries.csv.2.reason.txt", "stray")
	require.NoError(t, os.Symlink("day-01.csv", filepath.Join(n.box.dir, "link")))

	status, output := n.run()

	assert.Equal(t, 1, status)
	assert.Contains(t, output, "10 sent, 2 failed, 0 left")
	dead := n.contents(n.box.dead)
	assert.Len(t, dead, 5)
	assert.Equal(t, "old", dead["admin/salaries.csv"])
	assert.Equal(t, "stray", dead["admin/salaries.csv.2.reason.txt"])
	assert.Equal(t, "new", dead["admin/salaries.csv.3"])
	assert.Contains(t, dead["admin/salaries.csv.3.reason.txt"], "permission denied")
	assert.Contains(t, dead["link.reason.txt"], "not a regular file")
}

func TestBadSetupMovesNoFile(t *testing.T) {
	for about, spoil := range map[string]func(night) []string{
		"unable to authenticate": func(n night) []string { n.t.Setenv("SFTP_PASSWORD", "wrong"); return nil },
		"set SFTP_PASSWORD":      func(n night) []string { n.t.Setenv("SFTP_PASSWORD", ""); return nil },
		"key is unknown":         func(night) []string { return []string{"-known-hosts", os.DevNull} },
		"key mismatch": func(n night) []string {
			n.write("", n.server.knownHosts, knownhosts.Line([]string{n.server.addr}, sshd.NewKey().PublicKey()))
			return nil
		},
		"no key found":            func(night) []string { return []string{"-key", os.DevNull} },
		`folder "typo"`:           func(night) []string { return []string{"-to", "typo"} },
		"missing port":            func(night) []string { return []string{"-addr", "127.0.0.1"} },
		"no such file":            func(n night) []string { return []string{"-from", n.box.dir + "-typo"} },
		"is the folder to upload": func(n night) []string { return []string{"-sent", n.box.dir} },
		"Budget is -1s":           func(night) []string { return []string{"-budget", "-1s"} },
	} {
		t.Run(about, func(t *testing.T) {
			n := newNight(t, nil)
			before := n.contents(n.box.dir)
			status, output := n.run(spoil(n)...)
			assert.Equal(t, 1, status)
			assert.Contains(t, output, about)
			assert.NotContains(t, output, "waiting")
			assert.Equal(t, before, n.contents(n.box.dir))
			assert.Empty(t, n.contents(n.remote))
		})
	}
}

func TestBudgetFreesAHungTransfer(t *testing.T) {
	n := newNight(t, func(_ []byte, sent int) proxy.Action {
		if sent > sampleSize/2 {
			return proxy.Hang
		}
		return proxy.Pass
	})
	status, output := n.run("-budget", (2 * time.Second).String())
	assert.Equal(t, 1, status)
	assert.Contains(t, output, "budget exhausted")
	assert.NotContains(t, n.contents(n.remote), "day-01.csv")
}

func TestSIGTERMDuringAFileDeadLettersNothing(t *testing.T) {
	for name, tt := range map[string]struct {
		grace       string
		again, goOn bool
		want        string
	}{
		"the file is finished":  {grace: "1h", goOn: true, want: "1 sent, 0 failed, 9 left"},
		"a second signal":       {grace: "1h", again: true, want: "0 sent, 0 failed, 10 left"},
		"the grace period ends": {grace: "10ms", want: "0 sent, 0 failed, 10 left"},
	} {
		t.Run(name, func(t *testing.T) {
			halfway, resume := make(chan struct{}), make(chan struct{})
			reached, release := sync.OnceFunc(func() { close(halfway) }), sync.OnceFunc(func() { close(resume) })
			defer release()
			n := newNight(t, func(_ []byte, sent int) proxy.Action {
				if sent > sampleSize/2 {
					reached()
					<-resume
				}
				return proxy.Pass
			})
			require.NoError(t, os.RemoveAll(filepath.Join(n.box.dir, "admin")))
			p := child.Start(t, n.commandLine("-grace", tt.grace)...)
			<-halfway

			p.Terminate()
			p.Await("stopping after this file", 1)
			if tt.again {
				p.Terminate()
			}
			if tt.goOn {
				release()
			}

			assert.Contains(t, p.Exits(1), tt.want)
			assert.Empty(t, n.contents(n.box.dead))
			_, arrived := n.contents(n.remote)["day-01.csv"]
			assert.Equal(t, tt.goOn, arrived)
		})
	}
}

func TestSIGTERMEndsAWaitToReconnect(t *testing.T) {
	n := newNight(t, func([]byte, int) proxy.Action { return proxy.Cut })
	p := child.Start(t, n.commandLine("-grace", "1h")...)
	p.Await("waiting", 1)
	p.Terminate()
	assert.Regexp(t, `(?s)0 sent, 0 failed, 11 left.*gave up after 1 attempt`, p.Exits(1))
}

func TestWrongCommandLine(t *testing.T) {
	for _, args := range [][]string{nil, {"-nonesuch"}, {"-demo", "-grace", "-1s"}, {"-addr", "a", "-user", "u", "-from", "f", "more"}} {
		assert.Equal(t, 2, run(t.Context(), args, io.Discard, io.Discard))
	}
}
