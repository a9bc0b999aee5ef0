package recipes_test

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/examples/manual/recipes"
	"github.com/retry/retry/retryhttp"
)

// reply is how a model answers one request.
type reply struct {
	status  int           // if not 0, there is no stream
	silence time.Duration // between the headers and the first token
	gap     time.Duration // after each token
	cutAt   string        // the token before which the connection breaks
}

// model serves the replies in order, the last one for ever, as server-sent events.
func model(t *testing.T, replies ...reply) recipes.Completion {
	var requests atomic.Int64
	client := serveInMemory(t, func(w http.ResponseWriter, r *http.Request) {
		reply := replies[min(int(requests.Add(1)), len(replies))-1]
		w.WriteHeader(cmp.Or(reply.status, http.StatusOK))
		_ = http.NewResponseController(w).Flush()
		if reply.status != 0 || !work(r, reply.silence) {
			return
		}
		for _, token := range []string{"a", "b", "c", "[DONE]"} {
			if token == reply.cutAt {
				panic(http.ErrAbortHandler)
			}
			_, _ = fmt.Fprintf(w, "data: %s\n\n", token)
			_ = http.NewResponseController(w).Flush()
			work(r, reply.gap)
		}
	})
	return func(ctx context.Context, emit func(string)) error {
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://model.test/", nil)
		require.NoError(t, err)
		resp, err := client.Do(req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		if err := retryhttp.CheckResponse(resp); err != nil {
			return err
		}
		lines := bufio.NewScanner(resp.Body)
		for lines.Scan() {
			if token, ok := strings.CutPrefix(lines.Text(), "data: "); token == "[DONE]" {
				return nil
			} else if ok {
				emit(token)
			}
		}
		return cmp.Or(lines.Err(), io.ErrUnexpectedEOF)
	}
}

var streamPolicy = retry.Policy{MaxAttempts: 2, AttemptTimeout: 10 * time.Second, Budget: 30 * time.Second, RetryOutcomeUnknown: true}

func TestStreamDeliversEachTokenOnce(t *testing.T) {
	for name, tt := range map[string]struct {
		replies         []reply
		obvious, recipe string
		err             error
	}{
		"a break in mid-stream":     {[]reply{{cutAt: "c"}, {}}, "ababc", "ab", io.ErrUnexpectedEOF},
		"a slow and healthy stream": {[]reply{{gap: time.Minute}}, "aa", "abc", nil},
		"a break before any token":  {[]reply{{cutAt: "a"}, {}}, "abc", "abc", nil},
		"silence before any token":  {[]reply{{silence: time.Hour}, {}}, "abc", "abc", nil},
		"an overloaded model":       {[]reply{{status: 529}, {}}, "abc", "abc", nil},
		"silence on every attempt":  {[]reply{{silence: time.Hour}}, "", "", context.DeadlineExceeded},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var got string
				deliver := func(token string) { got += token }

				complete := model(t, tt.replies...)
				_ = streamPolicy.Do(t.Context(), func(ctx context.Context) error { return complete(ctx, deliver) })
				assert.Equal(t, tt.obvious, got, "a plain loop")

				got = ""
				err := recipes.Stream(t.Context(), streamPolicy, model(t, tt.replies...), deliver)
				assert.Equal(t, tt.recipe, got)
				assert.ErrorIs(t, err, tt.err)
			})
		})
	}
}

func TestStreamIsRepeatedByAnEnclosingLoopOnlyBeforeItsFirstToken(t *testing.T) {
	for want, replies := range map[string][]reply{
		"ab":  {{cutAt: "c", gap: time.Minute}, {}},
		"abc": {{silence: time.Hour}, {silence: time.Hour}, {}},
	} {
		synctest.Test(t, func(t *testing.T) {
			var got string
			complete := model(t, replies...)
			_ = retry.Do(t.Context(), func(ctx context.Context) error {
				return recipes.Stream(ctx, streamPolicy, complete, func(token string) { got += token })
			})
			assert.Equal(t, want, got)
		})
	}
}

func TestStreamDropsAFirstTokenThatComesAfterTheTimeLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got string
		attempts := 0
		err := recipes.Stream(t.Context(), streamPolicy, func(ctx context.Context, emit func(string)) error {
			if attempts++; attempts == 1 {
				<-ctx.Done()
			}
			emit(fmt.Sprint(attempts))
			return ctx.Err()
		}, func(token string) { got += token })
		require.NoError(t, err)
		assert.Equal(t, "2", got)
	})
}

func TestStreamEndsAtTheCallersDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second)
		defer cancel()
		var got string
		err := recipes.Stream(ctx, streamPolicy, model(t, reply{gap: time.Minute}), func(token string) { got += token })
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, "ab", got)
	})
}
