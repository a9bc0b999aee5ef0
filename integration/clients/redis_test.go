package clients_test

import (
	"context"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	redigo "github.com/gomodule/redigo/redis"
	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/integration/servers"
)

// redisRefusals checks what every client makes of the server's answers.
func redisRefusals(t *testing.T, do func(args ...any) error) {
	require.NoError(t, do("SET", "text", "x"))
	require.NoError(t, do("HSET", "hash", "field", "x"))
	judged(t, permanent, "WRONGTYPE", do("LPUSH", "text", "1"))
	judged(t, permanent, "not an integer", do("INCR", "text"))
	judged(t, permanent, "not a float", do("HINCRBYFLOAT", "hash", "field", "1"))
	judged(t, unknown, "not ready", do("EVAL", "return redis.error_reply('ERR value is not ready')", "0"))
	judged(t, permanent, "not a valid float", do("INCRBYFLOAT", "text", "1"))
	judged(t, permanent, "not an integer", do("HINCRBY", "hash", "field", "1"))
	judged(t, permanent, "unknown command", do("NONESUCH"))
	judged(t, permanent, "unknown subcommand", do("CONFIG", "NONESUCH"))
	judged(t, permanent, "wrong number of arguments", do("GET"))
	judged(t, permanent, "syntax error", do("SET", "text", "x", "NONESUCH"))
	judged(t, unknown, "NOSCRIPT", do("EVALSHA", strings.Repeat("0", 40), "0"))
	judged(t, transient, "LOADING", do("EVAL", "return redis.error_reply('LOADING the dataset')", "0"))

	require.NoError(t, do("CONFIG", "SET", "maxmemory", "1"))
	judged(t, overloaded, "OOM", do("SET", "text", "y"))
	require.NoError(t, do("CONFIG", "SET", "maxmemory", "0"))
}

func TestRedigo(t *testing.T) {
	t.Parallel()
	server := servers.StartRedis(t)
	dial := func(password string) (redigo.Conn, error) {
		return redigo.Dial("tcp", server.Addr, redigo.DialPassword(password))
	}
	judged(t, permanent, "WRONGPASS", errOf(dial("wrong")))

	pool := &redigo.Pool{MaxActive: 1, Dial: func() (redigo.Conn, error) { return dial(servers.Password) }}
	conn := pool.Get()
	redisRefusals(t, func(args ...any) error { return errOf(conn.Do(args[0].(string), args[1:]...)) })
	judged(t, permanent, "nil returned", errOf(redigo.String(conn.Do("GET", "missing"))))
	judged(t, overloaded, "pool exhausted", pool.Get().Err())
	require.NoError(t, conn.Close())
	require.NoError(t, pool.Close())
	judged(t, permanent, "closed pool", pool.Get().Err())
}

func TestRueidis(t *testing.T) {
	t.Parallel()
	options := rueidis.ClientOption{InitAddress: []string{servers.StartRedis(t).Addr}, Password: "wrong", DisableRetry: true, ForceSingleClient: true}
	judged(t, permanent, "WRONGPASS", errOf(rueidis.NewClient(options)))

	options.Password = servers.Password
	client, err := rueidis.NewClient(options)
	require.NoError(t, err)
	defer client.Close()
	do := func(args ...any) error {
		command := client.B().Arbitrary(args[0].(string))
		for _, arg := range args[1:] {
			command = command.Args(arg.(string))
		}
		return client.Do(t.Context(), command.Build()).Error()
	}
	redisRefusals(t, do)
	judged(t, permanent, "nil message", do("GET", "missing"))
}

func TestRedis(t *testing.T) {
	t.Parallel()
	ctx, server := t.Context(), servers.StartRedis(t)
	connect := func(change func(*redis.Options)) *redis.Client {
		options := &redis.Options{Addr: server.Addr, Password: servers.Password, MaxRetries: -1, ReadTimeout: time.Minute}
		change(options)
		client := redis.NewClient(options)
		t.Cleanup(func() { _ = client.Close() })
		return client
	}
	client := connect(func(*redis.Options) {})
	do := func(args ...any) error { return client.Do(ctx, args...).Err() }
	reply := func(words string) error { return do("EVAL", "return redis.error_reply(ARGV[1])", 0, words) }

	require.NoError(t, do("SET", "text", "x"))
	require.NoError(t, do("XGROUP", "CREATE", "stream", "group", "$", "MKSTREAM"))
	require.NoError(t, do("ACL", "SETUSER", "reader", "on", ">"+servers.Password, "+@connection"))
	judged(t, permanent, "redis: nil", client.Get(ctx, "missing").Err())
	judged(t, permanent, "BUSYGROUP", do("XGROUP", "CREATE", "stream", "group", "$"))
	judged(t, permanent, "WRONGPASS", connect(func(o *redis.Options) { o.Password = "wrong" }).Ping(ctx).Err())
	judged(t, permanent, "NOAUTH", connect(func(o *redis.Options) { o.Password = "" }).Ping(ctx).Err())
	judged(t, permanent, "NOPERM", connect(func(o *redis.Options) { o.Username = "reader" }).Get(ctx, "text").Err())
	judged(t, permanent, "can't marshal", do("SET", "text", struct{}{}))
	redisRefusals(t, do)

	judged(t, transient, "transaction failed", client.Watch(ctx, func(tx *redis.Tx) error {
		require.NoError(t, do("SET", "text", "changed"))
		return errOf(tx.TxPipelined(ctx, func(p redis.Pipeliner) error { return p.Set(ctx, "text", "y", 0).Err() }))
	}, "text"))

	// A lone server is never in these states for long, so a script gives their replies.
	for _, words := range []string{"LOADING the dataset", "BUSY running a script", "TRYAGAIN rehashing", "CLUSTERDOWN down"} {
		judged(t, transient, words, reply(words))
	}

	small := connect(func(o *redis.Options) { o.PoolSize, o.PoolTimeout = 1, time.Millisecond })
	judged(t, overloaded, "pool timeout", small.Watch(ctx, func(*redis.Tx) error { return small.Ping(ctx).Err() }, "text"))
	require.NoError(t, small.Close())
	judged(t, permanent, "client is closed", small.Ping(ctx).Err())

	attempts := 0
	require.ErrorIs(t, retry.Do(ctx, func(ctx context.Context) error {
		attempts++
		return client.Get(ctx, "missing").Err()
	}), redis.Nil)
	require.Equal(t, 1, attempts)

	host, port, err := net.SplitHostPort(servers.FreeAddr(t))
	require.NoError(t, err)
	require.NoError(t, do("REPLICAOF", host, port))
	judged(t, transient, "READONLY", do("SET", "text", "y"))

	require.NoError(t, do("CONFIG", "SET", "maxclients", 1))
	// The client takes this answer to its HELLO for an old server's, goes on, and
	// finds the connection closed. So a script passes on the real server's words.
	refused, err := net.Dial("tcp", server.Addr)
	require.NoError(t, err)
	defer refused.Close()
	refusal, err := io.ReadAll(refused)
	require.NoError(t, err)
	judged(t, overloaded, "max number of clients", reply(strings.Trim(string(refusal), "-\r\n")))
}
