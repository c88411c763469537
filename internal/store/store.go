// Package store keeps the state that outlives a connection: session URLs, each session's
// summary, the replicas and their logs, violations, reviews, saved logins, and what limit and unique rules have let through.
//
// One set of SQL statements, but for the search, serves an embedded SQLite file and Postgres. A
// method that returns nil has committed, durably. Any number of processes may share a database.
package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/google/uuid"
	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // The driver.
)

//go:embed migrations/*.sql
var migrations embed.FS

// ErrNotFound reports that there is no such row, or that it is another tenant's.
var ErrNotFound = errors.New("not found")

// A Store is an open database. It is safe for concurrent use.
type Store struct {
	// Limits is set before the store is used.
	Limits Limits
	// Counted, if set by then, is given the receipt of each reservation. If it fails, so does the reservation, which stays made.
	Counted func(context.Context, Receipt) error

	db       *sql.DB
	postgres bool
	localIP  atomic.Pointer[net.IP]
	// place is the address in full, without credentials.
	place string
	// replica marks the sessions and reviews that this process is running.
	replica string
}

// Open opens the database at address, postgres://... or sqlite:PATH, and brings its
// tables up to date. It creates a SQLite file that does not exist.
func Open(ctx context.Context, address string) (*Store, error) {
	s := &Store{replica: uuid.NewString()}
	var err error
	switch scheme, path, _ := strings.Cut(address, ":"); {
	case scheme == "sqlite" && path != "":
		if err = s.openSQLite(ctx, path); err != nil {
			err = fmt.Errorf("%s: %w", path, err)
		}
	case scheme == "postgres" || scheme == "postgresql":
		err = s.openPostgres(ctx, address)
	default:
		// The address may hold a password.
		err = errors.New("write postgres://USER:PASSWORD@HOST/DATABASE or sqlite:PATH")
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

// String says where the database is, and holds no credential.
func (s *Store) String() string { return s.place }

func (s *Store) openSQLite(ctx context.Context, path string) error {
	path, err := filepath.Abs(path)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o700)
	}
	if err != nil {
		return err
	}
	// Servers that start together take turns: SQLite does not wait to turn its log on, and goose does not lock it.
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer folder.Close()
	if err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX); err != nil {
		return fmt.Errorf("locking %s: %w", folder.Name(), err)
	}
	// SQLite would make the file readable by all, and gives its log the file's mode.
	// A file that exists is left alone: closing it would drop this process's locks on it.
	if file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		file.Close()
	}
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path}).String()+
		"?_txlock=immediate&_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=foreign_keys(ON)")
	if err != nil {
		return err
	}
	// Writers wait in Go's queue, since SQLite's own waiting is by sleeps.
	db.SetMaxOpenConns(1)
	s.db, s.place = db, "sqlite:"+path
	return migrate(ctx, db, goose.DialectSQLite3, "*.postgres.sql")
}

// migrate leaves out the files that are for the other database. It closes db if it fails.
func migrate(ctx context.Context, db *sql.DB, dialect goose.Dialect, others string) (err error) {
	defer func() {
		if err != nil {
			db.Close()
		}
	}()
	files, _ := fs.Sub(migrations, "migrations") // It fails only for a malformed name.
	excluded, _ := fs.Glob(files, others)
	provider, err := goose.NewProvider(dialect, db, files, goose.WithTableName("statelock_migrations"), goose.WithExcludeNames(excluded),
		goose.WithGoMigrations(goose.NewGoMigration(5, &goose.GoFunc{RunTx: hashForms}, nil)))
	if err != nil {
		return err
	}
	if _, err := provider.Up(ctx); err != nil {
		return err
	}
	found, known, err := provider.GetVersions(ctx)
	if err == nil && found > known {
		err = fmt.Errorf("a later Statelock has changed its tables to version %d, and this one knows %d; upgrade Statelock", found, known)
	}
	return err
}

// Ping reports whether the database answers.
func (s *Store) Ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, isProbe{}, true), patience)
	defer cancel()
	return s.db.PingContext(ctx)
}

// Close closes the database.
func (s *Store) Close() error { return s.db.Close() }
