package worker_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/retry/retry"
	"github.com/retry/retry/integration/servers"
	"github.com/retry/retry/retryhttp"
)

// Message is what a worker needs of any queue.
type Message interface {
	Body() []byte
	Deliveries() int // this one included
	Ack() error
	Requeue(after time.Duration) error
	DeadLetter(reason error) error
}

// Worker processes messages, and retries them under a policy.
type Worker struct {
	policy  retry.Policy
	process func(context.Context, []byte) error
}

func (w Worker) handle(ctx context.Context, msg Message) error {
	err := w.process(ctx, msg.Body())
	if err == nil {
		return msg.Ack()
	}
	wait, giveUp := w.policy.Next(retry.Attempt{Number: msg.Deliveries(), Err: err})
	if giveUp != nil {
		return msg.DeadLetter(giveUp)
	}
	return msg.Requeue(wait)
}

// program is the worker's process.
func program() {
	addr := flag.String("nats", "", "the queue's address")
	api := flag.String("api", "", "the URL under which each message is PUT")
	grace := flag.Duration("grace", time.Hour, "how long running messages get after a signal")
	wait := flag.Duration("wait", 50*time.Millisecond, "the client's first wait")
	flag.Parse()
	policy := retry.Policy{
		Backoff: retry.Exponential{Base: *wait}, Throttle: retry.NewThrottle(10, 0.1),
		OnRetry: func(context.Context, retry.Attempt, time.Duration) { fmt.Println("client is waiting") },
	}
	if err := run(*addr, *api, policy, *grace); err != nil {
		log.Fatal(err)
	}
}

func run(addr, api string, clientPolicy retry.Policy, grace time.Duration) error {
	stopping, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithCancel(context.Background()) // for the handlers
	defer cancel()
	context.AfterFunc(stopping, func() { time.AfterFunc(grace, cancel) })
	clientPolicy.Shutdown = stopping.Done()

	client := retryhttp.NewClient(clientPolicy)
	w := Worker{
		policy:  retry.Policy{MaxAttempts: 200, Backoff: retry.Fixed(500 * time.Millisecond)},
		process: func(ctx context.Context, body []byte) error { return put(ctx, client, api+"/"+string(body)) },
	}
	if err := w.policy.Validate(); err != nil {
		return err
	}
	js, err := connect(addr)
	if err != nil {
		return err
	}
	defer js.Conn().Close()
	consumer, err := js.Consumer(ctx, "orders", "worker")
	if err != nil {
		return err
	}
	var workers sync.WaitGroup
	for range 4 {
		workers.Go(func() {
			for stopping.Err() == nil {
				msg, err := consumer.Next(jetstream.FetchMaxWait(time.Second))
				if err == nil {
					err = w.handle(ctx, natsMessage{msg, js})
				}
				if err != nil && !errors.Is(err, nats.ErrTimeout) {
					log.Fatal(err)
				}
			}
		})
	}
	workers.Wait()
	return js.Conn().Flush()
}

// put prints how a call failed, for the test to read.
func put(ctx context.Context, client *http.Client, url string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPut, url, nil)
	if err != nil {
		return err
	}
	resp, err := client.Do(req)
	if err != nil {
		if e, ok := errors.AsType[*retry.Error](err); ok {
			fmt.Println("client gave up:", e.Reason)
		}
		return err
	}
	defer resp.Body.Close()
	return retryhttp.CheckResponse(resp)
}

func connect(addr string) (jetstream.JetStream, error) {
	conn, err := nats.Connect(addr, nats.UserInfo(servers.User, servers.Password), nats.Timeout(time.Minute))
	if err != nil {
		return nil, err
	}
	return jetstream.New(conn, jetstream.WithDefaultTimeout(time.Minute))
}

// natsMessage is a Message on JetStream.
type natsMessage struct {
	jetstream.Msg
	js jetstream.JetStream
}

func (m natsMessage) Body() []byte                      { return m.Data() }
func (m natsMessage) Requeue(after time.Duration) error { return m.NakWithDelay(after) }

func (m natsMessage) Deliveries() int {
	meta, _ := m.Metadata() // fails only for a message that is not from JetStream
	return int(meta.NumDelivered)
}

func (m natsMessage) DeadLetter(reason error) error {
	if _, err := m.js.Publish(context.Background(), "dead", fmt.Appendf(nil, "%s: %v", m.Data(), reason)); err != nil {
		return err
	}
	return m.Ack()
}
