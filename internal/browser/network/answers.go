package network

import (
	"cmp"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/gate"
	"github.com/statelock/statelock/internal/policy"
)

// A sent request is one whose answer the gate wants to hear of.
type sent struct {
	*gate.Write
	// id is that of its pause.
	id, method, url, host string
	at                    time.Time
	// pausedAgain is set if Chromium is to pause it when its answer comes. Otherwise its page tells of that.
	pausedAgain bool
	// done is closed once its answer has come.
	done chan struct{}
}

// largeBody is the size past which a second pause, which repeats the body, would hold the answer up.
const largeBody = 256 << 10

func (r *request) isLarge() bool {
	size := 0
	for _, part := range r.Request.Body {
		if part.Bytes == nil {
			return true
		}
		size += len(*part.Bytes)
	}
	return size > largeBody
}

// release lets a request go, and follows it to its answer if it is a write.
func (m *Monitor) release(r *request, w *gate.Write) {
	if r.source != nil {
		m.fromNetwork(r)
	}
	if w != nil {
		m.mu.Lock()
		o := m.origins[r.NetworkID]
		r.followed = r.followed || w.JudgesAnswer() || o == nil || !o.isKnown() || !r.isLarge()
		m.sent[r.ID] = &sent{w, r.ID, r.Request.Method, r.Request.URL, hostOf(r.Request.URL), time.Now(), r.followed, make(chan struct{})}
		if o != nil {
			o.sent = append(o.sent, m.sent[r.ID])
		}
		m.mu.Unlock()
	}
	m.answer(r, true)
}

// answered records the status of a request, or else why it has none, unless that is done.
func (m *Monitor) answered(id string, status int, failure string) {
	if s := m.takeSent(id, status); s != nil {
		s.Answer(policy.Response{Status: status, Unread: failure})
	}
}

// takeSent returns, once, the write that has got a status or will get none.
func (m *Monitor) takeSent(id string, status int) *sent {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.sent[id]
	if delete(m.sent, id); s == nil {
		return nil
	} else if close(s.done); policy.SendsAgain(s.method, status) {
		m.redirected[id] = s.Write
	}
	return s
}

// previous returns the write that a redirect has the browser send again as this request, or nil.
func (m *Monitor) previous(r *request) *gate.Write {
	m.mu.Lock()
	defer m.mu.Unlock()
	defer delete(m.redirected, r.Previous)
	// The next hop's pause can overtake the news of a large write's redirect.
	if s := m.sent[r.Previous]; s != nil && r.Request.HasBody {
		return s.Write
	}
	return m.redirected[r.Previous]
}

// heard takes what a page tells of the answer to a request.
func (m *Monitor) heard(event cdp.Message) {
	m.mu.Lock()
	idle := len(m.sent) == 0 && event.Method != "Network.loadingFailed"
	m.mu.Unlock()
	type response struct {
		URL    string `json:"url"`
		Status int    `json:"status"`
	}
	var e struct {
		ID       string   `json:"requestId"`
		Response response `json:"response"`
		Redirect response `json:"redirectResponse"`
		Failure  string   `json:"errorText"`
		// Chromium also cancels an answer that has no body, or whose body the page does not read.
		Canceled bool `json:"canceled"`
	}
	if idle || cdp.Decode(event.Params, &e) != nil {
		return
	}
	var s *sent
	answer := cmp.Or(e.Response, e.Redirect)
	m.mu.Lock()
	// The next hop's pause can overtake the news of a redirect.
	for _, hop := range slices.Backward(cmp.Or(m.origins[e.ID], new(origin)).sent) {
		if e.Failure != "" && s == nil || hop.url == answer.URL && m.sent[hop.id] != nil {
			s = hop
		}
	}
	m.mu.Unlock()
	switch {
	case s == nil:
	case e.Failure != "":
		s.GivenUp(!e.Canceled)
		// One that outlives its page may yet be answered.
		patience := time.Duration(0)
		if e.Canceled || s.pausedAgain {
			patience = m.Settings.HeldResponseTimeout
		}
		m.Tasks.After(patience, func() { m.answered(s.id, 0, e.Failure) })
	case !s.pausedAgain:
		m.answered(s.id, answer.Status, "")
	}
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
