package integration_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/integration/proxy"
	"github.com/retry/retry/integration/servers"
	"github.com/retry/retry/retrysql"
)

const (
	createLedger = "CREATE TABLE ledger (id int)" // no key, so that a repeat would show
	countLedger  = "SELECT count(*) FROM ledger"
)

func addEntry(ctx context.Context, tx *sql.Tx) error {
	_, err := tx.ExecContext(ctx, "INSERT INTO ledger VALUES (1)")
	return err
}

// transfer reads and then writes each balance, so a lost update would change the total.
func transfer(ctx context.Context, tx *sql.Tx, id, from, to int, halfway func()) error {
	move := func(account, amount int) error {
		var balance int
		if err := tx.QueryRowContext(ctx, fmt.Sprint("SELECT balance FROM accounts WHERE id = ", account)).Scan(&balance); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, fmt.Sprintf("UPDATE accounts SET balance = %d WHERE id = %d", balance+amount, account))
		return err
	}
	if err := move(from, -id); err != nil {
		return err
	}
	halfway()
	if err := move(to, id); err != nil {
		return err
	}
	_, err := tx.ExecContext(ctx, fmt.Sprintf("INSERT INTO ledger VALUES (%d)", id))
	return err
}

func TestConcurrentTransfersApplyExactlyOnce(t *testing.T) {
	const accounts, workers, each = 4, 8, 15
	eachDriver(t, func(t *testing.T, d database) {
		db := d.open(createLedger, "CREATE TABLE accounts (id int PRIMARY KEY, balance int)",
			"INSERT INTO accounts VALUES (0, 0), (1, 0), (2, 0), (3, 0)")
		db.SetMaxIdleConns(workers)

		var mu sync.Mutex
		var failures []string
		var want [accounts]int
		p := brisk()
		p.OnRetry = func(_ context.Context, failed retry.Attempt, _ time.Duration) {
			assert.Equal(t, retry.ClassTransient, failed.Class, failed.Err)
			mu.Lock()
			defer mu.Unlock()
			failures = append(failures, strings.ToLower(failed.Err.Error()))
		}
		send := func(id, from, to int, halfway func()) {
			assert.NoError(t, retrysql.Tx(t.Context(), p, db, &sql.TxOptions{Isolation: sql.LevelSerializable},
				func(ctx context.Context, tx *sql.Tx) error { return transfer(ctx, tx, id, from, to, halfway) }))
			mu.Lock()
			defer mu.Unlock()
			want[from] -= id
			want[to] += id
		}

		// Two that meet halfway, from opposite ends, are sure to deadlock.
		var running, meeting sync.WaitGroup
		meeting.Add(2)
		for i := range 2 {
			running.Go(func() { send(1+i, i, 1-i, sync.OnceFunc(func() { meeting.Done(); meeting.Wait() })) })
		}
		running.Wait()
		for worker := range workers {
			running.Go(func() {
				r := rand.New(rand.NewPCG(1, uint64(worker)))
				for i := range each {
					pair := r.Perm(accounts)
					send(3+worker*each+i, pair[0], pair[1], func() {})
				}
			})
		}
		running.Wait()

		const transfers = 2 + workers*each
		assert.Equal(t, transfers, number(t, db, countLedger))
		assert.Equal(t, transfers, number(t, db, "SELECT count(DISTINCT id) FROM ledger"))
		assert.Zero(t, number(t, db, "SELECT sum(balance) FROM accounts"))
		for id, balance := range want {
			assert.Equal(t, balance, number(t, db, fmt.Sprint("SELECT balance FROM accounts WHERE id = ", id)))
		}
		all := strings.Join(failures, "\n")
		assert.Contains(t, all, "deadlock")
		assert.Contains(t, all, d.dialect("could not serialize", "(40001)"))
		t.Logf("%d transfers, %d retries", transfers, len(failures))
	})
}

