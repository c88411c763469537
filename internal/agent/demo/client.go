package demo

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/coder/websocket"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const violationMarker = "STATELOCK_POLICY_VIOLATION "

// A violation is Statelock's answer to a command that it blocked.
type violation struct {
	Rule   string `json:"rule"`
	Reason string `json:"reason"`
}

func (v *violation) Error() string { return v.Rule + ": " + v.Reason }

// A client sends CDP commands one at a time. It shares no code with the
// server, so the demo shows what any agent would get.
type client struct {
	conn    *websocket.Conn
	lastID  int
	session string
	// loaded holds the loader ids of the documents that have finished loading.
	loaded map[string]bool
}

type message struct {
	ID     int            `json:"id"`
	Method string         `json:"method"`
	Params jsontext.Value `json:"params"`
	Result jsontext.Value `json:"result"`
	Error  *struct {
		Message string `json:"message"`
	} `json:"error"`
}

func dial(ctx context.Context, wsURL string) (*client, error) {
	conn, _, err := websocket.Dial(ctx, wsURL, nil)
	if err != nil {
		// A url.Error would show the session's token.
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err
		}
		return nil, fmt.Errorf("cannot open the session: %w", err)
	}
	conn.SetReadLimit(16 << 20)
	return &client{conn: conn, loaded: map[string]bool{}}, nil
}

func (c *client) close() { _ = c.conn.Close(websocket.StatusNormalClosure, "") }

// call sends a command and decodes its answer into result, unless that is nil.
func (c *client) call(ctx context.Context, method string, params object, result any) error {
	c.lastID++
	command := object{"id": c.lastID, "method": method, "params": params}
	if c.session != "" {
		command["sessionId"] = c.session
	}
	data, err := json.Marshal(command)
	if err != nil {
		return err
	}
	if err := c.conn.Write(ctx, websocket.MessageText, data); err != nil {
		return fmt.Errorf("%s: %w", method, err)
	}
	var m message
	for m.ID != c.lastID {
		if m, err = c.read(ctx); err != nil {
			return fmt.Errorf("%s: %w", method, err)
		}
	}
	if m.Error != nil {
		v := new(violation)
		if details, ok := strings.CutPrefix(m.Error.Message, violationMarker); ok && json.Unmarshal([]byte(details), v) == nil {
			return v
		}
		return fmt.Errorf("%s: %s", method, m.Error.Message)
	}
	if result == nil {
		return nil
	}
	return json.Unmarshal(m.Result, result)
}

// awaitLoad returns once a navigation's document has loaded.
func (c *client) awaitLoad(ctx context.Context, loaderID string) error {
	for !c.loaded[loaderID] {
		if _, err := c.read(ctx); err != nil {
			return fmt.Errorf("waiting for the page to load: %w", err)
		}
	}
	return nil
}

// read returns the next message. It notes page loads, as one may finish before
// the answer to Page.navigate comes.
func (c *client) read(ctx context.Context) (m message, err error) {
	_, data, err := c.conn.Read(ctx)
	if closed, ok := errors.AsType[websocket.CloseError](err); ok {
		return m, fmt.Errorf("the session ended with code %d: %s", closed.Code, closed.Reason)
	} else if err != nil {
		return m, err
	}
	if err := json.Unmarshal(data, &m); err != nil || m.Method != "Page.lifecycleEvent" {
		return m, err
	}
	var event struct {
		Name     string `json:"name"`
		LoaderID string `json:"loaderId"`
	}
	err = json.Unmarshal(m.Params, &event)
	if event.Name == "load" {
		c.loaded[event.LoaderID] = true
	}
	return m, err
}
