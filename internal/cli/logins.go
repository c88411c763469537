package cli

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/statelock/statelock/internal/server"
)

type savedSessionsCommand struct {
	Server  string `env:"STATELOCK_URL" placeholder:"URL" help:"The server's address."`
	AgentID string `placeholder:"ID" help:"The agent, for a server whose authentication is off."`

	List   listSavedCommand   `cmd:"" help:"Print the names of the agent's saved sessions."`
	Delete deleteSavedCommand `cmd:"" help:"Delete one of the agent's saved sessions."`
}

func (savedSessionsCommand) Help() string {
	return `The agent's key comes from STATELOCK_API_KEY.

Examples:

	statelock saved-sessions list
	statelock saved-sessions delete bank-login`
}

func (c *savedSessionsCommand) call(method, path string, answer any) error {
	if c.AgentID != "" {
		path += "?agent_id=" + url.QueryEscape(c.AgentID)
	}
	return callAsAgent(c.Server, method, "/saved-sessions"+path, nil, answer)
}

type listSavedCommand struct{}

func (listSavedCommand) Run(parent *savedSessionsCommand) error {
	var saved server.SavedSessions
	if err := parent.call(http.MethodGet, "", &saved); err != nil {
		return err
	} else if len(saved.Names) == 0 {
		say("%s has no saved sessions", saved.AgentID)
		return nil
	}
	_, err := fmt.Println(strings.Join(saved.Names, "\n"))
	return err
}

type deleteSavedCommand struct {
	Name string `arg:"" help:"The saved session's name."`
}

func (c deleteSavedCommand) Run(parent *savedSessionsCommand) error {
	var done server.Deletion
	// Unescaped, the names . and .. would be taken for folders.
	if err := parent.call(http.MethodDelete, "/"+strings.ReplaceAll(url.PathEscape(c.Name), ".", "%2E"), &done); err != nil {
		return err
	} else if !done.Deleted {
		return fmt.Errorf("%s has no saved session named %s", done.AgentID, c.Name)
	}
	say("deleted %s", c.Name)
	return nil
}
