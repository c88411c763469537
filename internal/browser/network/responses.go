package network

import (
	"context"
	"encoding/base64"
	"maps"
	"strconv"
	"strings"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/policy/scope"
)

// Answers that a policy reads. The page gets one only once it is judged and remembered, so nothing that it does next can come first.

func (r *request) answerHeader(name string) string {
	for _, h := range r.AnswerHeaders {
		if strings.EqualFold(h.Name, name) {
			return h.Value
		}
	}
	return ""
}

// responded takes a request that is paused again, with its answer.
func (m *Monitor) responded(r *request) {
	response := policy.Response{Status: r.Status, ContentType: r.answerHeader("Content-Type"), Unread: r.Failure}
	s := m.takeSent(r.ID, r.Status)
	m.mu.Lock()
	source := m.sources[r.ID]
	if delete(m.sources, r.ID); source != nil && !strings.Contains(strings.ToLower(r.answerHeader("Cache-Control")), "no-store") {
		m.cached[r.Request.URL] = true
	}
	m.mu.Unlock()
	if r.Status == 200 && source != nil || r.Status != 0 && s != nil && s.ReadsBody() {
		response.Body, response.Unread = m.bodyOf(r)
		// Chromium hands over a body that was cut short as it does a whole one.
		size, err := strconv.Atoi(r.answerHeader("Content-Length"))
		response.Unmeasured = err != nil || r.answerHeader("Content-Encoding") != ""
		if !response.Unmeasured && response.Unread == "" && size != len(response.Body) {
			response.Unread = "it was not whole"
		}
	}
	if source != nil && r.Status != 0 {
		m.Session.Remember(source, response)
	}
	if s != nil {
		s.Answer(response)
	}
	m.browser.Send("Fetch.continueRequest", cdp.Object{"requestId": r.ID})
}

func (m *Monitor) bodyOf(r *request) (body []byte, unread string) {
	if r.Status/100 == 3 && r.answerHeader("Location") != "" {
		return nil, "it is a redirect"
	} else if size, _ := strconv.Atoi(r.answerHeader("Content-Length")); size > policy.MaxResponseBytes {
		return nil, policy.TooLarge
	}
	ctx, cancel := context.WithTimeout(m.ctx, m.Settings.HeldResponseTimeout)
	defer cancel()
	var got struct {
		Body   string `json:"body"`
		Base64 bool   `json:"base64Encoded"`
	}
	err := m.browser.Call(ctx, "Fetch.getResponseBody", cdp.Object{"requestId": r.ID}, &got)
	if body = []byte(got.Body); err == nil && got.Base64 {
		body, err = base64.StdEncoding.DecodeString(got.Body)
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, "it was not whole in time (STATELOCK_HELD_RESPONSE_TIMEOUT)"
	case err != nil:
		return nil, "it was not whole"
	case len(body) > policy.MaxResponseBytes:
		return nil, policy.TooLarge
	}
	return body, ""
}

// fromNetwork has a request whose answer a field is read from get that whole, and from the site.
func (m *Monitor) fromNetwork(r *request) {
	changes, foreign := map[string]string{}, false
	maps.Copy(changes, r.newHeaders)
	for name, value := range r.Request.Headers {
		if name = strings.ToLower(name); name == "range" || strings.HasPrefix(name, "if-") && r.Request.Method == "GET" {
			changes[name] = ""
		} else if name == "origin" {
			foreign = r.Type != "Document" && value != scope.ParseURL(r.Request.URL).Origin()
		}
	}
	r.newHeaders = changes
	m.mu.Lock()
	cached := m.cached[r.Request.URL]
	m.mu.Unlock()
	var err error
	if !foreign {
		changes["pragma"] = "no-cache"
	} else if cached {
		// A further header would need the other origin's leave, by CORS.
		ctx, cancel := context.WithTimeout(m.ctx, m.Settings.CDPCommandTimeout)
		defer cancel()
		err = m.browser.ClearCache(ctx, m.browser.Frame(r.Frame))
	}
	if err == nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.sources[r.ID], r.followed = r.source, true
	}
}
