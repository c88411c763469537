package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/statelock/statelock/internal/evidence/signed"
	"github.com/statelock/statelock/internal/evidence/witness"
	"github.com/statelock/statelock/internal/server"
)

type witnessCommand struct {
	Dir    string   `required:"" placeholder:"DIR" help:"The folder for the witness's key and for what it has signed. It is made if need be."`
	LogKey []string `required:"" placeholder:"KEY" help:"The public key of a Statelock to witness, or a file of such keys. May be repeated."`
	Name   string   `placeholder:"NAME" help:"The witness's name, such as witness.example.com. It counts only at the first start."`
	Host   string   `default:"localhost" help:"The address to listen on."`
	Port   uint16   `default:"8020" help:"The port to listen on, or 0 for any free one."`
}

func (witnessCommand) Help() string {
	return `It prints its public key. The operator sets STATELOCK_WITNESSES=KEY@URL, and an auditor passes the same to verify.

Example:

	statelock witness --dir /var/lib/witness --name witness.example.com --log-key acme.pub`
}

func (c witnessCommand) Validate() error { return serveCommand{Host: c.Host}.Validate() }

func (c witnessCommand) Run() error {
	ctx, stop := interruptible()
	defer stop()
	public, err := keysOrFiles(c.LogKey)
	if err != nil {
		return err
	}
	logs, err := signed.NewTrust(public...)
	if err != nil {
		return fmt.Errorf("--log-key: %w", err)
	}
	key, _, err := signed.EnsureKey(filepath.Join(c.Dir, "witness.key"), c.Name)
	if err != nil {
		return err
	} else if c.Name != "" && c.Name != key.Name() {
		return fmt.Errorf("the witness in %s is named %s; leave out --name, or use a new folder", c.Dir, key.Name())
	}
	handler, err := witness.NewServer(c.Dir, key, logs, slog.New(slog.NewTextHandler(os.Stderr, nil)))
	if err != nil {
		return err
	}
	defer handler.Close()
	listeners, err := server.Listen(c.Host, int(c.Port))
	if err != nil {
		return err
	}
	web := &http.Server{Handler: handler, ReadTimeout: 10 * time.Second, WriteTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 16 << 10}
	failed := make(chan error, len(listeners))
	for _, l := range listeners {
		go func() { failed <- web.Serve(l) }()
	}
	fmt.Println(key.Witness())
	say("listening on http://%s", listeners[0].Addr())
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	return errors.Join(err, web.Shutdown(context.Background()))
}
