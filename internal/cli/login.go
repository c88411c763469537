package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/statelock/statelock/internal/agent/agentapi"
	"github.com/statelock/statelock/internal/server"
)

type loginCommand struct {
	Server       string `env:"STATELOCK_URL" placeholder:"URL" help:"The server's address."`
	AgentID      string `required:"" placeholder:"ID" help:"The agent that is to start signed in."`
	SavedSession string `required:"" placeholder:"NAME" help:"The saved session to make or replace."`
	URL          string `arg:"" help:"The site's sign-in page."`
}

func (loginCommand) Help() string {
	return `A reviewer's key comes from STATELOCK_API_KEY. The command prints the address of a live view of a
fresh browser on the server, and waits until you have signed in there and saved.

Example:

	statelock login --agent-id ap_agent --saved-session bank https://bank.example/login`
}

func (c loginCommand) Run() error {
	// A person takes longer than the usual client waits.
	caller := agentapi.Caller{URL: c.Server, HTTP: new(http.Client)}
	response, err := caller.Open(context.Background(), http.MethodPost, "/logins", server.LoginRequest{AgentID: c.AgentID, SavedSession: c.SavedSession, URL: c.URL})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusUnauthorized {
		return errors.New("set STATELOCK_API_KEY to a reviewer's valid key")
	}
	for lines := json.NewDecoder(response.Body); ; {
		var line struct {
			server.LoginProgress
			Detail string `json:"detail"`
		}
		switch err := lines.Decode(&line); {
		case err != nil:
			return fmt.Errorf("the server's answer broke off (%s), so the login may not be saved: %w", response.Status, err)
		case line.Detail != "":
			return &agentapi.Refusal{Status: response.StatusCode, Detail: line.Detail}
		case line.View != "":
			say("open this address, sign in, and press Save. Whoever has it can use that browser")
			fmt.Println(strings.TrimRight(strings.TrimSpace(c.Server), "/") + line.View)
		case line.Saved:
			say("saved %s for %s; the evidence is session %s", c.SavedSession, c.AgentID, line.SessionID)
			return nil
		case line.Ended:
			return fmt.Errorf("nothing was saved: %s", strings.TrimPrefix(line.Reason, "Statelock: "))
		}
	}
}
