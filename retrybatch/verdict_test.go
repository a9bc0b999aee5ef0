package retrybatch_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/smtp"
	"net/textproto"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retrybatch"
	"github.com/retry/retry/retrytest"
)

// serveSMTP rejects the recipient "b", and like a real server keeps that mail open.
func serveSMTP(conn net.Conn) {
	defer conn.Close()
	text, inMail := textproto.NewConn(conn), false
	for reply := "220 ready"; text.PrintfLine("%s", reply) == nil; {
		line, err := text.ReadLine()
		reply = "250 ok"
		switch {
		case err != nil:
			return
		case strings.HasPrefix(line, "MAIL") && inMail:
			reply = "503 nested MAIL command"
		case strings.HasPrefix(line, "MAIL"):
			inMail = true
		case line == "RCPT TO:<b>":
			reply = "550 no such user"
		case line == "DATA":
			_ = text.PrintfLine("354 go on")
			_, _ = text.ReadDotBytes()
			inMail = false
		}
	}
}

func TestRejectedRecipientDoesNotCostTheOthers(t *testing.T) {
	var sessions sync.WaitGroup
	defer sessions.Wait()
	opened := 0
	report, _ := retrybatch.Job[*smtp.Client, string]{
		Policy: retry.Policy{Clock: retrytest.NewClock()},
		Open: func(context.Context) (*smtp.Client, error) {
			opened++
			client, server := net.Pipe()
			sessions.Go(func() { serveSMTP(server) })
			return smtp.NewClient(client, "localhost")
		},
		Close: (*smtp.Client).Close,
		Do: func(_ context.Context, c *smtp.Client, to string) error {
			if err := c.Mail("me"); err != nil {
				return err
			}
			if err := c.Rcpt(to); err != nil {
				return err
			}
			body, err := c.Data()
			if err != nil {
				return err
			}
			return body.Close()
		},
	}.Run(t.Context(), strings.Split("abcde", ""))
	assert.Equal(t, "acde/b1/", summary(report))
	assert.Equal(t, 2, opened)
}

type sqlState string

func (s sqlState) Error() string    { return string(s) }
func (s sqlState) SQLState() string { return string(s) }

func TestVerdicts(t *testing.T) {
	sequence := fmt.Errorf("mail: %w", &textproto.Error{Code: 503})
	waiting := fmt.Errorf("queued: %w", retry.ErrNotReady)
	for name, tt := range map[string]struct {
		script        faults
		story, report string
	}{
		"a spoilt session is replaced":  {faults{"a": {errRejected}, "b": {sequence, nil}}, "(a!ab)(bc)", "bc/a1/"},
		"also after the item's own try": {faults{"a": {errFlaky, sequence, nil}}, "(aa)(abc)", "abc//"},
		"also an aborted transaction":   {faults{"a": {errRejected}, "b": {sqlState("25P02"), nil}}, "(a!ab)(bc)", "bc/a1/"},
		"a clean one is not to blame":   {faults{"b": {sequence}}, "(ab!bc)", "ac/b1/"},
		"nor against a mark":            {faults{"a": {errRejected}, "b": {retry.Permanent(sequence)}}, "(a!ab!bc)", "c/a1b1/"},
		"rejections keep the session":   {faults{"a": {errRejected}, "b": {errPassword}, "c": {errRejected}}, "(a!ab!bc!c)", "/a1b1c1/"},
		"Stop ends the Step alone":      {faults{"a": {retry.Stop(errFlaky), nil}}, "(a)(abc)", "abc//"},
		"and excuses no rejection":      {faults{"a": {retry.Stop(errRejected)}}, "(a!abc)", "bc/a1/"},
		"nor an unknown outcome":        {faults{"a": {retry.Stop(errLostAck)}}, "(a!a)(bc)", "bc/a1/"},
		"polls outlast the Step's count": {
			faults{"a": {waiting, waiting, waiting, waiting, nil}}, "(aaaaabc)", "abc//",
		},
	} {
		j, story, _ := scripted(tt.script)
		report, _ := j.Run(t.Context(), []string{"a", "b", "c"})
		assert.Equal(t, tt.story, story.String(), name)
		assert.Equal(t, tt.report, summary(report), name)
	}
}

