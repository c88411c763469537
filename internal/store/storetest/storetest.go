// Package storetest runs a test on SQLite and on a real Postgres server.
package storetest

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/statelock/statelock/internal/store"
)

// socket is the folder of the server's socket.
var socket string

// Main is a TestMain that has Postgres running for the tests.
func Main(m *testing.M) {
	stop, err := startPostgres()
	if err != nil {
		fmt.Fprintln(os.Stderr, "cannot start Postgres, which scripts/test installs:", err)
		os.Exit(1)
	}
	defer stop()
	m.Run()
}

func startPostgres() (stop func(), err error) {
	initdb, err := exec.LookPath("initdb")
	if debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(debian) > 0 {
		initdb, err = debian[0], nil
	}
	if err == nil {
		// A socket needs a short path.
		socket, err = os.MkdirTemp("/tmp", "sl-pg-")
	}
	if err != nil {
		return nil, err
	}
	var as syscall.SysProcAttr
	if os.Getuid() == 0 {
		const nobody = 65534 // Postgres refuses to run as root.
		as.Credential, err = &syscall.Credential{Uid: nobody, Gid: nobody}, os.Chown(socket, nobody, nobody)
	}
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(filepath.Dir(initdb), name), append(args, "-D", filepath.Join(socket, "data"))...)
		cmd.Dir, cmd.SysProcAttr = socket, &as
		return cmd
	}
	server := command("postgres", "-F", "-h", "", "-k", socket)
	if output, failure := command("initdb", "--no-sync", "--auth=trust", "--username=test", "--encoding=UTF8", "--no-locale").CombinedOutput(); failure != nil {
		err = fmt.Errorf("%w: %s", failure, output)
	} else if err == nil {
		err = server.Start()
	}
	if err != nil {
		_ = os.RemoveAll(socket)
		return nil, err
	}
	stop = func() {
		_ = server.Process.Signal(syscall.SIGQUIT)
		_ = server.Wait()
		_ = os.RemoveAll(socket)
	}
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if err = run("SELECT 1"); err == nil {
			return stop, nil
		}
	}
	stop()
	return nil, err
}

func address() string { return "postgres://test@/postgres?host=" + socket }

func run(statement string) error {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, address())
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, statement)
	return err
}

// Addresses returns that of an empty database of each kind, sqlite and postgres.
func Addresses(t testing.TB) map[string]string {
	schema := "test_" + strings.ToLower(rand.Text())
	if err := run("CREATE SCHEMA " + schema); err != nil {
		t.Fatal(err)
	}
	return map[string]string{"sqlite": "sqlite:" + filepath.Join(t.TempDir(), "a ?#% b", "state.db"), "postgres": address() + "&search_path=" + schema}
}

// Each runs test on an empty database of each kind. Every call of open is one more replica.
func Each(t *testing.T, test func(t *testing.T, open func() *store.Store)) {
	for kind, address := range Addresses(t) {
		t.Run(kind, func(t *testing.T) {
			test(t, func() *store.Store {
				s, err := store.Open(t.Context(), address)
				if err != nil {
					panic(err) // It may be called from any goroutine.
				}
				t.Cleanup(func() { _ = s.Close() })
				return s
			})
		})
	}
}
