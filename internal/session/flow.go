package session

import (
	"context"
	"errors"
	"io"
	"time"
)

// highWater is how much the agent may leave unread before its commands wait in the socket,
// unless the limit on that is itself small.
const highWater = 8 << 20

var errTooLarge = errors.New("the message is too large")

// read returns the agent's next message, once the agent has caught up with reading ours.
func (a *agentConn) read(ctx context.Context) ([]byte, error) {
	for a.unread.Load() > int64(min(highWater, a.maxUnread/8)) && ctx.Err() == nil {
		select {
		case <-a.written:
		case <-ctx.Done():
		}
	}
	// The library drops the connection when a read's context ends, which would lose the close reason.
	_, message, err := a.socket.Reader(context.WithoutCancel(ctx))
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(message, int64(a.maxMessage)+1))
	if len(data) > a.maxMessage {
		return nil, errTooLarge
	}
	return data, err
}

// idleFor returns how long ago the agent's last command was answered.
func (a *agentConn) idleFor() time.Duration {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.unanswered) > 0 {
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