func TestPollThatTheStepEndsIsAFailureToTheOuterLoop(t *testing.T) {
	j, story, _ := scripted(faults{"a": {retry.ErrNotReady}})
	j.Policy.MaxAttempts, j.Policy.Budget, j.Step.Budget = 2, time.Hour, 2*time.Second
	_, err := j.Run(t.Context(), []string{"a"})
	require.ErrorContains(t, err, "(attempts exhausted): not ready")
	assert.Equal(t, "(aa)(aa)!a", story.String())
}

func TestTranslateIsInheritedAndAppliedOnce(t *testing.T) {
	errGone, errLost := errors.New("gone"), errors.New("lost")
	j, story, _ := scripted(faults{"a": {errLost}, "b": {errGone}, "open": {errGone, nil}})
	var heard []string
	j.Policy.MaxAttempts = 3
	j.Policy.OnRetry = func(_ context.Context, a retry.Attempt, _ time.Duration) { heard = append(heard, a.Err.Error()) }
	j.Policy.Translate = func(err error) error {
		if errors.Is(err, errLost) {
			return retry.ErrOutcomeUnknown
		}
		return fmt.Errorf("%w: %v", io.EOF, err)
	}
	report, _ := j.Run(t.Context(), []string{"a", "b"})
	assert.Equal(t, "((a!a)(b)(b)!b", story.String())
	assert.Equal(t, []string{"EOF: gone", "connection lost with a failed item: outcome unknown", "EOF: gone"}, heard)
	assert.ErrorIs(t, report.Failed[0].Err, retry.ErrOutcomeUnknown)
}

func TestBothLoopsRunTheirHooks(t *testing.T) {
	j, story, _ := scripted(faults{"a": {errFlaky, io.EOF, nil}, "b": {errRejected}})
	j.Step.BeforeAttempt = retry.WithAttempt
	j.Policy.AfterAttempt = func(context.Context, retry.Attempt) { story.WriteString(";") }
	send := j.Do
	j.Do = func(ctx context.Context, conn int, item string) error {
		a, _ := retry.AttemptFrom(ctx)
		fmt.Fprint(story, a.Number)
		return send(ctx, conn, item)
	}
	ctx := retry.WithGiveUpHook(t.Context(), func(*retry.Error) { story.WriteString("x") })
	_, _ = j.Run(ctx, []string{"a", "b"})
	assert.Equal(t, "(1a2a);(1a1bx!b);", story.String())
}

// boxed can be compared by its type, but not always by its value.
type boxed struct{ error }

type listError []string

func (listError) Error() string { return "list" }

func TestAwkwardErrorsKeepTheReport(t *testing.T) {
	for i, awkward := range []error{
		listError{"x"}, boxed{listError{"x"}}, (*net.OpError)(nil), (*textproto.Error)(nil), (*retry.Error)(nil),
		fmt.Errorf("x: %w", (*net.OpError)(nil)), struct{ *net.OpError }{},
	} {
		j, _, _ := scripted(faults{"a": {awkward}})
		j.Policy.Classify = retry.Match(retry.ClassPermanent, boxed{listError{"y"}})
		report, err := j.Run(t.Context(), []string{"a"})
		assert.Equal(t, "/a15/", summary(report), "error %d", i)
		assert.ErrorContains(t, err, "1 failed", "error %d", i)
	}
}

// The Step has judged the failure, so the outer loop must not take it for a final response.
func TestItemThatEndsTheJobEarnsThePolicysThrottleNothing(t *testing.T) {
	j, _, _ := scripted(faults{"open": {errFlaky, nil}, "a": {retry.Transient(errRejected)}})
	j.Policy.Throttle, j.Step.Throttle = retry.NewThrottle(3, 1), retry.NewThrottle(1, 0)
	_, err := j.Run(t.Context(), []string{"a"})
	assert.Equal(t, retry.ReasonThrottled, reasonOf(err))
	assert.Equal(t, 2.0, j.Policy.Throttle.Tokens())
}

func TestSessionIsNotBlamedForAnUnknownOutcome(t *testing.T) {
	j, story, _ := scripted(faults{"a": {errRejected}, "b": {errors.Join(retry.ErrOutcomeUnknown, &textproto.Error{Code: 503}), nil}})
	j.Policy.RetryOutcomeUnknown = true
	_, _ = j.Run(t.Context(), []string{"a", "b", "c"})
	assert.Equal(t, "(a!ab!bc)", story.String())
}

