// Package retrysql retries database transactions, and never commits one twice.
//
// Serialization failures, deadlocks and lost connections are retried. Constraint
// violations, syntax errors and wrong passwords are not. When the reply to
// COMMIT is lost, nobody knows whether the transaction took effect, so it is not
// run again, and the error matches [retry.ErrOutcomeUnknown].
//
// Use [Tx] with database/sql, and [Run] with pgx or, through a small adapter, with
// sqlx or GORM. No driver is imported.
//
// In MySQL and MariaDB, DDL such as CREATE TABLE commits the transaction that it
// is in, so a retry repeats the statements before it. Keep DDL out. With
// postgres_fdw, Galera or Vitess, COMMIT can report a conflict after some server has
// committed, which no client can see.
//
// See https://github.com/retry/retry/blob/main/docs/sql.md.
package retrysql
