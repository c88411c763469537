package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/server"
)

type sessionURLCommand struct {
	Server       string  `env:"STATELOCK_URL" placeholder:"URL" help:"The server's address."`
	AgentID      string  `placeholder:"ID" help:"The agent, for a dispatcher of several or a server whose authentication is off."`
	TTL          *int    `name:"ttl" placeholder:"SECONDS" help:"How long the URL stays usable. By default the server decides."`
	WS           bool    `name:"ws" help:"Print the WebSocket form, which Puppeteer needs."`
	SavedSession *string `placeholder:"NAME" help:"Start from this saved session."`
	Save         bool    `help:"Update the saved session after a clean end."`
	Task         *string `placeholder:"JSON" help:"The session's task, or @FILE that holds it. It needs a dispatcher's key."`
}

func (sessionURLCommand) Help() string {
	return `The agent's or the dispatcher's key comes from STATELOCK_API_KEY. Only the URL goes to standard output.

Example:

	export STATELOCK_URL=http://localhost:8010 STATELOCK_API_KEY=slk_...
	statelock session-url --ttl 60
	statelock session-url --task '{"invoice": "1042", "amount": 160.00}'`
}

func (c sessionURLCommand) Run() error {
	request := server.SessionRequest{AgentID: c.AgentID, SavedSessionName: c.SavedSession, SaveSession: c.Save}
	if c.TTL != nil {
		request.TTLSeconds = json.Number(strconv.Itoa(*c.TTL))
	}
	if c.Task != nil {
		task, err := readTask(*c.Task)
		if err != nil {
			return fmt.Errorf("--task: %w", err)
		}
		request.Task = json.RawMessage(task.JSON())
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

func readTask(given string) (task *policy.Task, err error) {
	data := []byte(given)
	if name, inFile := strings.CutPrefix(given, "@"); inFile {
		if data, err = os.ReadFile(name); err == nil {
			data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
		}
	}
	if err == nil {
		task, err = policy.ParseTask(data)
	}
	if err == nil && task == nil {
		err = errors.New(`it is empty; give a JSON object, such as {"invoice": "1042"}`)
	}
	return task, err
}
