package connect

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/statelock/statelock/client"
)

// dropped holds the sessions that are kept alive for the next connection, the latest last.
type dropped struct {
	mu       sync.Mutex // guards sessions
	sessions []droppedSession
}

type droppedSession struct {
	*client.Session
	// until is when the server gives it up.
	until time.Time
}

func (d *dropped) add(session droppedSession) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.sessions = append(d.sessions, session)
}

func (d *dropped) take() (session droppedSession, found bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.sessions = slices.DeleteFunc(d.sessions, func(s droppedSession) bool { return time.Now().After(s.until) })
	if last := len(d.sessions) - 1; last >= 0 {
		session, d.sessions, found = d.sessions[last], d.sessions[:last], true
	}
	return session, found
}

// openSession resumes the session that was last dropped, or else opens a new one.
func (b *Bridge) openSession(ctx context.Context) (*client.Session, *websocket.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	for old, found := b.dropped.take(); found; old, found = b.dropped.take() {
		session, server, err := dial(ctx, old.Reconnect)
		if refusal, ok := errors.AsType[*client.Error](err); ok && refusal.Status == http.StatusNotFound {
			b.Logger.Info("a dropped session has ended", "session", old.ID)
			continue
		} else if err != nil {
			// A blank page in its place would lose the work, so the client is to try again.
			b.dropped.add(old)
		}
		return session, server, err
	}
	return dial(ctx, func(ctx context.Context) (*client.Session, error) { return b.Client.CreateSession(ctx, b.Session) })
}

func dial(ctx context.Context, ask func(context.Context) (*client.Session, error)) (*client.Session, *websocket.Conn, error) {
	session, err := ask(ctx)
	if err != nil {
		return nil, nil, err
	}
	server, _, err := websocket.Dial(ctx, session.WSURL, nil)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot connect to the session: %w", err)
	}
	return session, server, nil
}
