package session

import (
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/credentials"
	"github.com/statelock/statelock/internal/browser/network"
	"github.com/statelock/statelock/internal/policy"
)

// interception lets an agent with agent_code: free pause, change and answer its pages' requests.
// Chromium pauses a request for a page's sessions before those of the browser, so Statelock
// judges it as the agent left it, and never sees one that the agent has answered.
type interception struct {
	*core
	connection *connection
	network    *network.Monitor
	// paused holds a *pausedRequest for each that the agent has yet to let go, by the id of its pause.
	paused sync.Map
}

// noSuchPause is Chromium's answer about a request that is no longer paused, as when its page has cancelled it.
const noSuchPause = "Invalid InterceptionId."

type pausedRequest struct {
	session   string
	ID        string `json:"requestId"`
	NetworkID string `json:"networkId"`
	Frame     string `json:"frameId"`
	Type      string `json:"resourceType"`
	Request   struct {
		URL     string            `json:"url"`
		Method  string            `json:"method"`
		Headers map[string]string `json:"headers"`
	} `json:"request"`
}

func (r *pausedRequest) header(name string) (value string, found bool) {
	for other, value := range r.Request.Headers {
		if strings.EqualFold(name, other) {
			return value, true
		}
	}
	return "", false
}

type header struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

func (s *interception) enable(c *command) {
	// Among the browser's own sessions, Chromium keeps no order.
	if c.target == nil {
		c.decline("Fetch.enable works only in a page or a worker, since here it could change a request after it was judged")
		return
	}
	var p struct {
		Challenges bool `json:"handleAuthRequests"`
	}
	if !c.decode(&p) {
		return
	}
	c.channel.answersChallenges.Store(p.Challenges)
	// Chromium puts a challenge only to the first session that paused the request.
	c.send(cdp.With(c.Params, cdp.Object{"handleAuthRequests": p.Challenges || s.network.Secrets.AnswersChallenges()}), c.relay)
}

// answersChallenge takes a challenge that a secret covers, or that the agent has not asked for.
func (s *interception) answersChallenge(m cdp.Message) bool {
	params, covered := s.network.AnswerChallenge(m)
	if ch := s.connection.channel(m.Session); !covered && ch != nil && ch.answersChallenges.Load() {
		return false
	}
	s.connection.pipe.Send(m.Session, "Fetch.continueWithAuth", params, nil)
	return true
}

// keeps takes the event of a pause that is not for the agent, and lets its request go on to be judged.
func (s *interception) keeps(m cdp.Message) bool {
	r := &pausedRequest{session: m.Session}
	if cdp.Decode(m.Params, r) != nil {
		return true
	}
	f := s.browser.Frame(r.Frame)
	// However long the agent takes, loading has not stalled.
	s.browser.Requested(f)
	_, script := r.header("Service-Worker")
	if ch := s.connection.channel(m.Session); ch != nil && ch.targetType == "service_worker" {
		script = script || r.Type == "Script" || r.Type == "Other"
	}
	// A page that the agent made up for a file: URL would have the rights of a file.
	if !webURL.MatchString(r.Request.URL) || s.network.Fetching(f, r.Request.URL) || script && !s.repeatable(r.Request.URL, r.Request.Headers) {
		s.connection.pipe.Send(m.Session, "Fetch.continueRequest", cdp.Object{"requestId": r.ID}, nil)
		return true
	}
	s.paused.Store(r.ID, r)
	return false
}

// letGo ends every pause, and leaves the requests as the page made them.
func (s *interception) letGo() {
	for id, r := range s.paused.Range {
		s.paused.Delete(id)
		s.connection.pipe.Send(r.(*pausedRequest).session, "Fetch.continueRequest", cdp.Object{"requestId": id}, nil)
	}
}

// repeatable reports whether a GET may be sent unjudged. Chromium asks again, without a pause, for a service worker's
// scripts and for a download that has failed. It uses the URL that the page gave, whatever the agent made of that.
func (s *interception) repeatable(url string, headers map[string]string) bool {
	v := s.Policy.Request(policy.Request{Method: "GET", URL: url, Headers: headers}, policy.Observation{}, nil)
	return v.Allowed && !v.Judged
}

// A resumption is how the agent ends a pause.
type resumption struct {
	ID       string   `json:"requestId"`
	URL      string   `json:"url"`
	Method   string   `json:"method"`
	Headers  []header `json:"headers"`
	Status   int      `json:"responseCode"`
	Response []header `json:"responseHeaders"`
}

// hides reports whether a page load that must not be repeated would escape judgment, and could yet fail as a download.
func (s *interception) hides(r *pausedRequest, p resumption) bool {
	asked := r.Request
	return p.URL != "" && p.URL != asked.URL || p.Method != "" && p.Method != asked.Method ||
		p.Headers != nil && s.repeatable(asked.URL, nil) || p.Status == http.StatusPartialContent || p.Status == http.StatusRequestedRangeNotSatisfiable
}

// resume takes the commands that end a pause. Clients send back the headers that they were shown, with their own changes.
func (s *interception) resume(c *command) {
	var p resumption
	if !c.decode(&p) {
		return
	}
	found, paused := s.paused.Load(p.ID)
	if !paused {
		c.answer(cdp.Message{Error: &cdp.Error{Code: cdp.CodeInvalidParams, Message: noSuchPause}})
		return
	}
	r := found.(*pausedRequest)
	changes, hidden := cdp.Object{}, func(h header) bool { return h.Value == credentials.Redacted }
	if r.Type == "Document" && !s.repeatable(r.Request.URL, r.Request.Headers) {
		if c.Method == "Fetch.failRequest" {
			// After any other reason, a download is tried again.
			changes["errorReason"] = "Aborted"
		} else if s.hides(r, p) {
			c.decline("the policy judges this page load, so it cannot be turned into another: Chromium would ask again for the first, unjudged, if it were a download that failed")
			return
		}
	}
	if slices.ContainsFunc(p.Headers, hidden) {
		for i, h := range p.Headers {
			// The browser adds the cookies of wherever the request then goes.
			if value, found := r.header(h.Name); found && hidden(h) && !strings.EqualFold(h.Name, "Cookie") {
				p.Headers[i].Value = value
			}
		}
		changes["headers"] = slices.DeleteFunc(p.Headers, hidden)
	}
	if slices.ContainsFunc(p.Response, hidden) {
		changes["responseHeaders"] = slices.DeleteFunc(p.Response, hidden)
	}
	c.send(cdp.With(c.Params, changes), func(m cdp.Message) {
		if m.Error == nil || m.Error.Message == noSuchPause {
			s.paused.CompareAndDelete(p.ID, r)
		}
		c.relay(m)
	})
}
