package cli

import (
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/statelock/statelock/client"
	"github.com/statelock/statelock/internal/agent/connect"
	"github.com/statelock/statelock/internal/server"
	"github.com/statelock/statelock/internal/server/auth"
)

type connectCommand struct {
	Server       string   `env:"STATELOCK_URL" placeholder:"URL" help:"The server's address."`
	AgentID      string   `placeholder:"ID" help:"The agent, for a server whose authentication is off."`
	Port         uint16   `default:"8011" help:"The loopback port to listen on; 0 takes a free one."`
	UploadDir    []string `sep:"none" placeholder:"DIR" help:"A folder whose files clients may upload by path. Repeat for more."`
	DownloadDir  []string `sep:"none" placeholder:"DIR" help:"A folder in which clients may have downloads saved. Repeat for more."`
	AnyUser      bool     `help:"Let other users of this machine connect, and so act as the agent."`
	SavedSession string   `placeholder:"NAME" help:"Start each session from this saved session."`
	Save         bool     `help:"Update the saved session after each clean end."`
	KeepAlive    uint32   `placeholder:"SECONDS" help:"After a connection drops, keep its session this long for the next one."`
}

func (connectCommand) Help() string {
	return `Run it beside the agent, with the agent's key in STATELOCK_API_KEY. Each connection to the address opens a new governed session. On Linux only this user's programs can connect; elsewhere, any on this machine.

Example:

	export STATELOCK_URL=http://localhost:8010 STATELOCK_API_KEY=slk_...
	statelock connect --upload-dir outbox --download-dir inbox &
	npx @playwright/mcp --cdp-endpoint http://127.0.0.1:8011`
}

func (c connectCommand) Run() error {
	ctx, stop := interruptible()
	defer stop()
	bridge, err := connect.New(ctx, connect.Options{
		Client:       client.Client{URL: c.Server, AgentID: c.AgentID},
		Session:      client.SessionOptions{SavedSession: c.SavedSession, SaveSession: c.Save, KeepAlive: time.Duration(c.KeepAlive) * time.Second},
		UploadDirs:   c.UploadDir,
		DownloadDirs: c.DownloadDir,
		AnyUser:      c.AnyUser,
		Logger:       slog.New(slog.NewTextHandler(auth.Redact(os.Stderr), nil)),
	})
	if err != nil {
		return err
	}
	listeners, err := server.Listen("localhost", int(c.Port))
	if err != nil {
		return fmt.Errorf("%w; choose another port with --port", err)
	}
	say("listening on http://%s", listeners[0].Addr())
	return bridge.Serve(ctx, listeners...)
}
