package network

import (
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/gate"
)

// A sent request is one whose answer the gate wants to hear of. Chromium pauses it again when that comes.
type sent struct {
	*gate.Write
	host string
	at   time.Time
	// done is closed once it has an answer, or the page has given it up.
	done chan struct{}
}

// release lets a request go, and follows it to its answer if it is a write.
func (m *Monitor) release(r *request, w *gate.Write) {
	if r.followed = w != nil; r.followed {
		s := &sent{w, hostOf(r.Request.URL), time.Now(), make(chan struct{})}
		m.mu.Lock()
		m.sent[r.ID] = s
		if o := m.origins[r.NetworkID]; o != nil {
			o.write = w
		}
		m.mu.Unlock()
	}
	m.answer(r, true)
}

// answered takes the pause of a request that has its answer, or has failed.
func (m *Monitor) answered(r *request) {
	m.mu.Lock()
	s := m.sent[r.ID]
	delete(m.sent, r.ID)
	m.mu.Unlock()
	if s != nil {
		close(s.done)
		s.Answer(r.Status, r.Failure)
	}
	m.browser.Send("Fetch.continueRequest", cdp.Object{"requestId": r.ID})
}

// judgedInFlight lists the requests to a host that a rule judged and that have no answer yet, for the proxy.
func (m *Monitor) judgedInFlight(host string, port int, before time.Time) (answers []<-chan struct{}) {
	wanted := net.JoinHostPort(host, strconv.Itoa(port))
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, s := range m.sent {
		if s.Judged && s.host == wanted && s.at.Before(before) {
			answers = append(answers, s.done)
		}
	}
	return answers
}

var defaultPorts = map[string]string{"http": "80", "ws": "80", "https": "443", "wss": "443"}

// hostOf returns the host and port of a URL as the proxy is told them.
func hostOf(address string) string {
	// Chromium sends some paths, such as /%zz, that url.Parse rejects.
	scheme, rest, _ := strings.Cut(address, "://")
	authority, _, _ := strings.Cut(rest, "/")
	u := url.URL{Host: authority[strings.LastIndexByte(authority, '@')+1:]}
	port := u.Port()
	if port == "" {
		port = defaultPorts[scheme]
	}
	return net.JoinHostPort(strings.ToLower(u.Hostname()), port)
}
