package cdp

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// A Conn is the pipe to one browser. It numbers every command itself, so that
// the agent's ids cannot collide with Statelock's. It is safe for concurrent use.
type Conn struct {
	// BodyLimit, if set before Run, says how much of a paused request's body is needed.
	BodyLimit func(method, url string) int
	// Go, which may be replaced before Run, starts the goroutine that tells of a failed write.
	Go func(func())

	pipe    io.ReadWriter
	writing sync.Mutex

	mu      sync.Mutex // guards the fields below
	lastID  int64
	pending map[int64]call
	closed  bool
}

type call struct {
	session string
	done    func(Message)
}

var (
	errClosed   = &Error{Code: CodeServer, Message: "the browser has closed"}
	errDetached = &Error{Code: CodeNoSession, Message: "Session with given id not found."}
)

// NewConn returns a connection that works once Run is called.
func NewConn(pipe io.ReadWriter) *Conn {
	return &Conn{Go: func(f func()) { go f() }, pipe: pipe, lastID: 1, pending: map[int64]call{}}
}

// Run reads messages until the pipe fails, then fails every waiting command.
// Events and answers are delivered in order on its goroutine, so their handlers
// may Send but must never wait for the browser.
func (c *Conn) Run(event func(Message)) error {
	defer func() {
		c.mu.Lock()
		c.closed = true
		c.mu.Unlock()
		c.fail(errClosed, func(call) bool { return true })
	}()
	reader := bufio.NewReaderSize(c.pipe, 64<<10)
	for {
		data, err := c.read(reader)
		if err != nil {
			return err
		}
		m, err := parse(data, true)
		if err != nil {
			return fmt.Errorf("the browser sent an unreadable message: %w", err)
		}
		if m.HasID {
			c.finish(m)
			continue
		}
		event(m)
		// Chromium never answers what was sent to a session that has gone.
		if m.Method == "Target.detachedFromTarget" {
			var gone struct {
				Session string `json:"sessionId"`
			}
			if Decode(m.Params, &gone) == nil {
				c.fail(errDetached, func(waiting call) bool { return waiting.session == gone.Session })
			}
		}
	}
}

func (c *Conn) finish(m Message) {
	c.mu.Lock()
	waiting, ok := c.pending[m.ID]
	delete(c.pending, m.ID)
	c.mu.Unlock()
	if ok {
		waiting.done(m)
	}
}

func (c *Conn) fail(cause *Error, affected func(call) bool) {
	var ids []int64
	c.mu.Lock()
	for id, waiting := range c.pending {
		if affected(waiting) {
			ids = append(ids, id)
		}
	}
	c.mu.Unlock()
	for _, id := range ids {
		c.finish(Message{ID: id, Error: cause})
	}
}

// Send writes a command. params is a jsontext.Value, which is sent as it is, or
// anything that Encode takes. done, unless nil, is called once with the answer,
// and never on the caller's goroutine.
func (c *Conn) Send(session, method string, params any, done func(Message)) {
	raw, isRaw := params.(jsontext.Value)
	if !isRaw && params != nil {
		raw = Encode(params)
	}
	c.mu.Lock()
	c.lastID++
	id, closed := c.lastID, c.closed
	if done != nil {
		c.pending[id] = call{session, done}
	}
	c.mu.Unlock()
	if !closed {
		data := append(Message{ID: id, HasID: true, Session: session, Method: method, Params: raw}.Bytes(), 0)
		c.writing.Lock()
		_, err := c.pipe.Write(data)
		c.writing.Unlock()
		closed = err != nil
	}
	if closed {
		c.Go(func() { c.finish(Message{ID: id, Error: errClosed}) })
	}
}

// Call sends a command and decodes its answer into result, unless that is nil.
func (c *Conn) Call(ctx context.Context, session, method string, params, result any) error {
	answer := make(chan Message, 1)
	c.Send(session, method, params, func(m Message) { answer <- m })
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case m := <-answer:
		if m.Error != nil {
			return m.Error
		}
		if result == nil {
			return nil
		}
		return Decode(m.Result, result)
	}
}
