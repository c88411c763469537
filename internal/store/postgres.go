package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/cenkalti/backoff/v7"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
)

// A pooler such as PgBouncer may give each transaction another connection, so nothing
// here outlasts one: no named statement, and no lock of a session.
func (s *Store) openPostgres(ctx context.Context, address string) error {
	config, err := pgx.ParseConfig(address)
	if err != nil {
		return errors.New("it is not a valid Postgres address; percent-encode any punctuation in its password")
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, patience)
	config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	s.db = stdlib.OpenDB(*config,
		stdlib.OptionAfterConnect(func(_ context.Context, c *pgx.Conn) error {
			if local, ok := c.PgConn().Conn().LocalAddr().(*net.TCPAddr); ok {
				s.localIP.Store(&local.IP)
			}
			return nil
		}),
		stdlib.OptionShouldPing(func(ctx context.Context, p stdlib.ShouldPingParams) bool {
			return p.IdleDuration > time.Second && ctx.Value(isProbe{}) == nil
		}))
	s.db.SetMaxOpenConns(10)
	s.db.SetMaxIdleConns(10)
	s.place, s.postgres = "postgres://"+net.JoinHostPort(config.Host, fmt.Sprint(config.Port))+"/"+cmp.Or(config.Database, config.User), true

	turn, err := s.awaitTurn(ctx)
	if err != nil {
		return errors.Join(err, s.db.Close())
	}
	defer func() { _ = turn.Rollback() }() // It has changed nothing.
	if err := s.Ping(ctx); err != nil {
		return errors.Join(fmt.Errorf("a second connection does not answer: %w; give a pooler a pool of at least 2", err), turn.Rollback(), s.db.Close())
	}
	return migrate(ctx, s.db, goose.DialectPostgres, "*.sqlite.sql")
}

// isProbe marks the context of a statement that is itself a sign of life, so that an idle connection is not pinged first.
type isProbe struct{}

// awaitTurn lets replicas that start together migrate one at a time. The turn lasts as long as the transaction.
// Those that wait hold no connection, which the one at work may need from a pooler.
func (s *Store) awaitTurn(ctx context.Context) (*sql.Tx, error) {
	tx, err := backoff.Retry(ctx, func() (*sql.Tx, error) {
		tx, err := s.db.BeginTx(ctx, nil)
		if err != nil {
			return nil, backoff.Permanent(err)
		}
		mine, err := one(conn{ctx, tx}, column[bool], `SELECT pg_try_advisory_xact_lock($1)`, lock.DefaultLockID)
		if mine {
			return tx, nil
		} else if _ = tx.Rollback(); err != nil {
			return nil, backoff.Permanent(err)
		}
		return nil, errors.New("another server is upgrading the tables; start this one when it has finished")
	}, backoff.WithBackOff(backoff.NewConstantBackOff(50*time.Millisecond)), backoff.WithMaxElapsedTime(time.Minute))
	if err != nil {
		return nil, backoff.AsRetryError(err).LastErr
	}
	return tx, nil
}

// LocalIP returns the address from which this process reaches the database, or nil if that is not by a network.
func (s *Store) LocalIP() net.IP { return *cmp.Or(s.localIP.Load(), new(net.IP)) }
