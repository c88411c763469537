package session

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
	"golang.org/x/sync/semaphore"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/tasks"
)

const (
	// maxBacklog bounds the bytes of unanswered commands.
	maxBacklog = 256 << 20
	// commandCost is what a command counts for beyond its bytes.
	commandCost    = 16 << 10
	maxCloseReason = 123
	lastWrites     = 2 * time.Second
	// highWater is how much the agent may leave unread before its commands wait in the socket,
	// unless the limit on that is itself small.
	highWater = 8 << 20
)

var errTooLarge = errors.New("the message is too large")

// An agentConn is the WebSocket to the agent. Sending to it never waits.
type agentConn struct {
	// socket is nil while the session is kept alive without one.
	socket atomic.Pointer[websocket.Conn]
	intake *semaphore.Weighted
	// tasks outlast the session's other ones, since the socket is closed last.
	tasks                 *tasks.Group
	writes                *tasks.Queue
	unread                atomic.Int64
	stopped               atomic.Bool
	lost                  atomic.Bool
	maxMessage, maxUnread int
	// written is signalled when the agent has taken a message, and overrun when one had to be dropped.
	written, overrun chan struct{}
	// scrub, if set, takes secrets out of an answer to a method, or an event.
	scrub func(method string, m cdp.Message) cdp.Message

	mu         sync.Mutex // guards the fields below
	unanswered map[*command]bool
	lastAnswer time.Time
	// silent is set while answers and events are held back, since the session is ending.
	silent bool
	// withheld is set while a person has control.
	withheld *withheld
	// failure answers every command once it is set.
	failure *cdp.Error
}

func newAgentConn(socket *websocket.Conn, group *tasks.Group, settings *config.Settings) *agentConn {
	a := &agentConn{
		tasks: group, writes: group.NewQueue(),
		intake: semaphore.NewWeighted(maxBacklog), unanswered: map[*command]bool{},
		maxMessage: settings.MaxMessageBytes, maxUnread: settings.MaxUnreadBytes, written: make(chan struct{}, 1), overrun: make(chan struct{}, 1),
	}
	a.use(socket)
	return a
}

// use drops the last socket for another, or for nil. The last one's commands get no answer.
func (a *agentConn) use(socket *websocket.Conn) {
	if socket != nil {
		socket.SetReadLimit(-1) // read has the limit, and a better reason to close with.
	}
	a.mu.Lock()
	for c := range a.unanswered {
		a.intake.Release(c.cost)
	}
	clear(a.unanswered)
	if a.withheld != nil {
		a.withheld = new(withheld)
	}
	a.lastAnswer = time.Now()
	last := a.socket.Swap(socket)
	a.mu.Unlock()
	if last != nil {
		_ = last.CloseNow()
	}
}

// serve reads commands until the agent leaves, or sends one that is too large.
func (a *agentConn) serve(ctx context.Context, socket *websocket.Conn, dispatch func(*command)) error {
	for {
		data, err := a.read(ctx, socket)
		if err != nil {
			return err
		}
		m, err := cdp.Parse(data)
		c := &command{Message: m, cost: int64(len(data)) + commandCost}
		var invalid *cdp.Error
		switch {
		case errors.As(err, &invalid):
		case !m.HasID:
			invalid = &cdp.Error{Code: cdp.CodeInvalidRequest, Message: `Statelock: a command needs an integer "id"`}
		case m.Method == "":
			invalid = &cdp.Error{Code: cdp.CodeInvalidRequest, Message: `Statelock: a command needs a "method"`}
		}
		if invalid != nil {
			a.event(cdp.Message{ID: m.ID, HasID: m.HasID, Session: m.Session, Error: invalid})
		} else if a.intake.Acquire(ctx, c.cost) == nil && a.admit(c) {
			dispatch(c)
		}
	}
}

// read returns the agent's next message, once the agent has caught up with reading ours.
func (a *agentConn) read(ctx context.Context, socket *websocket.Conn) ([]byte, error) {
	for a.unread.Load() > int64(min(highWater, a.maxUnread/8)) && ctx.Err() == nil {
		select {
		case <-a.written:
		case <-ctx.Done():
		}
	}
	// The library drops the connection when a read's context ends, which would lose the close reason.
	_, message, err := socket.Reader(context.WithoutCancel(ctx))
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(message, int64(a.maxMessage)+1))
	if len(data) > a.maxMessage {
		return nil, errTooLarge
	}
	return data, err
}

func (a *agentConn) admit(c *command) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.unanswered[c] = true
	if a.failure != nil {
		a.finish(c, cdp.Message{Error: a.failure})
	}
	return !a.silent && !a.stopped.Load()
}

// stopReading has later commands ignored. The socket is still read, for the closing handshake.
func (a *agentConn) stopReading() { a.stopped.Store(true) }

// answer sends the result or the error in m, unless the command has had its answer.
func (a *agentConn) answer(c *command, m cdp.Message) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.silent && a.unanswered[c] {
		a.finish(c, m)
	}
}

func (a *agentConn) finish(c *command, m cdp.Message) {
	delete(a.unanswered, c)
	a.lastAnswer = time.Now()
	a.intake.Release(c.cost)
	if a.scrub != nil {
		m = a.scrub(c.Method, m)
	}
	a.write(cdp.Message{ID: c.ID, HasID: true, Session: c.Session, Result: m.Result, Error: m.Error})
}

func (a *agentConn) event(m cdp.Message) {
	if a.scrub != nil {
		m = a.scrub(m.Method, m)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	// Playwright waits for a page load that a click began until it hears of its end, even once the browser has gone.
	if !a.silent || m.Method == "Network.loadingFailed" {
		a.write(m)
	}
}

// silence holds back all that the browser says from now on.
func (a *agentConn) silence() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.silent = true
}

// failAll answers every waiting and later command with failure.
func (a *agentConn) failAll(failure *cdp.Error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.silent, a.failure, a.withheld = true, failure, nil
	for c := range a.unanswered {
		a.finish(c, cdp.Message{Error: failure})
	}
}

// write is called under mu.
func (a *agentConn) write(m cdp.Message) {
	if a.withheld != nil {
		if !a.withheld.keep(m, a.maxUnread) {
			signal(a.overrun)
		}
		return
	}
	socket := a.socket.Load()
	if socket == nil {
		return
	}
	data := m.Bytes()
	size := int64(len(data))
	if a.lost.Load() || a.unread.Add(size)-size > int64(a.maxUnread) {
		a.lost.Store(true) // The agent must get nothing from after the gap.
		signal(a.overrun)
		return
	}
	a.writes.Add(func() {
		// A failed write closes the socket, which serve then notices.
		_ = socket.Write(context.Background(), websocket.MessageText, data)
		a.unread.Add(-size)
		signal(a.written)
	})
}

func (a *agentConn) close(e ending) {
	defer a.tasks.Close()
	socket, written := a.socket.Load(), make(chan struct{})
	if socket == nil {
		return
	}
	a.writes.Add(func() { close(written) })
	select {
	case <-written:
		_ = socket.Close(e.code, closeReason(e.reason))
	case <-time.After(lastWrites):
		_ = socket.CloseNow()
	}
}

func closeReason(why string) string {
	return strings.ToValidUTF8(why[:min(len(why), maxCloseReason)], "")
}

// idleFor returns how long ago the agent's last command was answered.
func (a *agentConn) idleFor() time.Duration {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.unanswered) > 0 || a.socket.Load() == nil {
		return 0
	}
	return time.Since(a.lastAnswer)
}

// signal wakes whoever waits on a channel with room for one.
func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
