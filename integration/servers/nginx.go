package servers

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// The temporary paths are all named because the built-in ones belong to root.
const nginxConfig = `
daemon off;
master_process off;
pid pid;
error_log stderr notice;
events {}
http {
	client_body_temp_path temp;
	proxy_temp_path temp;
	fastcgi_temp_path temp;
	scgi_temp_path temp;
	uwsgi_temp_path temp;
	log_format short '$msec $status $request_uri';
	access_log access.log short;
	%s
	server {
		listen %s;
		%s
	}
}
`

// Nginx is a web server of the test's own.
type Nginx struct {
	Addr string
	proc *process
}

// Request is a line of the access log.
type Request struct {
	At     time.Time // when nginx answered, to the millisecond
	Status int
	URI    string
}

// StartNginx starts nginx with the given directives in its http and server blocks.
func StartNginx(t testing.TB, http, server string) *Nginx {
	t.Helper()
	nginx := program(t, "nginx", "nginx-light")
	s := &Nginx{Addr: FreeAddr(t), proc: newProcess(t, nil, syscall.SIGTERM)}
	config := writeFile(t, s.proc.dir, "nginx.conf", fmt.Sprintf(nginxConfig, http, s.Addr, server))
	s.proc.argv = []string{nginx, "-p", s.proc.dir, "-c", config, "-e", "stderr"}
	s.Start()
	return s
}

// Start starts a stopped server, and returns once it accepts connections.
func (s *Nginx) Start() {
	s.proc.start(printed("getrlimit(RLIMIT_NOFILE)")) // the last line that it prints, after it has begun to listen
}

// Stop stops the server.
func (s *Nginx) Stop() { s.proc.stop(syscall.SIGTERM) }

// Requests returns the access log. nginx writes a line after it has answered, so
// only a stopped server's log is sure to be whole.
func (s *Nginx) Requests() []Request {
	var requests []Request
	for line := range strings.Lines(readFile(s.proc.t, s.proc.path("access.log"))) {
		var r Request
		var seconds, millis int64
		_, err := fmt.Sscanf(line, "%d.%d %d %s", &seconds, &millis, &r.Status, &r.URI)
		require.NoError(s.proc.t, err, line)
		r.At = time.UnixMilli(seconds*1000 + millis)
		requests = append(requests, r)
	}
	return requests
}