// With no Retry-After it may be the item itself that uses up the client's retries.
func TestThrottledClientExcusesAnItemOnlyIfTheServerAskedForAWait(t *testing.T) {
	j, _, _ := scripted(faults{"a": {gaveUpOn(retry.ReasonThrottled, errBusy)}})
	j.Policy.Budget = time.Minute
	report, err := j.Run(t.Context(), []string{"a", "b"})
	assert.Equal(t, retry.ReasonBudget, reasonOf(err))
	assert.Equal(t, "/a1/b", summary(report))
}

func TestConnectionIsReplaced(t *testing.T) {
	for name, tt := range map[string]struct {
		script        faults
		story, report string
	}{
		"after the client's timeout":     {faults{"b": {os.ErrDeadlineExceeded, nil}}, "(ab)(bc)", "abc//"},
		"after a loop's in the client":   {faults{"b": {gaveUpOn(retry.ReasonBudget, errFlaky), nil}}, "(ab)(bc)", "abc//"},
		"after one that is permanent":    {faults{"b": {retry.Permanent(context.DeadlineExceeded)}}, "(ab!b)(c)", "ac/b1/"},
		"when its login has expired":     {faults{"b": {errPassword, nil}}, "(ab)(bc)", "abc//"},
		"once, if the item is to blame":  {faults{"b": {errPassword}}, "(ab)(b!bc)", "ac/b2/"},
		"but not if it never was usable": {faults{"a": {errPassword}}, "(a!abc)", "bc/a1/"},
	} {
		j, story, _ := scripted(tt.script)
		report, _ := j.Run(t.Context(), []string{"a", "b", "c"})
		assert.Equal(t, tt.story, story.String(), name)
		assert.Equal(t, tt.report, summary(report), name)
	}
}

func TestTranslateHidesNoTimeoutAndNoStateInDoubt(t *testing.T) {
	j, story, _ := scripted(faults{"a": {os.ErrDeadlineExceeded, nil}, "b": {sqlState("40003")}})
	j.Policy.Translate = func(err error) error { return fmt.Errorf("send: %v", err) }
	_, _ = j.Run(t.Context(), []string{"a", "b", "c"})
	assert.Equal(t, "(a)(ab!b)(c)", story.String())
}

func TestEachItemKeepsItsOwnUnknownOutcomeAcrossConnections(t *testing.T) {
	for name, script := range map[string]faults{
		"rejected on the next": {"a": {errLostAck, errRejected}, "b": {errRejected}},
		"the job gives up":     {"a": {errLostAck, io.EOF}, "b": {io.EOF}},
	} {
		j, _, _ := scripted(script)
		j.Policy.RetryOutcomeUnknown = true
		report, err := j.Run(t.Context(), []string{"a", "b"})
		require.Len(t, report.Failed, 2, name)
		assert.ErrorIs(t, err, retry.ErrOutcomeUnknown, name)
		assert.ErrorIs(t, report.Failed[0].Err, retry.ErrOutcomeUnknown, name)
		assert.NotErrorIs(t, report.Failed[1].Err, retry.ErrOutcomeUnknown, name)
	}
	for want, a := range map[string][]error{"//ab": {errLostAck, errBusy}, "a//b": {errLostAck, nil}} {
		j, _, _ := scripted(faults{"a": a, "b": {errBusy}})
		j.Policy.RetryOutcomeUnknown = true
		report, err := j.Run(t.Context(), []string{"a", "b"})
		assert.Equal(t, want, summary(report))
		assert.Equal(t, want == "//ab", errors.Is(err, retry.ErrOutcomeUnknown), "only while the item is unfinished")
	}
}

func TestOnlyTheStepRepeatsWhatOnlyTheStepMay(t *testing.T) {
	j, story, _ := scripted(faults{"a": {retry.ErrOutcomeUnknown, io.EOF}})
	j.Step.RetryOutcomeUnknown = true
	_, err := j.Run(t.Context(), []string{"a", "b"})
	assert.Equal(t, "(aa!a)(b)", story.String())
	assert.ErrorIs(t, err, retry.ErrOutcomeUnknown)
}
