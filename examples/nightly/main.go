// Nightly uploads a folder over SFTP, with nobody watching.
//
//	nightly -addr host:22 -user name -key ~/.ssh/id_ed25519 -from outbox -to incoming
//	nightly -demo
//
// Each file that has arrived moves to the sent folder, so a rerun sends only what
// is left. Each file that is given up on moves to the dead-letter folder, with
// the reason beside it. Without -key, the password comes from SFTP_PASSWORD.
//
// On SIGINT or SIGTERM it finishes the file that it is sending, and leaves the
// rest for the next run. A second signal, or the end of -grace, interrupts that file too.
//
// It exits with 0 if every file went, 1 if not, and 2 for a wrong command line.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/retry/retry"
)

func main() { os.Exit(run(context.Background(), os.Args[1:], os.Stdout, os.Stderr)) }

// handleSignals returns a channel for Policy.Shutdown, which closes at the first
// signal, and a context that ends at the second, or grace after the first.
func handleSignals(ctx context.Context, grace time.Duration, out io.Writer) (<-chan struct{}, context.Context, context.CancelFunc) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	shutdown := make(chan struct{})
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		defer signal.Stop(signals) // so a third signal ends the process
		select {
		case <-signals:
		case <-ctx.Done():
			return
		}
		close(shutdown)
		_, _ = fmt.Fprintln(out, "nightly: stopping after this file; signal again to stop at once")
		select {
		case <-signals:
		case <-time.After(grace):
		case <-ctx.Done():
		}
	}()
	return shutdown, ctx, cancel
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) (status int) {
	u := upload{policy: retry.Unattended(), out: stdout}
	u.server.password = os.Getenv("SFTP_PASSWORD")
	flags := flag.NewFlagSet("nightly", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.StringVar(&u.server.addr, "addr", "", "the server, as `host:port`")
	flags.StringVar(&u.server.user, "user", "", "the `name` to log in as")
	flags.StringVar(&u.server.keyFile, "key", "", "a private key `file` (default: the password in SFTP_PASSWORD)")
	flags.StringVar(&u.server.knownHosts, "known-hosts", os.ExpandEnv("$HOME/.ssh/known_hosts"), "the `file` with the server's host key")
	flags.StringVar(&u.server.dir, "to", ".", "the `folder` on the server")
	flags.StringVar(&u.box.dir, "from", "", "the `folder` to upload")
	flags.StringVar(&u.box.sent, "sent", "", "the `folder` for files that went (default: .sent inside -from)")
	flags.StringVar(&u.box.dead, "dead", "", "the dead-letter `folder` (default: .dead inside -from)")
	flags.DurationVar(&u.policy.Budget, "budget", u.policy.Budget, "the time for the whole upload")
	grace := flags.Duration("grace", 25*time.Second, "the time to finish the current file after a signal")
	isDemo := flags.Bool("demo", false, "upload sample files to an unreliable server of its own")

	err := flags.Parse(args)
	shutdown, ctx, cancel := handleSignals(ctx, *grace, stderr)
	defer cancel()
	u.policy.Shutdown = shutdown
	switch {
	case errors.Is(err, flag.ErrHelp):
		return 0
	case err != nil:
		return 2
	case *grace < 0:
		_, _ = fmt.Fprintf(stderr, "nightly: -grace is %v; want 0 or more\n", *grace)
		return 2
	case *isDemo:
		err = demo(ctx, shutdown, stdout)
	case u.server.addr == "" || u.server.user == "" || u.box.dir == "" || flags.NArg() > 0:
		_, _ = fmt.Fprintln(stderr, "nightly: give -addr, -user and -from, or -demo, and no other arguments")
		flags.Usage()
		return 2
	default:
		u.box.sent = cmp.Or(u.box.sent, filepath.Join(u.box.dir, ".sent"))
		u.box.dead = cmp.Or(u.box.dead, filepath.Join(u.box.dir, ".dead"))
		err = u.run(ctx)
	}
	if err != nil {
		_, _ = fmt.Fprintln(stderr, "nightly:", err)
		return 1
	}
	return 0
}
