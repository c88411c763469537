package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/statelock/statelock/internal/server"
)

type sessionURLCommand struct {
	Server       string  `env:"STATELOCK_URL" placeholder:"URL" help:"The server's address."`
	AgentID      string  `placeholder:"ID" help:"The agent, for a server whose authentication is off."`
	TTL          *int    `name:"ttl" placeholder:"SECONDS" help:"How long the URL stays usable. By default the server decides."`
	WS           bool    `name:"ws" help:"Print the WebSocket form, which Puppeteer needs."`
	SavedSession *string `placeholder:"NAME" hidden:"" help:"Start from this saved session."`
	Save         bool    `hidden:"" help:"Update the saved session after a clean end."`
}

func (sessionURLCommand) Help() string {
	return `The agent's key comes from STATELOCK_API_KEY. Only the URL goes to standard output.

Example:

	export STATELOCK_URL=http://localhost:8010 STATELOCK_API_KEY=slk_...
	statelock session-url --ttl 60`
}

func (c sessionURLCommand) Run() error {
	if c.Server == "" {
		return errors.New("name the server in STATELOCK_URL or --server, such as http://localhost:8010")
	}
	request := server.SessionRequest{AgentID: c.AgentID, SavedSessionName: c.SavedSession, SaveSession: c.Save}
	if c.TTL != nil {
		request.TTLSeconds = json.Number(strconv.Itoa(*c.TTL))
	}
	session, err := askForSession(c.Server, strings.TrimSpace(os.Getenv("STATELOCK_API_KEY")), request)
	if err != nil {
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

func askForSession(address, key string, request server.SessionRequest) (*server.SessionURL, error) {
	base, err := url.Parse(strings.TrimSpace(address))
	if err != nil || (base.Scheme != "http" && base.Scheme != "https") {
		return nil, fmt.Errorf("the server's address %q must start with http:// or https://", address)
	}
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	post, err := http.NewRequest(http.MethodPost, base.JoinPath("sessions").String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	post.Header.Set("Content-Type", "application/json")
	if key != "" {
		post.Header.Set("Authorization", "Bearer "+key)
	}
	response, err := (&http.Client{Timeout: 30 * time.Second}).Do(post)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the server: %w", err)
	}
	defer response.Body.Close()

	var answer struct {
		server.SessionURL
		Detail string `json:"detail"`
	}
	err = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&answer)
	switch status := response.StatusCode; {
	case status == http.StatusUnauthorized:
		return nil, errors.New("the server refused (401): set STATELOCK_API_KEY to an agent's valid key")
	case status != http.StatusOK:
		return nil, fmt.Errorf("the server refused (%d): %s", status, cmp.Or(answer.Detail, http.StatusText(status)))
	case err != nil || answer.CDPURL == "":
		return nil, fmt.Errorf("%s did not answer as a Statelock server does", base.Redacted())
	}
	return &answer.SessionURL, nil
}
