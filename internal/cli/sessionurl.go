package cli

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"

	"github.com/statelock/statelock/internal/server"
)

type sessionURLCommand struct {
	Server       string  `env:"STATELOCK_URL" placeholder:"URL" help:"The server's address."`
	AgentID      string  `placeholder:"ID" help:"The agent, for a server whose authentication is off."`
	TTL          *int    `name:"ttl" placeholder:"SECONDS" help:"How long the URL stays usable. By default the server decides."`
	WS           bool    `name:"ws" help:"Print the WebSocket form, which Puppeteer needs."`
	SavedSession *string `placeholder:"NAME" help:"Start from this saved session."`
	Save         bool    `help:"Update the saved session after a clean end."`
}

func (sessionURLCommand) Help() string {
	return `The agent's key comes from STATELOCK_API_KEY. Only the URL goes to standard output.

Example:

	export STATELOCK_URL=http://localhost:8010 STATELOCK_API_KEY=slk_...
	statelock session-url --ttl 60`
}

func (c sessionURLCommand) Run() error {
	request := server.SessionRequest{AgentID: c.AgentID, SavedSessionName: c.SavedSession, SaveSession: c.Save}
	if c.TTL != nil {
		request.TTLSeconds = json.Number(strconv.Itoa(*c.TTL))
	}
	var session server.SessionURL
	if err := callAsAgent(c.Server, http.MethodPost, "/sessions", request, &session); err != nil {
		return err
	}
	address := session.CDPURL
	if c.WS {
		address = session.WSURL
	}
	if _, err := fmt.Println(address); err != nil {
		return err
	}
	say("session %s of %s; the URL works once, until %s", session.SessionID, session.AgentID, session.ExpiresAt)
	return nil
}
