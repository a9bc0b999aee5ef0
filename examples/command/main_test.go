//go:build unix

package main

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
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
		"always fails":       {[]string{"-attempts", "2", "false"}, 1, []time.Duration{time.Second}, "false: gave up after 2 attempts in 1s"},
		"missing program":    {[]string{"no-such-program-anywhere"}, 1, nil, "gave up after 1 attempt in 0s (permanent error)"},
		"a listed exit code": {[]string{"-no-retry", "2, 7", "sh", "-c", "exit 7"}, 1, nil, "(permanent error): exit status 7"},
		"another exit code":  {[]string{"-no-retry", "2", "-attempts", "2", "false"}, 1, []time.Duration{time.Second}, "attempts exhausted"},
		"the budget":         {[]string{"-budget", "2s", "false"}, 1, []time.Duration{time.Second}, "budget exhausted"},
		"bad exit code":      {[]string{"-no-retry", "2,x", "true"}, 2, nil, `"x" is no exit code`},
		"bad limit":          {[]string{"-timeout", "-1s", "true"}, 2, nil, "-timeout is -1s"},
		"no program":         {nil, 2, nil, "usage:"},
		"bad number":         {[]string{"-attempts", "0", "true"}, 2, nil, "-attempts is 0"},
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

func TestTimeoutCutsEachAttempt(t *testing.T) {
	var out strings.Builder
	args := []string{"-attempts", "2", "-delay", "1ms", "-timeout", "200ms", "sleep", "600"}
	assert.Equal(t, 1, run(t.Context(), args, nil, &out, &out))
	assert.Contains(t, out.String(), "(attempts exhausted): timed out")
}

func TestSignals(t *testing.T) {
	child := func(traps string) []string {
		return []string{"sh", "-c", traps + `; echo ready >&2; while :; do sleep 0.05; done`}
	}
	tidy := child(`trap 'echo got INT >&2; exit 0' INT; trap 'echo got TERM >&2; exit 3' TERM`)
	for name, tt := range map[string]struct {
		args         []string
		signal       os.Signal
		first, later string
		code         int
	}{
		"Ctrl-C ends a wait":        {[]string{"-delay", "1h", "false"}, os.Interrupt, "waiting 1h", "(canceled", 130},
		"SIGINT reaches the child":  {tidy, os.Interrupt, "ready", "got INT", 130},
		"SIGTERM reaches the child": {tidy, syscall.SIGTERM, "ready", "got TERM", 143},
		"a deaf child is killed": {
			append([]string{"-grace", "10ms"}, child(`trap '' TERM`)...), syscall.SIGTERM, "ready", "signal: killed", 143,
		},
	} {
		t.Run(name, func(t *testing.T) {
			cmd := exec.CommandContext(t.Context(), os.Args[0], tt.args...)
			cmd.Env = append(os.Environ(), "RUN_AS_COMMAND=1")
			stderr, err := cmd.StderrPipe()
			require.NoError(t, err)
			require.NoError(t, cmd.Start())
			lines := bufio.NewScanner(stderr)
			require.True(t, lines.Scan())
			require.Contains(t, lines.Text(), tt.first)

			require.NoError(t, cmd.Process.Signal(tt.signal))
			require.True(t, lines.Scan())
			assert.Contains(t, lines.Text(), tt.later)
			require.Error(t, cmd.Wait())
			assert.Equal(t, tt.code, cmd.ProcessState.ExitCode())
		})
	}
}
