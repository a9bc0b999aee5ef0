// Package proxy relays TCP connections on loopback, and breaks them on cue.
package proxy

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
)

// Action is what becomes of something that a client has sent.
type Action int

// The actions.
const (
	Pass      Action = iota
	Cut              // reset the connection instead of passing it on
	LoseReply        // pass it on, and close the connection when the server answers
	Hang             // pass it on, and keep all further answers from the client
)

// Rule judges each chunk that a client sends. sent counts the bytes of that
// connection, the chunk included. Connections call it concurrently.
type Rule func(chunk []byte, sent int) Action

// ReplyRule judges each chunk that the server sends, by its size. It lets the
// first n bytes through, and then does Pass, Cut or Hang. Connections call it concurrently.
type ReplyRule func(size int) (n int, then Action)

// Proxy stands in front of one server.
type Proxy struct {
	Addr string

	connections atomic.Int64
	stop        context.CancelFunc
	running     sync.WaitGroup
}

// Start listens on a free port. A nil rule passes everything.
func Start(target string, rule Rule) (*Proxy, error) {
	return start(target, rule, func(size int) (int, Action) { return size, Pass })
}

// StartOnReplies is Start for a proxy that breaks what the server sends.
func StartOnReplies(target string, rule ReplyRule) (*Proxy, error) { return start(target, nil, rule) }

func start(target string, rule Rule, replyRule ReplyRule) (*Proxy, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	if rule == nil {
		rule = func([]byte, int) Action { return Pass }
	}
	ctx, stop := context.WithCancel(context.Background())
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	p := &Proxy{Addr: listener.Addr().String(), stop: stop}
	p.running.Go(func() {
		for {
			client, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			p.connections.Add(1)
			p.running.Go(func() { relay(ctx, client, target, rule, replyRule) })
		}
	})
	return p, nil
}

// Connections returns how many clients have connected.
func (p *Proxy) Connections() int { return int(p.connections.Load()) }

// Close ends every connection, and waits until they have gone.
func (p *Proxy) Close() {
	p.stop()
	p.running.Wait()
}

func relay(ctx context.Context, client *net.TCPConn, target string, rule Rule, replyRule ReplyRule) {
	defer func() { _ = client.Close() }()
	defer context.AfterFunc(ctx, func() { _ = client.Close() })()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}

	var replies atomic.Int64 // an Action
	var answering sync.WaitGroup
	defer answering.Wait()
	defer server.Close()
	clientLeft := make(chan struct{})
	defer close(clientLeft)
	answering.Go(func() {
		defer func() { _ = client.Close() }()
		eachChunk(server, func(chunk []byte) bool {
			if action := Action(replies.Load()); action != Pass {
				return action == Hang
			}
			n, then := replyRule(len(chunk))
			written := write(client, chunk[:n])
			switch then {
			case Cut:
				_ = client.SetLinger(0)
			case Hang:
				<-clientLeft
			}
			return written && then == Pass
		})
	})

	sent := 0
	eachChunk(client, func(chunk []byte) bool {
		sent += len(chunk)
		switch action := rule(chunk, sent); action {
		case Cut:
			_ = client.SetLinger(0)
			return false
		case LoseReply, Hang:
			replies.Store(int64(action))
		}
		return write(server, chunk)
	})
}

func eachChunk(conn net.Conn, more func([]byte) bool) {
	buf := make([]byte, 32<<10)
	for {
		if n, err := conn.Read(buf); err != nil || !more(buf[:n]) {
			return
		}
	}
}

func write(conn net.Conn, chunk []byte) bool {
	_, err := conn.Write(chunk)
	return err == nil
}
