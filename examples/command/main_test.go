//go:build unix

package main

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/retrytest"
)

func TestMain(m *testing.M) {
	if os.Getenv("RUN_AS_COMMAND") != "" {
		main()
	}
	m.Run()
}

func TestCommand(t *testing.T) {
	thirdTime := []string{"sh", "-c", `echo >>"$0"; [ $(wc -l <"$0") -ge 3 ]`, filepath.Join(t.TempDir(), "runs")}
	for name, tt := range map[string]struct {
		args  []string
		code  int
		waits []time.Duration
		says  string
	}{
		"works on the third": {thirdTime, 0, []time.Duration{time.Second, 2 * time.Second},
			"attempt 1 failed: exit status 1; waiting 1s\nattempt 2 failed: exit status 1; waiting 2s\nattempt 3 worked\n"},
		"always fails":    {[]string{"-attempts", "2", "false"}, 1, []time.Duration{time.Second}, "false: gave up after 2 attempts in 1s"},
		"missing program": {[]string{"no-such-program-anywhere"}, 1, nil, "gave up after 1 attempt in 0s (permanent error)"},
		"no program":      {nil, 2, nil, "usage:"},
		"bad number":      {[]string{"-attempts", "0", "true"}, 2, nil, "-attempts is 0"},
	} {
		t.Run(name, func(t *testing.T) {
			clock := retrytest.NewClock()
			var out strings.Builder
			assert.Equal(t, tt.code, run(t.Context(), tt.args, clock, &out, &out))
			assert.Equal(t, tt.waits, clock.Waits())
			assert.Contains(t, out.String(), tt.says)
		})
	}
}

func TestCtrlCEndsAWait(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-delay", "1h", "false")
	cmd.Env = append(os.Environ(), "RUN_AS_COMMAND=1")
	stderr, err := cmd.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	lines := bufio.NewScanner(stderr)
	require.True(t, lines.Scan())
	require.Contains(t, lines.Text(), "waiting 1h")

	require.NoError(t, cmd.Process.Signal(os.Interrupt))
	require.True(t, lines.Scan())
	assert.Contains(t, lines.Text(), "(canceled")
	assert.EqualError(t, cmd.Wait(), "exit status 130")
}
