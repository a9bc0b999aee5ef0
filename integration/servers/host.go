package servers

import (
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// unavailable ends a test whose server cannot run on this host.
func unavailable(t testing.TB, why string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatal(why)
	}
	t.Skip(why)
}

// program finds an executable. Debian keeps servers off an ordinary user's PATH.
func program(t testing.TB, name, pkg string) string {
	t.Helper()
	versioned, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + name) // the pattern is well formed
	slices.Reverse(versioned)
	for _, candidate := range append(versioned, name, "/usr/sbin/"+name) {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	unavailable(t, name+" is not on PATH; install the package "+pkg+", as docs/contributing.md says")
	return ""
}

func isRoot() bool { return os.Geteuid() == 0 }

// account returns the named user if the tests run as root, which databases
// refuse to run as. Otherwise it returns nil, for the current user.
func account(t testing.TB, name string) *syscall.Credential {
	t.Helper()
	if !isRoot() {
		return nil
	}
	u, err := user.Lookup(name)
	require.NoError(t, err)
	uid, err := strconv.ParseUint(u.Uid, 10, 32)
	require.NoError(t, err)
	gid, err := strconv.ParseUint(u.Gid, 10, 32)
	require.NoError(t, err)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
}

// stateDir makes a temporary folder that belongs to owner.
func stateDir(t testing.TB, owner *syscall.Credential) string {
	t.Helper()
	//nolint:usetesting // t.TempDir is closed to other users, and too long for a Unix socket
	dir, err := os.MkdirTemp("", "retry-server-")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	if owner != nil {
		require.NoError(t, os.Chown(dir, int(owner.Uid), int(owner.Gid)))
	}
	return dir
}

// writeFile writes a file that a server can read under any account.
func writeFile(t testing.TB, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o644))
	require.NoError(t, os.Chmod(path, 0o644)) // whatever the umask
	return path
}

func readFile(t testing.TB, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}
