// Download fetches a URL to a file, and carries on where a connection broke or stalled.
//
//	go run ./examples/download URL FILE
//	go run ./examples/download -demo FILE
//
// FILE appears only once it is whole. With -demo, it comes from an unreliable
// server in this process. It exits 0 on success, 1 on failure, 2 on bad usage and
// 130 on Ctrl-C.
package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/retryhttp"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	code := run(ctx, os.Args[1:], nil, os.Stderr)
	stop()
	os.Exit(code)
}

func run(ctx context.Context, args []string, clock retry.Clock, stderr io.Writer) int {
	out := log.New(stderr, "", 0)
	flags := flag.NewFlagSet("download", flag.ContinueOnError)
	flags.SetOutput(stderr)
	demo := flags.Bool("demo", false, "download from an unreliable server in this process")
	stall := flags.Duration("stall", 0, "how long the server may stay silent (default 30s, or 1s with -demo)")
	flags.Usage = func() {
		out.Print("usage: download [-stall D] URL FILE\n       download [-stall D] -demo FILE")
		flags.PrintDefaults()
	}
	switch err := flags.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		return 0
	case err != nil:
		return 2
	case *demo && flags.NArg() != 1, !*demo && flags.NArg() != 2:
		flags.Usage()
		return 2
	case *stall < 0:
		out.Printf("-stall is %v; it must be above 0", *stall)
		return 2
	}
	url, path, silence := flags.Arg(0), flags.Arg(flags.NArg()-1), 30*time.Second
	if *demo {
		server := startDemoServer()
		defer server.Close()
		url, silence = server.URL, time.Second
	}
	silence = cmp.Or(*stall, silence)

	bar := &progress{out: stderr}
	client := &http.Client{Transport: &retryhttp.Transport{
		Resume:       true,
		StallTimeout: silence,
		Policy: retry.Policy{
			MaxAttempts:     8, // for each outage, not for the download
			AttemptTimeout:  silence,
			ReconnectAtOnce: true,
			Clock:           clock,
			OnRetry: func(_ context.Context, failed retry.Attempt, wait time.Duration) {
				bar.endLine()
				out.Printf("attempt %d failed: %v; waiting %v", failed.Number, failed.Err, wait.Round(time.Millisecond))
			},
		},
	}}

	err := save(path, func(file io.Writer) error { return fetch(ctx, client, url, file, bar) })
	bar.endLine()
	if err == nil {
		out.Printf("saved %s, %d bytes", path, bar.done)
		return 0
	}
	if gaveUp := new(retry.Error); errors.As(err, &gaveUp) {
		err = gaveUp // without http.Client's wrapper, which shows the URL's query
	}
	out.Print(err)
	if ctx.Err() != nil {
		return 130
	}
	return 1
}

func fetch(ctx context.Context, client *http.Client, url string, to io.Writer, bar *progress) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if err := retryhttp.CheckResponse(resp); err != nil {
		return err
	}
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("status %d is not the file", resp.StatusCode)
	}
	bar.total = resp.ContentLength
	_, err = io.Copy(io.MultiWriter(to, bar), resp.Body) // all the resuming happens in here
	return err
}

// save lets write fill a temporary file, and then gives that the name path. So a
// failure leaves no half of a file, and spares any that was there.
func save(path string, write func(io.Writer) error) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", path)
	}
	// Not os.CreateTemp, whose files only their owner can read.
	file, err := os.OpenFile(path+"."+rand.Text()[:8]+".part", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	if err = cmp.Or(write(file), file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
	}
	return err
}
