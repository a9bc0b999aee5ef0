package throttle

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/internal/deadline"
)

// These rules depend on an order of events that calls to Do cannot be made to keep.

type stoppedClock struct{ now time.Time }

func (c *stoppedClock) Now() time.Time { return c.now }

// emptyBucket holds one token at most, and earns a whole one for each success.
func emptyBucket(t *testing.T) *Bucket {
	b := new(Bucket)
	b.Init(1, 1)
	require.True(t, (&Account{Bucket: b}).Take())
	return b
}

func queued(t *testing.T, b *Bucket, clock deadline.Clock) *Account {
	a := &Account{Bucket: b}
	require.NotNil(t, a.Enqueue(clock, false))
	return a
}

func TestTokenThatComesTooLateGoesToTheNextWaiter(t *testing.T) {
	b, clock := emptyBucket(t), new(stoppedClock)
	late, next := queued(t, b, clock), queued(t, b, clock)
	b.Reward()
	late.Leave()
	assert.Zero(t, next.Poll())
	assert.EqualValues(t, 1, b.running)
	assert.Zero(t, b.Tokens())
}

func TestTimeWithoutATokenIsSummedOverTheHeadsClocks(t *testing.T) {
	b, mine, theirs := emptyBucket(t), new(stoppedClock), &stoppedClock{time.Unix(1e9, 0)}
	first, second := queued(t, b, mine), queued(t, b, theirs)
	assert.Equal(t, deadline.None, second.Poll())

	mine.now = mine.now.Add(400 * time.Millisecond)
	first.Leave()
	assert.Equal(t, 600*time.Millisecond, second.Poll())

	theirs.now = theirs.now.Add(-time.Hour)
	assert.Equal(t, 600*time.Millisecond, second.Poll(), "a step back counts as no time")
}

func TestProbeThatIsNotMadeGivesNoTokenBack(t *testing.T) {
	b, clock := emptyBucket(t), new(stoppedClock)
	a := queued(t, b, clock)
	clock.now = clock.now.Add(probeAfter)
	require.Zero(t, a.Poll())
	require.True(t, a.FromQueue())

	a.GiveBack()
	assert.Zero(t, b.Tokens())
	assert.Zero(t, b.running)
}

func TestAccountWithoutABucketDoesNothing(t *testing.T) {
	var a Account
	a.GiveBack()
	a.Settle(Worked, time.Second)
	a.Refund()
	a.Leave()
	assert.Zero(t, a)
}