func TestLostReplyToCommitAppliesOnce(t *testing.T) {
	eachDriver(t, func(t *testing.T, d database) {
		direct := d.open(createLedger)
		db := d.openAt(d.tamperOnce("COMMIT", proxy.LoseReply).Addr)

		outer := instant()
		outer.Classify = func(error) retry.Class { return retry.ClassTransient }
		err := outer.Do(t.Context(), func(ctx context.Context) error {
			err := retrysql.Tx(ctx, instant(), db, nil, addEntry)
			assert.ErrorIs(t, err, retry.ErrOutcomeUnknown)
			return err
		})

		assert.ErrorIs(t, err, retry.ErrOutcomeUnknown)
		assert.Equal(t, 1, number(t, direct, countLedger))
	})
}

func TestHungCommitIsNotRepeated(t *testing.T) {
	eachDriver(t, func(t *testing.T, d database) {
		direct := d.open(createLedger)
		front := d.tamperOnce("COMMIT", proxy.Hang)
		db := d.openDSN(d.dsn(front.Addr, servers.User, servers.Password) + d.dialect("", "&readTimeout=3s"))
		require.NoError(t, db.PingContext(t.Context()))
		if d.driver == "postgres" { // lib/pq only asks the server to cancel, and waits for as long as the connection lasts
			hangUp := time.AfterFunc(3*time.Second, front.Close)
			defer func() { assert.False(t, hangUp.Stop(), "lib/pq now heeds the budget: update docs/sql.md") }()
		}

		err := retrysql.Tx(t.Context(), retry.Policy{Budget: 2 * time.Second}, db, nil, addEntry)

		assert.ErrorIs(t, err, retry.ErrOutcomeUnknown)
		assert.Equal(t, 1, number(t, direct, countLedger))
	})
}

func TestConnectionKilledInsideFnIsRetried(t *testing.T) {
	eachDriver(t, func(t *testing.T, d database) {
		db := d.open(createLedger)
		runs := 0
		err := retrysql.Tx(t.Context(), instant(), db, nil, func(ctx context.Context, tx *sql.Tx) error {
			require.NoError(t, addEntry(ctx, tx))
			if runs++; runs == 1 {
				d.kill(tx)
			}
			return addEntry(ctx, tx)
		})

		require.NoError(t, err)
		assert.Equal(t, 2, runs)
		assert.Equal(t, 2, number(t, db, countLedger))
	})
}

func TestCommitThatTheServerRefusesIsNoUnknownOutcome(t *testing.T) {
	eachDriver(t, func(t *testing.T, d database) {
		if d.driver == "mysql" {
			return // a lone MariaDB refuses statements, and never the COMMIT
		}
		db := d.open("CREATE TABLE ledger (id int UNIQUE DEFERRABLE INITIALLY DEFERRED)")
		once := retry.Policy{MaxAttempts: 1}
		for about, second := range map[string]string{"duplicate": "INSERT INTO ledger VALUES (1)", "commit": "SELEKT"} {
			err := retrysql.Tx(t.Context(), once, db, nil, func(ctx context.Context, tx *sql.Tx) error {
				require.NoError(t, addEntry(ctx, tx))
				_, _ = tx.ExecContext(ctx, second) // a careless fn
				return nil
			})
			assert.ErrorContains(t, err, about)
			assert.NotErrorIs(t, err, retry.ErrOutcomeUnknown)
		}

		// Write skew shows only at the second COMMIT.
		serializable := &sql.TxOptions{Isolation: sql.LevelSerializable}
		append1 := func(ctx context.Context, tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, "INSERT INTO skew SELECT count(*) FROM skew")
			return err
		}
		db = d.open("CREATE TABLE skew (n int)")
		rival := sync.OnceFunc(func() { require.NoError(t, retrysql.Tx(t.Context(), once, db, serializable, append1)) })
		p := instant()
		p.OnRetry = func(_ context.Context, failed retry.Attempt, _ time.Duration) {
			assert.ErrorContains(t, failed.Err, "commit: ")
		}
		require.NoError(t, retrysql.Tx(t.Context(), p, db, serializable, func(ctx context.Context, tx *sql.Tx) error {
			defer rival()
			return append1(ctx, tx)
		}))
		assert.Equal(t, 0+1, number(t, db, "SELECT sum(n) FROM skew"))
		assert.Zero(t, number(t, db, countLedger))
	})
}

