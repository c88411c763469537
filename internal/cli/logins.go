package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/statelock/statelock/internal/browser/logins"
	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/server"
	"github.com/statelock/statelock/internal/store"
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

// openLogins returns nil when saved sessions are off.
func openLogins(settings *config.Settings, state *store.Store) (*logins.Vault, error) {
	if settings.SavedSessionsKeyFile == "" {
		return nil, nil
	}
	if err := checkLoginPlaces(settings); err != nil {
		return nil, err
	}
	storage, err := loginStorage(settings, state)
	if err != nil {
		return nil, err
	}
	key, err := logins.ReadKey(settings.SavedSessionsKeyFile)
	if err != nil {
		return nil, fmt.Errorf("STATELOCK_SAVED_SESSIONS_KEY_FILE: %w", err)
	}
	return logins.NewVault(storage, key), nil
}

func checkLoginPlaces(settings *config.Settings) error {
	for _, dir := range []string{settings.ArtifactDir, settings.SavedSessionsDir} {
		if dir != "" && isWithin(dir, settings.SavedSessionsKeyFile) {
			return fmt.Errorf("STATELOCK_SAVED_SESSIONS_KEY_FILE must be outside %s, or whoever gets a copy of that folder gets the key", dir)
		}
	}
	if settings.DatabaseURL != "" && settings.SavedSessionsDir != "" {
		return errors.New("with STATELOCK_DATABASE_URL, saved sessions are kept in the database; unset STATELOCK_SAVED_SESSIONS_DIR")
	}
	return nil
}

func loginStorage(settings *config.Settings, state *store.Store) (logins.Storage, error) {
	if settings.DatabaseURL != "" {
		return logins.Database{Store: state}, nil
	}
	folder, err := filepath.Abs(cmp.Or(settings.SavedSessionsDir, filepath.Join(settings.ArtifactDir, "saved-sessions")))
	if err == nil {
		err = os.MkdirAll(folder, 0o700)
	}
	if err != nil {
		return nil, fmt.Errorf("STATELOCK_SAVED_SESSIONS_DIR: %w", err)
	}
	return logins.Folder(folder), nil
}
