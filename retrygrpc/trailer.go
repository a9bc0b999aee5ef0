package retrygrpc

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/metadata"
)

// pushbackKey is the trailer in which a server speaks of retries, from gRFC A6.
const pushbackKey = "grpc-retry-pushback-ms"

// refusalWait is the wait that "do not retry" stands for. It is too long for a
// request path, which gives up at once, while a patient job comes back later.
const refusalWait = 5 * time.Minute

var errRefused = errors.New("the server asks for no retries, which is taken as a wait of at least " + refusalWait.String())

// pushback is what the trailer says. The zero pushback is none.
type pushback struct {
	wait    time.Duration
	invites bool // the server vouches that the call may be repeated
	refuses bool
}

// readPushback takes a negative, unreadable or repeated value as a refusal, as grpc-go does.
func readPushback(trailer metadata.MD) pushback {
	values := trailer[pushbackKey]
	if len(values) == 0 {
		return pushback{}
	}
	ms, err := strconv.ParseInt(strings.TrimSpace(values[0]), 10, 64)
	if err != nil || ms < 0 || len(values) > 1 {
		return pushback{wait: refusalWait, refuses: true}
	}
	const longest = math.MaxInt64 / int64(time.Millisecond)
	return pushback{wait: time.Duration(min(ms, longest)) * time.Millisecond, invites: true}
}
