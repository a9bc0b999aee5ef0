package manual

import (
	"context"
	"log"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

// The README shows this import, so it stays apart from the others.
import "github.com/retry/retry"

var policy = retry.Policy{
	MaxAttempts: 6,                                    // How many attempts?
	Backoff:     retry.Exponential{Base: time.Second}, // How long between them?
	Budget:      2 * time.Minute,                      // How much time in all?
	OnGiveUp: func(_ context.Context, e *retry.Error) error { // What happens on giving up?
		log.Print(e) // gave up after 6 attempts in 29.4s (attempts exhausted): connection refused
		return nil
	},
}

func save(ctx context.Context) error { return policy.Do(ctx, upload) }

func upload(context.Context) error { return syscall.ECONNREFUSED }

func TestReadmeFourQuestions(t *testing.T) {
	var logged strings.Builder
	defer log.SetOutput(log.Writer())
	log.SetOutput(&logged)

	synctest.Test(t, func(t *testing.T) { assert.ErrorIs(t, save(t.Context()), syscall.ECONNREFUSED) })

	assert.Regexp(t, `gave up after 6 attempts in \S+s \(attempts exhausted\): connection refused\n$`, logged.String())
}
