package clients_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	mongov1 "go.mongodb.org/mongo-driver/mongo"
	optionsv1 "go.mongodb.org/mongo-driver/mongo/options"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/retry/retry"
	"github.com/retry/retry/integration/clients/internal/expect"
	"github.com/retry/retry/integration/servers"
)

func mongoURI(address string) string {
	return "mongodb://" + address + "/?directConnection=true&retryWrites=false&retryReads=false"
}

func dialMongo(t *testing.T, address string) *mongo.Client {
	client, err := mongo.Connect(options.Client().ApplyURI(mongoURI(address)))
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Disconnect(context.Background()) })
	return client
}

// inTransaction runs work in a transaction, and tries once to commit it.
func inTransaction(ctx context.Context, client *mongo.Client, work func(context.Context) error) error {
	return client.UseSession(ctx, func(ctx context.Context) error {
		session := mongo.SessionFromContext(ctx)
		if err := session.StartTransaction(); err != nil {
			return err
		}
		if err := work(ctx); err != nil {
			return err
		}
		return session.CommitTransaction(ctx)
	})
}

func TestMongoDB(t *testing.T) {
	t.Parallel()
	ctx, server := t.Context(), servers.StartMongoDB(t)
	client := dialMongo(t, server.Addr)
	admin, things := client.Database("admin"), client.Database("app").Collection("things")
	insert := func(ctx context.Context, id int) error { return errOf(things.InsertOne(ctx, bson.M{"_id": id})) }

	judged(t, transient, "not primary", insert(ctx, 1))
	require.NoError(t, admin.RunCommand(ctx, bson.M{"replSetInitiate": bson.M{
		"_id": "test", "members": bson.A{bson.M{"_id": 0, "host": server.Addr}},
	}}).Err())
	election := retry.Policy{MaxAttempts: retry.Unlimited, Budget: time.Minute, MaxDelay: 50 * time.Millisecond}
	require.NoError(t, election.Do(ctx, func(ctx context.Context) error { return insert(ctx, 1) }))

	judged(t, permanent, "duplicate key", insert(ctx, 1))
	judged(t, permanent, "duplicate key", errOf(things.InsertMany(ctx, bson.A{bson.M{"_id": 1}})))
	judged(t, permanent, "no documents", things.FindOne(ctx, bson.M{"_id": 0}).Err())
	judged(t, permanent, "Authentication failed", dialMongo(t, "nobody:wrong@"+server.Addr).Ping(ctx, nil))
	judged(t, permanent, "Unauthorized", things.Database().RunCommand(ctx, bson.M{"listDatabases": 1}).Err())

	t.Run("write conflict", func(t *testing.T) {
		judged(t, transient, "WriteConflict", inTransaction(ctx, client, func(first context.Context) error {
			require.NoError(t, insert(first, 2))
			return inTransaction(ctx, client, func(second context.Context) error { return insert(second, 2) })
		}))
	})

	failWith := func(how bson.M, write func() error) error {
		set := func(mode string) {
			require.NoError(t, admin.RunCommand(ctx, bson.D{
				{Key: "configureFailPoint", Value: "failCommand"}, {Key: "mode", Value: mode}, {Key: "data", Value: how},
			}).Err())
		}
		how["failCommands"] = bson.A{"insert", "bulkWrite"}
		set("alwaysOn")
		defer set("off")
		return write()
	}
	noReplicas := bson.M{"writeConcernError": bson.M{"code": 64, "errmsg": "waiting for replication timed out"}}

	t.Run("bulk write of the client", func(t *testing.T) {
		write := func() error {
			return errOf(client.BulkWrite(ctx, []mongo.ClientBulkWrite{
				{Database: "app", Collection: "things", Model: mongo.NewClientInsertOneModel().SetDocument(bson.M{"_id": 5})},
			}))
		}
		expect.OutcomeUnknown(t, failWith(noReplicas, write))

		again := write()
		judged(t, permanent, "duplicate key", again)
		assert.NotErrorIs(t, instant().Do(ctx, func(context.Context) error { return again }), retry.ErrOutcomeUnknown)
	})

	t.Run("version 1", func(t *testing.T) {
		dial := func(address string) *mongov1.Client {
			old, err := mongov1.Connect(ctx, optionsv1.Client().ApplyURI(mongoURI(address)))
			require.NoError(t, err)
			t.Cleanup(func() { _ = old.Disconnect(context.Background()) })
			return old
		}
		things, document := dial(server.Addr).Database("app").Collection("things"), map[string]int{"_id": 6}
		write := func() error { return errOf(things.InsertOne(ctx, document)) }

		judged(t, transient, "NotWritablePrimary", failWith(bson.M{"errorCode": 10107}, write))
		judged(t, dropped, "", failWith(bson.M{"closeConnection": true}, write))
		expect.OutcomeUnknown(t, failWith(noReplicas, write))
		judged(t, permanent, "duplicate key", write())
		judged(t, permanent, "duplicate key", errOf(things.InsertMany(ctx, []any{document})))
		judged(t, permanent, "no documents", things.FindOne(ctx, map[string]int{"_id": 0}).Err())
		judged(t, permanent, "Authentication failed", dial("nobody:wrong@"+server.Addr).Ping(ctx, nil))
	})

	t.Run("fail points", func(t *testing.T) {
		failing := func(how bson.M) error { return failWith(how, func() error { return insert(ctx, 3) }) }
		judged(t, transient, "", failing(bson.M{"errorCode": 2, "errorLabels": bson.A{"RetryableWriteError"}}))
		judged(t, overloaded, "", failing(bson.M{"errorCode": 2, "errorLabels": bson.A{"SystemOverloadedError"}}))
		judged(t, dropped, "", failing(bson.M{"closeConnection": true}))

		unacknowledged := failing(noReplicas)
		assert.ErrorIs(t, instant().Do(ctx, func(context.Context) error { return unacknowledged }), retry.ErrOutcomeUnknown)
		assert.NoError(t, things.FindOne(ctx, bson.M{"_id": 3}).Err(), "it was written")
	})

	t.Run("lost reply to commit", func(t *testing.T) {
		cutOff := dialMongo(t, startProxy(t, server.Addr, loseReplies("commitTransaction", 2))) // the driver repeats it once
		entry := bson.M{"entry": true}
		err := instant().Do(ctx, func(ctx context.Context) error {
			return inTransaction(ctx, cutOff, func(ctx context.Context) error {
				return errOf(cutOff.Database("app").Collection("things").InsertOne(ctx, entry))
			})
		})

		assert.ErrorIs(t, err, retry.ErrOutcomeUnknown)
		assert.Equal(t, dropped, retry.Policy{RetryOutcomeUnknown: true}.ClassOf(errors.Unwrap(err)))
		entries, err := things.CountDocuments(ctx, entry)
		require.NoError(t, err)
		assert.EqualValues(t, 1, entries)
	})

	require.NoError(t, client.Disconnect(ctx))
	judged(t, unknown, "client is disconnected", insert(ctx, 4)) // a plain error, in words that anybody might use
}