func TestErrorPanicAndCancellationRollBack(t *testing.T) {
	eachDriver(t, func(t *testing.T, d database) {
		db := d.open(createLedger)
		db.SetMaxOpenConns(1) // so the count below needs the connection back
		errNo := errors.New("no")
		run := func(end func(cancel func()) error) error {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			return retrysql.Tx(ctx, instant(), db, nil, func(ctx context.Context, tx *sql.Tx) error {
				require.NoError(t, addEntry(ctx, tx))
				return end(cancel)
			})
		}

		assert.ErrorIs(t, run(func(func()) error { return errNo }), errNo)
		assert.PanicsWithError(t, "no", func() { _ = run(func(func()) error { panic(errNo) }) })
		err := run(func(cancel func()) error { cancel(); return nil })
		assert.ErrorIs(t, err, context.Canceled)
		assert.NotErrorIs(t, err, retry.ErrOutcomeUnknown)

		assert.Zero(t, number(t, db, countLedger))
		assert.Zero(t, db.Stats().InUse)
	})
}

func TestLoopInsideATransferKeepsTheSumThroughADeadlock(t *testing.T) {
	t.Parallel()
	db := startDatabase(t, "mysql").open("CREATE TABLE funds (id int PRIMARY KEY, balance int)", "INSERT INTO funds VALUES (1, 100), (2, 100)")
	add := func(ctx context.Context, tx *sql.Tx, id, amount int) error { // a shared function, which retries by itself
		return instant().Do(ctx, func(ctx context.Context) error {
			_, err := tx.ExecContext(ctx, "UPDATE funds SET balance = balance + ? WHERE id = ?", amount, id)
			return err
		})
	}
	var bothHoldALock, transfers sync.WaitGroup
	var runs atomic.Int32
	bothHoldALock.Add(2)
	for from, to := range map[int]int{1: 2, 2: 1} {
		meet := sync.OnceFunc(func() { bothHoldALock.Done(); bothHoldALock.Wait() })
		transfers.Go(func() {
			assert.NoError(t, retrysql.Tx(t.Context(), instant(), db, nil, func(ctx context.Context, tx *sql.Tx) error {
				runs.Add(1)
				if err := add(ctx, tx, from, -30); err != nil {
					return err
				}
				meet()
				return add(ctx, tx, to, 30)
			}))
		})
	}
	transfers.Wait()
	assert.Equal(t, 200, number(t, db, "SELECT sum(balance) FROM funds"))
	assert.Greater(t, runs.Load(), int32(2), "one was meant to lose a deadlock")
}

func TestLostCommitFollowedByAnOutageIsStillAnUnknownOutcome(t *testing.T) {
	eachDriver(t, func(t *testing.T, d database) {
		direct, relay := d.open(createLedger), d.tamperOnce("COMMIT", proxy.LoseReply)
		p := instant()
		p.RetryOutcomeUnknown = true
		p.OnRetry = func(context.Context, retry.Attempt, time.Duration) { relay.Close() }

		err := retrysql.Tx(t.Context(), p, d.openAt(relay.Addr), nil, addEntry)

		assert.ErrorIs(t, err, syscall.ECONNREFUSED)
		assert.ErrorIs(t, err, retry.ErrOutcomeUnknown)
		assert.Equal(t, 1, number(t, direct, countLedger))
	})
}

func TestStatementThatAMigrationMadeStaleGetsAFreshConnection(t *testing.T) {
	t.Parallel()
	d := startDatabase(t, "postgres") // lib/pq, which does not prepare it again
	db := d.open(createLedger)
	statement, err := db.PrepareContext(t.Context(), "SELECT * FROM ledger")
	require.NoError(t, err)
	d.open("ALTER TABLE ledger ADD note text")

	runs := 0
	require.NoError(t, retrysql.Tx(t.Context(), instant(), db, nil, func(ctx context.Context, tx *sql.Tx) error {
		runs++
		_, err := tx.StmtContext(ctx, statement).ExecContext(ctx)
		return err
	}))
	assert.Equal(t, 2, runs)
}
