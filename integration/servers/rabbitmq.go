package servers

import (
	"fmt"
	"net"
	"syscall"
	"testing"
)

// RabbitMQ is a RabbitMQ server of the test's own, which admits [User].
type RabbitMQ struct {
	Addr string
	proc *process
}

// StartRabbitMQ starts a server, with settings such as "-rabbit consumer_timeout 1000".
func StartRabbitMQ(t testing.TB, settings string) *RabbitMQ {
	t.Helper()
	// The one on PATH is a wrapper, which changes to the system's account and folders.
	server := program(t, "/usr/lib/rabbitmq/bin/rabbitmq-server", "rabbitmq-server")
	mapperPort := startPortMapper(t)

	s := &RabbitMQ{Addr: FreeAddr(t), proc: newProcess(t, nil, syscall.SIGKILL)}
	dir := s.proc.dir
	config := fmt.Sprintf("listeners.tcp.1 = %s\ndefault_user = %s\ndefault_pass = %s\n", s.Addr, User, Password)
	s.proc.argv = []string{"env", "HOME=" + dir,
		"RUNNING_UNDER_SYSTEMD=true", // so the script becomes the server, and a signal reaches it
		"ERL_EPMD_PORT=" + mapperPort,
		"ERL_FLAGS=-start_epmd false -kernel inet_dist_use_interface {127,0,0,1} +S 1 +sbwt none",
		"RABBITMQ_SERVER_START_ARGS=" + settings,
		"RABBITMQ_NODENAME=test@localhost", "RABBITMQ_DIST_PORT=" + portOf(FreeAddr(t)),
		"RABBITMQ_CONF_ENV_FILE=" + s.proc.path("none"), "RABBITMQ_ENABLED_PLUGINS_FILE=" + s.proc.path("plugins"),
		"RABBITMQ_CONFIG_FILE=" + writeFile(t, dir, "rabbitmq.conf", config),
		"RABBITMQ_MNESIA_BASE=" + dir, "RABBITMQ_LOG_BASE=" + dir, "RABBITMQ_LOGS=-",
		server}
	s.proc.start(printed("Server startup complete"))
	return s
}

// Stop is an orderly shutdown.
func (s *RabbitMQ) Stop() { s.proc.stop(syscall.SIGTERM) }

// startPortMapper starts Erlang's epmd, and returns its port. Left to itself, the
// server would start one that listens on every address and outlives the test.
func startPortMapper(t testing.TB) string {
	t.Helper()
	addr, proc := FreeAddr(t), newProcess(t, nil, syscall.SIGKILL)
	proc.argv = []string{program(t, "epmd", "rabbitmq-server"), "-address", "127.0.0.1", "-port", portOf(addr)}
	proc.start(func(string) bool { // it prints nothing
		conn, err := net.Dial("tcp", addr)
		return err == nil && conn.Close() == nil
	})
	return portOf(addr)
}
