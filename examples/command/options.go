package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"strconv"
	"strings"
	"time"
)

// options is the command line.
type options struct {
	attempts                      int
	delay, budget, timeout, grace time.Duration
	noRetry                       []int
	command                       []string
}

// parseOptions has said on out what is wrong by the time that it returns an error.
func parseOptions(args []string, out *log.Logger) (o options, err error) {
	flags := flag.NewFlagSet("command", flag.ContinueOnError)
	flags.SetOutput(out.Writer())
	flags.IntVar(&o.attempts, "attempts", 5, "most attempts, the first included")
	flags.DurationVar(&o.delay, "delay", time.Second, "first wait; it doubles each time, up to 30 times as long")
	flags.DurationVar(&o.budget, "budget", 0, "limit on the whole, waits included; 0 for none")
	flags.DurationVar(&o.timeout, "timeout", 0, "limit on each attempt; 0 for none")
	flags.DurationVar(&o.grace, "grace", 10*time.Second, "time for the program to clean up after a signal, before it is killed")
	flags.Func("no-retry", "exit `codes` not to retry, such as 2,127", o.addNoRetry)
	flags.Usage = func() {
		out.Print("usage: command [flags] -- program [arguments]")
		flags.PrintDefaults()
	}
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	switch o.command = flags.Args(); {
	case len(o.command) == 0:
		flags.Usage()
		return o, errors.New("no program")
	case o.attempts < 1 || o.delay <= 0:
		err = fmt.Errorf("-attempts is %d and -delay is %v; both must be above 0", o.attempts, o.delay)
	case o.budget < 0 || o.timeout < 0:
		err = fmt.Errorf("-budget is %v and -timeout is %v; neither may be below 0", o.budget, o.timeout)
	case o.grace <= 0:
		err = fmt.Errorf("-grace is %v; it must be above 0", o.grace)
	}
	if err != nil {
		out.Print(err)
	}
	return o, err
}

func (o *options) addNoRetry(list string) error {
	for word := range strings.FieldsSeq(strings.ReplaceAll(list, ",", " ")) {
		code, err := strconv.Atoi(word)
		if err != nil || code < 1 || code > 255 {
			return fmt.Errorf("%q is no exit code from 1 to 255", word)
		}
		o.noRetry = append(o.noRetry, code)
	}
	return nil
}
