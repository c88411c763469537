// Package player plays Chrome Recorder steps as an ordinary CDP client, so that a
// governed session treats them as it would an agent's. Begin with Connect.
package player

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v7"
	"github.com/coder/websocket"

	"github.com/statelock/statelock/internal/browser/cdp"
)

// A Player drives one session. One goroutine may use it.
type Player struct {
	socket *websocket.Conn
	conn   *cdp.Conn
	// main is the first tab, and sessions holds the CDP session of each tab in use.
	main     string
	sessions map[string]string

	mu sync.Mutex // guards the fields below
	// pending holds the requests and page loads under way, and changed is when that last changed.
	pending map[string]bool
	changed time.Time
	seen    Seen
	// bodyBytes adds up those of the writes that were seen.
	bodyBytes int
}

// Seen is what a replay knows of its run, and the evidence does not keep.
type Seen struct {
	Writes []Write
	// Typed holds what was entered in fields, and Picked what was chosen from menus.
	Typed, Picked []string
}

// A Write is a request that had a body.
type Write struct {
	Method  string            `json:"method"`
	URL     string            `json:"url"`
	Headers map[string]string `json:"headers"`
	Body    string            `json:"postData"`
}

const maxBodyBytes = 32 << 20

// Seen returns what has been so far.
func (p *Player) Seen() Seen {
	p.mu.Lock()
	defer p.mu.Unlock()
	return Seen{slices.Clone(p.seen.Writes), p.seen.Typed, p.seen.Picked}
}

// Connect opens a session at a WebSocket address.
func Connect(ctx context.Context, address string, opts *websocket.DialOptions) (*Player, error) {
	socket, _, err := websocket.Dial(ctx, address, opts)
	if err != nil {
		return nil, err
	}
	socket.SetReadLimit(64 << 20)
	p := &Player{socket: socket, conn: cdp.NewConn(&pipe{ctx: ctx, socket: socket}), sessions: map[string]string{}, pending: map[string]bool{}}
	go func() { _ = p.conn.Run(p.event) }() // Its end fails every call.
	var tab struct {
		ID string `json:"targetId"`
	}
	if err := p.conn.Call(ctx, "", "Target.createTarget", cdp.Object{"url": "about:blank"}, &tab); err != nil {
		p.Close()
		return nil, fmt.Errorf("the browser did not start: %w", err)
	}
	p.main = tab.ID
	return p, nil
}

// Close ends the session.
func (p *Player) Close() { _ = p.socket.Close(websocket.StatusNormalClosure, "") }

// A pipe gives a WebSocket the framing of Chromium's pipe.
type pipe struct {
	ctx    context.Context
	socket *websocket.Conn
	unread bytes.Buffer
}

func (p *pipe) Read(into []byte) (int, error) {
	if p.unread.Len() == 0 {
		_, message, err := p.socket.Read(p.ctx)
		if err != nil {
			return 0, err
		}
		p.unread.Write(append(message, 0))
	}
	return p.unread.Read(into)
}

func (p *pipe) Write(message []byte) (int, error) {
	return len(message), p.socket.Write(p.ctx, websocket.MessageText, message[:len(message)-1])
}

func (p *Player) event(m cdp.Message) {
	var e struct {
		ID      string `json:"requestId"`
		Frame   string `json:"frameId"`
		Request Write  `json:"request"`
	}
	if cdp.Decode(m.Params, &e) != nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch m.Method {
	case "Page.javascriptDialogOpening":
		// The Recorder keeps no dialogs, and a run that went on had accepted them.
		go p.conn.Send(m.Session, "Page.handleJavaScriptDialog", cdp.Object{"accept": true}, nil)
	case "Network.requestWillBeSent":
		p.pending[e.ID] = true
		if p.bodyBytes += len(e.Request.Body); e.Request.Method != "GET" && p.bodyBytes <= maxBodyBytes {
			p.seen.Writes = append(p.seen.Writes, e.Request)
		}
	case "Network.responseReceived", "Network.loadingFinished", "Network.loadingFailed":
		delete(p.pending, e.ID)
	case "Page.frameStartedLoading":
		p.pending[e.Frame] = true
	case "Page.frameStoppedLoading", "Page.frameDetached":
		delete(p.pending, e.Frame)
	default:
		return
	}
	p.changed = time.Now()
}

const (
	// patience is how long an element, a tab or a quiet page is waited for.
	patience = 10 * time.Second
	// quiet is how long nothing must load before a step counts as over.
	quiet = 150 * time.Millisecond
)

var errNotYet = errors.New("not yet")

// until tries something until it works or patience ends. It gives up at once when the session has ended.
func until(ctx context.Context, try func() error) error {
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := try()
		if ended(err) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(40*time.Millisecond)), backoff.WithMaxElapsedTime(patience))
	if err != nil {
		return backoff.AsRetryError(err).LastErr
	}
	return nil
}

func ended(err error) bool {
	refusal, ok := errors.AsType[*cdp.Error](err)
	return ok && (strings.HasPrefix(refusal.Message, "STATELOCK_") || strings.Contains(refusal.Message, "browser has closed"))
}

// settle waits for what a step started, so that a request which is blocked is laid to that step.
func (p *Player) settle(ctx context.Context) error {
	since := time.Now()
	err := until(ctx, func() error {
		p.mu.Lock()
		idle := len(p.pending) == 0 && time.Since(p.changed) > quiet && time.Since(since) > quiet
		p.mu.Unlock()
		if err := p.conn.Call(ctx, "", "Browser.getVersion", nil, nil); err != nil || idle {
			return err
		}
		return errNotYet
	})
	if !errors.Is(err, errNotYet) {
		return err
	}
	// Some requests never end.
	p.mu.Lock()
	defer p.mu.Unlock()
	clear(p.pending)
	return nil
}

// tab returns the id and CDP session of what a step names: "main", or the URL of another tab or of another site's iframe.
func (p *Player) tab(ctx context.Context, name string) (id, session string, err error) {
	id = p.main
	if name != "" && name != "main" {
		err := until(ctx, func() (err error) {
			id, err = p.otherTab(ctx, name)
			return err
		})
		if err != nil {
			return "", "", err
		}
	}
	if session = p.sessions[id]; session != "" {
		return id, session, nil
	}
	var attached struct {
		Session string `json:"sessionId"`
	}
	if err := p.conn.Call(ctx, "", "Target.attachToTarget", cdp.Object{"targetId": id, "flatten": true}, &attached); err != nil {
		return "", "", err
	}
	session, p.sessions[id] = attached.Session, attached.Session
	return id, session, errors.Join(p.conn.Call(ctx, session, "Page.enable", nil, nil), p.conn.Call(ctx, session, "Network.enable", nil, nil))
}

func (p *Player) otherTab(ctx context.Context, url string) (string, error) {
	type target struct {
		ID   string `json:"targetId"`
		Type string `json:"type"`
		URL  string `json:"url"`
	}
	var all struct {
		Targets []target `json:"targetInfos"`
	}
	if err := p.conn.Call(ctx, "", "Target.getTargets", nil, &all); err != nil {
		return "", err
	}
	if i := slices.IndexFunc(all.Targets, func(t target) bool { return (t.Type == "page" || t.Type == "iframe") && t.URL == url }); i >= 0 {
		return all.Targets[i].ID, nil
	}
	return "", errors.New("its tab or frame did not open")
}
