package network

import (
	"context"
	"net"
	"strconv"
	"strings"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/page"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/policy"
)

// A socket is a WebSocket that has yet to finish its handshake. Chromium does
// not pause one, so it is judged when announced and stopped at the proxy, which sees only its host.
type socket struct {
	host    string
	allowed bool
	// connected is set once a connection has been put down to it.
	connected bool
}

func (m *Monitor) socketCreated(t *page.Target, event cdp.Message) {
	var e struct {
		ID        string    `json:"requestId"`
		URL       string    `json:"url"`
		Initiator initiator `json:"initiator"`
	}
	if cdp.Decode(event.Params, &e) != nil {
		return
	}
	f := t.Frame()
	line := m.line(f, "GET", e.URL, "WebSocket")
	line.InitiatedBy, line.InitiatorType, line.Frames = evidence.BySite, e.Initiator.Type, frames(e.Initiator.Stack)
	if t.Author(e.Initiator.Stack) == page.Agent {
		line.InitiatedBy = evidence.ByAgentCode
	}
	verdict := policy.Verdict{Allowed: true}
	violation := line.InitiatedBy == evidence.ByAgentCode && m.guard(f, "http"+strings.TrimPrefix(e.URL, "ws")).On
	switch {
	case violation:
		verdict = byAgentCode(line)
	case !m.Policy.Origins().Allow(e.URL):
		verdict = m.Reach(e.URL)
	case !m.Policy.AllowsWebSocket(e.URL):
		verdict = policy.Block(policy.RuleWebSockets, "Blocked "+address(e.URL)+" because no rule can judge a WebSocket, and it is not in allowed_websockets")
	}
	if violation {
		m.Session.Block(f, line, verdict, false)
	} else {
		m.log(line, verdict)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sockets[e.ID] = socket{host: hostOf(e.URL), allowed: verdict.Allowed}
	close(m.socketsChanged)
	m.socketsChanged = make(chan struct{})
}

// admitSocket lets a connection through if every socket that it could belong to is allowed.
// A connection can overtake the news of its socket, so where sockets are restricted each accounts for only one.
func (m *Monitor) admitSocket(ctx context.Context, host string, port int) bool {
	busy, cancel := context.WithTimeout(ctx, m.Settings.HeldResponseTimeout)
	defer cancel()
	if m.catchUp(busy, nil); busy.Err() != nil {
		return false
	}
	ctx, cancel = context.WithTimeout(ctx, m.Settings.AttributionTimeout)
	defer cancel()
	wanted := net.JoinHostPort(host, strconv.Itoa(port))
	for {
		found, allowed := "", true
		m.mu.Lock()
		for id, s := range m.sockets {
			if s.host == wanted && !s.connected {
				found, allowed = id, allowed && s.allowed
			}
		}
		if found != "" && allowed && m.Policy.RestrictsWebSockets() {
			m.sockets[found] = socket{host: wanted, allowed: true, connected: true}
		}
		changed := m.socketsChanged
		m.mu.Unlock()
		if found != "" {
			return allowed
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return !m.Policy.RestrictsWebSockets()
		}
	}
}
