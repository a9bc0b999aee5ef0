package recognize_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/netip"
	"net/textproto"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
)

// These tests cover what needs no client library. Those in integration/ and
// integration/clients pin the table to the errors that real clients return.

type (
	stateError  string
	statusError int
	codeError   int
	textError   string
)

func (e stateError) Error() string        { return string(e) }
func (e stateError) SQLState() string     { return string(e) }
func (e statusError) Error() string       { return fmt.Sprint(int(e)) }
func (e statusError) HTTPStatusCode() int { return int(e) }
func (e codeError) Error() string         { return fmt.Sprint(int(e)) }
func (e codeError) StatusCode() int       { return int(e) }
func (e textError) Error() string         { return string(e) }

func reply(code int) error { return &textproto.Error{Code: code, Msg: "text"} }

func smtp(code int, msg string) error { return &textproto.Error{Code: code, Msg: msg} }

func rpc(code, desc string) error { return fmt.Errorf("rpc error: code = %s desc = %s", code, desc) }

func op(name string, errno syscall.Errno) error {
	return &net.OpError{Op: name, Net: "tcp", Err: os.NewSyscallError(name, errno)}
}

func viaProxy(phrase string) error { return &url.Error{Op: "Get", Err: errors.New(phrase)} }

func errOf[T any](_ T, err error) error { return err }

func TestTable(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	noProgram := filepath.Join(t.TempDir(), "text")
	require.NoError(t, os.WriteFile(noProgram, []byte("no program"), 0o700))
	get := func(target string) error { return errOf(new(http.Client).Get(target)) } //nolint:bodyclose // all fail
	for class, errs := range map[retry.Class][]error{
		retry.ClassPermanent: {
			errOf(os.Open(missing)), syscall.EACCES, syscall.EDQUOT, context.Canceled, sql.ErrNoRows,
			exec.Command("no-such-program-anywhere").Run(), exec.Command(missing).Run(),
			errOf(net.Dial("tcp", "")), errOf(net.Dial("tcp", "no-port")), errOf(net.Dial("tcp", "127.0.0.1:99999")), errOf(net.Dial("tcp", "127.0.0.1:nonesuch")),
			errOf(net.Dial("nonesuch", "127.0.0.1:1")), errOf(netip.ParseAddr("1.2.3")), get("http://["),
			get("gopher://127.0.0.1/"), get("http:///no-host"), http.ErrSchemeMismatch,
			&tls.CertificateVerificationError{Err: errors.New("any")}, x509.UnknownAuthorityError{}, tls.RecordHeaderError{},
			tls.AlertError(42), tls.AlertError(70), tls.AlertError(116),
			reply(430), reply(530), reply(550),
			statusError(400), statusError(404), codeError(499), statusError(501), codeError(505),
			stateError("0A000"), stateError("22012"), stateError("23505"), stateError("28P01"), stateError("3D000"),
			stateError("42601"), stateError("40003"), stateError("08007"), errors.New("Error 1062 (23000): Duplicate entry"),
			rpc("NotFound", ""), rpc("Unauthenticated", ""), rpc("Canceled", ""),
			errors.New(`ssh: disconnect, reason 2: "Too many authentication failures"`),
			exec.Command(noProgram).Run(), syscall.E2BIG, errOf(sql.Open("nonesuch", "")), statusError(511),
			errors.New("stopped after 3 redirects"), errors.New("Proxy Authentication Required"), viaProxy("FORBIDDEN"),
			errOf(strconv.Atoi("x")), json.Unmarshal([]byte(`"x"`), new(int)), errOf(json.Marshal(math.NaN())),
			errors.New("record not found"), rpc("ResourceExhausted", "grpc: received message larger than max (9 vs. 1)"),
			stateError("21000"), stateError("44000"), stateError("54000"),
			errors.New("Error 3819 (HY000): Check constraint 'c' is violated"), errors.New("Error 1265 (01000): Data truncated"),
			errOf(os.ReadFile(filepath.Dir(missing))), errOf(os.Open(filepath.Join(noProgram, "x"))), stateError("P0001"),
			errors.New("Error 1644 (45000): refused"), errors.New("Error 1062: Duplicate entry '1' for key 'PRIMARY'"),
			errors.New("Error 4038 (HY000): Syntax error in JSON text"), smtp(550, "5.1.1 no such user"), smtp(550, "4.txt: no such file"),
			rpc("Code(404)", ""), rpc("Code(17)", ""), rpc("Internal", "grpc: error while marshaling: x"),
			rpc("Unauthenticated", `transport: per-RPC creds failed due to error: oauth2: cannot fetch token: 400\nResponse: {"error":"invalid_grant"}`),
			rpc("ResourceExhausted", "grpc: trying to send message larger than max (9 vs. 1)"),
			errors.New(`received error while streaming: {"type":"error","error":{"type":"invalid_request_error"}}`),
			errors.New("Error 1366 (HY000): Incorrect string value"), errors.New("Error 1305 (42000): SAVEPOINT s does not exist"),
		},
		retry.ClassOverloaded: {
			reply(421), reply(452), statusError(429), codeError(503), stateError("53300"),
			errors.New("Error 1040: Too many connections"), errors.New("Error 1040 (08004): Too many connections"),
			rpc("ResourceExhausted", ""), rpc("ResourceExhausted", "upstream said grpc: received message larger than max"),
			rpc("Code(429)", ""), errors.New(`received error while streaming: {"error":{"type":"overloaded_error"}}`),
			statusError(529), viaProxy("Service Unavailable"), errors.New("Error 1461 (42000): too many prepared statements"),
		},
		retry.ClassDropped: {
			op("read", syscall.ECONNRESET), op("read", syscall.ECONNABORTED), op("write", syscall.EPIPE),
			io.EOF, io.ErrUnexpectedEOF, driver.ErrBadConn, errors.New("conn closed"), reply(426),
			stateError("08003"), stateError("08006"), stateError("57P01"), stateError("57P02"),
			rpc("Canceled", "stream terminated by RST_STREAM with error code: CANCEL"),
			stateError("57P05"), sql.ErrConnDone, errors.New("http2: client connection lost"),
			errors.New("Error 4031 (HY000): The client was disconnected by the server because of inactivity"),
		},
		retry.ClassTransient: {
			syscall.ECONNREFUSED, syscall.ENETUNREACH, syscall.EHOSTUNREACH, syscall.ETIMEDOUT,
			context.DeadlineExceeded, os.ErrDeadlineExceeded, &net.DNSError{Err: "no such host", IsNotFound: true},
			errOf(net.Dial("unix", missing)), op("dial", syscall.EACCES), op("write", syscall.EPERM),
			reply(425), reply(450), statusError(408), statusError(425), statusError(500), codeError(502), statusError(504),
			stateError("40001"), stateError("40P01"), stateError("55P03"), stateError("57P03"), stateError("08001"), stateError("08004"),
			errors.New("Error 1205 (HY000): Lock wait timeout"), errors.New("Error 1213 (40001): Deadlock"),
			rpc("Unavailable", ""), rpc("Aborted", ""), rpc("DeadlineExceeded", ""),
			statusError(520), statusError(524), smtp(430, "4.2.0 STOREDRV; mailbox logon failure"), errors.New("Error 1213: Deadlock found"),
			statusError(421), viaProxy("Bad Gateway"), stateError("25006"), syscall.EMFILE, errors.New("Error 9007 (HY000): Write conflict"),
			errors.New("Error 1290 (HY000): The MySQL server is running with the --super-read-only option"),
		},
		retry.ClassUnknown: {
			errors.New(""), errors.New("Error 1: x"), errors.New("Error x (23000): y"), syscall.ENOSPC, tls.AlertError(80),
			reply(226), statusError(0), statusError(302), statusError(507), stateError(""), stateError("42"), stateError("XX000"),
			rpc("Unknown", ""), rpc("Internal", ""), &url.Error{Op: "Get", Err: errors.New("odd")},
			errors.New("Forbidden"), errors.New("stopped after a while"), errors.New("record not found in the cache"), errors.New("EOF"),
			json.Unmarshal([]byte("<html>"), new(int)), stateError("08P01"), errors.New("commit unexpectedly resulted in rollback"),
			errors.New("client is disconnected"), errors.New("missing address"), statusError(525), stateError("42P05"),
			errors.New("Error 1062: The service has not been started"), errors.New("Error 1007: Access denied: Your IP address has been banned"),
			errors.New("Error 4038 (HY000): The observer or zone is not the master"), rpc("Internal", "upstream: grpc: error while marshaling: x"),
			rpc("Unauthenticated", "transport: per-RPC creds failed due to error: EOF"),
			errors.New("Error 1105 (HY000): unknown"), errors.New("Error 1290 (HY000): running with the --secure-file-priv option"),
		},
	} {
		for _, err := range errs {
			require.Error(t, err)
			assert.Equal(t, class, retry.Classify(err), "%T %v", err, err)
			assert.Equal(t, class, retry.Classify(fmt.Errorf("a: %w", errors.Join(errors.New("b"), err))), "wrapped %v", err)
		}
	}
}

