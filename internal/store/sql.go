package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"
)

// patience bounds each call, so that a database that hangs blocks an action rather than holding it.
const patience = 15 * time.Second

// A conn runs statements, on the pool or within one transaction.
type conn struct {
	ctx context.Context
	on  interface {
		ExecContext(context.Context, string, ...any) (sql.Result, error)
		QueryContext(context.Context, string, ...any) (*sql.Rows, error)
	}
}

func (s *Store) conn(ctx context.Context) conn { return conn{ctx, s.db} }

// locked runs work in a transaction, while no process runs another under the same name.
func (s *Store) locked(ctx context.Context, name string, work func(conn) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // After a commit it does nothing.
	c := conn{ctx, tx}
	if err := c.lock(name); err != nil {
		return err
	}
	if err := work(c); err != nil {
		return err
	}
	return tx.Commit()
}

// lock holds a name until the transaction ends.
func (c conn) lock(name string) error {
	_, err := c.exec(`INSERT INTO locks (name) VALUES ($1) ON CONFLICT (name) DO UPDATE SET name = excluded.name`, name)
	return err
}

// exec returns the number of rows that the statement changed.
func (c conn) exec(statement string, args ...any) (int64, error) {
	ctx, cancel := context.WithTimeout(c.ctx, patience)
	defer cancel()
	result, err := c.on.ExecContext(ctx, statement, storable(args)...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// all returns one value for each row. columns says where in a value each column goes.
func all[T any](c conn, columns func(*T) []any, query string, args ...any) ([]T, error) {
	ctx, cancel := context.WithTimeout(c.ctx, patience)
	defer cancel()
	rows, err := c.on.QueryContext(ctx, query, storable(args)...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	values := []T{}
	for rows.Next() {
		var value T
		if err := rows.Scan(columns(&value)...); err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, rows.Err()
}

// one is all for a query with at most one row.
func one[T any](c conn, columns func(*T) []any, query string, args ...any) (value T, err error) {
	values, err := all(c, columns, query, args...)
	if err != nil {
		return value, err
	} else if len(values) == 0 {
		return value, ErrNotFound
	}
	return values[0], nil
}

func column[T any](value *T) []any { return []any{value} }

// storable turns times into numbers, and takes out of text what Postgres refuses.
func storable(args []any) []any {
	out := make([]any, len(args))
	for i, arg := range args {
		switch value := arg.(type) {
		case time.Time:
			out[i] = value.UnixMicro()
		case string:
			out[i] = strings.ToValidUTF8(strings.ReplaceAll(value, "\x00", "\ufffd"), "\ufffd")
		default:
			out[i] = arg
		}
	}
	return out
}

// A micros scans a column into a time, which NULL leaves zero.
type micros struct{ *time.Time }

func (m micros) Scan(value any) error {
	if n, ok := value.(int64); ok {
		*m.Time = time.UnixMicro(n).UTC()
	} else if value != nil {
		return errors.New("a time is not a number")
	}
	return nil
}

// A where builds a condition from the parts of a filter that are set.
type where struct {
	text string
	args []any
}

// and adds a comparison, such as "rule =", unless value is empty or the zero time.
func (w *where) and(comparison string, value any) {
	if t, isTime := value.(time.Time); value == "" || isTime && t.IsZero() {
		return
	}
	w.args = append(w.args, value)
	w.text += fmt.Sprintf(" AND %s $%d", comparison, len(w.args))
}

func (w *where) String() string { return " WHERE TRUE" + w.text }
