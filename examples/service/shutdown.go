package main

import (
	"context"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// handleSignals returns two contexts. stopping ends at the first signal: give its
// Done to Policy.Shutdown. running ends at the second signal, or grace after the
// first: do the work under it. release ends both.
func handleSignals(ctx context.Context, grace time.Duration) (stopping, running context.Context, release func()) {
	running, cancel := context.WithCancel(ctx)
	stopping, stop := context.WithCancel(running)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(running, func() { signal.Stop(signals) }) // so a third signal ends the process
	go func() {
		defer cancel()
		select {
		case <-signals:
		case <-running.Done():
		}
		stop()
		select {
		case <-signals:
		case <-time.After(grace):
		case <-running.Done():
		}
	}()
	return stopping, running, cancel
}

// drain stops server from taking requests, and waits for those that it has. If
// running ends first it closes their connections, which cancels their contexts.
func drain(running context.Context, server *http.Server) {
	if server.Shutdown(running) != nil {
		_ = server.Close() // it could only report on the listeners, which are closed
	}
}