func TestGraverPartWins(t *testing.T) {
	rising := []error{errors.New("unknown"), syscall.ECONNREFUSED, io.EOF, reply(452), reply(550)}
	for i, graver := range rising {
		for _, other := range rising[:i] {
			assert.Equal(t, retry.Class(i), retry.Classify(errors.Join(graver, other)))
			assert.Equal(t, retry.Class(i), retry.Classify(errors.Join(other, graver)))
		}
	}
	assert.Equal(t, retry.ClassPermanent, retry.Classify(errors.Join(op("dial", syscall.ENOENT), syscall.ENOENT)),
		"a dial excuses its own branch only")
}

func TestStrangersTextDecidesNothing(t *testing.T) {
	for _, bait := range []string{
		"ssh: unable to authenticate", "knownhosts: key mismatch", "Error 1045 (28000): denied",
		"rpc error: code = NotFound desc = x", `unsupported protocol scheme "x"`, "tls: failed to verify certificate",
	} {
		for _, err := range []error{
			&textproto.Error{Code: 450, Msg: bait},
			fmt.Errorf("%s: %w", bait, syscall.ECONNREFUSED),
			errors.Join(textError(bait), syscall.ECONNREFUSED, errors.New("open "+bait)),
			rpc("Unavailable", bait),
			rpc("Unavailable", `connection error: desc = "transport: Error while dialing: dial unix `+bait),
			errors.New("Error 1213 (40001): " + bait),
		} {
			assert.Equal(t, retry.ClassTransient, retry.Classify(err), err)
		}
	}
}

// Each of these types is new to the cache, so the goroutines race to add them.
func TestManyTypesFromManyGoroutines(t *testing.T) {
	errs := []error{numbered[[1]byte]{}, numbered[[2]byte]{}, numbered[[3]byte]{}, numbered[[4]byte]{}, numbered[[5]byte]{}}
	var running sync.WaitGroup
	for first := range 8 {
		running.Go(func() {
			for i := range errs {
				assert.Equal(t, retry.ClassOverloaded, retry.Classify(errs[(first+i)%len(errs)]))
			}
		})
	}
	running.Wait()
}

type numbered[T any] struct{ error }

func (numbered[T]) StatusCode() int { return 429 }
