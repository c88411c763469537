package server

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"

	"github.com/statelock/statelock/internal/browser/logins"
	"github.com/statelock/statelock/internal/callout/review"
	"github.com/statelock/statelock/internal/policy/scope"
	"github.com/statelock/statelock/internal/server/auth"
)

// A LoginRequest is the body of POST /logins.
type LoginRequest struct {
	AgentID      string `json:"agent_id"`
	SavedSession string `json:"saved_session_name"`
	URL          string `json:"url"`
}

// A LoginProgress is a line of the answer. The first has the View, and the last is Ended.
type LoginProgress struct {
	SessionID string `json:"session_id"`
	// View is the address of the live view, from the server's own on.
	View   string `json:"view,omitzero"`
	Ended  bool   `json:"ended,omitzero"`
	Saved  bool   `json:"saved,omitzero"`
	Reason string `json:"reason,omitzero"`
}

const (
	longestLogin = time.Hour
	// stillThere keeps proxies from dropping the answer.
	stillThere = 15 * time.Second
)

// handLogins runs the browsers in which reviewers sign in for agents. Each lasts as long as the request for it.
type handLogins struct {
	*Server
	serving context.Context
}

func (h handLogins) create(w http.ResponseWriter, r *http.Request, reviewer auth.Identity) {
	var asked LoginRequest
	err := json.UnmarshalRead(http.MaxBytesReader(w, r.Body, maxBodyBytes), &asked, json.RejectUnknownMembers(true))
	agent, files := auth.Identity{Role: auth.Agent, ID: asked.AgentID, Tenant: reviewer.Tenant}, h.Files()
	rules, registered := files.Policies.Agent(agent.ID)
	switch {
	case err != nil:
		refuse(w, http.StatusUnprocessableEntity, `the body must be JSON such as {"agent_id": "name", "saved_session_name": "bank", "url": "https://bank.example/"}`)
	case h.opts.Logins == nil:
		refuse(w, http.StatusUnprocessableEntity, noSavedSessions)
	case !registered || !h.authOff() && !slices.Contains(files.Keys.TenantsOf(agent.ID, auth.Agent, auth.Dispatcher), agent.Tenant):
		refuse(w, http.StatusNotFound, fmt.Sprintf("your tenant has no agent %.100q with a key and a policy", agent.ID))
	case h.refuseLogin(w, logins.CheckName(asked.SavedSession)):
	case !scope.ParseURL(asked.URL).Web() || scope.ParseURL(asked.URL).Socket():
		refuse(w, http.StatusUnprocessableEntity, "the URL must start with https:// or http://")
	case !rules.Origins().Allow(asked.URL):
		refuse(w, http.StatusForbidden, rules.Origins().Reach(asked.URL, false).Reason)
	case !h.refuseForRoom(w, r, agent):
		h.run(w, r, reviewer, auth.Grant{Agent: agent, SessionID: uuid.NewString(), SavedSession: asked.SavedSession, Save: true, SignIn: true}, asked.URL)
	}
}

func (h handLogins) run(w http.ResponseWriter, r *http.Request, reviewer auth.Identity, grant auth.Grant, address string) {
	h.connections.Add(1)
	defer h.connections.Done()
	session, refused := h.beginSeated(grant)
	if refused != nil {
		h.log.Warn("refused a login", "reason", refused.reason, "cause", refused.cause)
		refuse(w, http.StatusServiceUnavailable, "Statelock "+refused.reason)
		return
	}
	defer h.freeSeat()
	response := http.NewResponseController(w)
	_ = response.SetReadDeadline(time.Time{}) // Without support for it there is no deadline.
	wanted, stop := liveViews{h.Server}.whileReviewer(r)
	defer stop()
	defer context.AfterFunc(h.serving, stop)()
	ctx, done := h.whileBound(wanted, grant, session)
	defer done()

	progress, ended := make(chan LoginProgress, 2), make(chan struct{})
	session.Policy, session.Secrets, session.Login.Replaces = session.Policy.ForSigningIn(), nil, true
	session.OnStarted = func(review.Watch) { progress <- LoginProgress{View: h.view(reviewer, session.ID)} }
	session.SignIn = &review.SignIn{ReviewerID: reviewer.ID, URL: address, Ended: func(saved bool, why string) {
		progress <- LoginProgress{Ended: true, Saved: saved, Reason: why}
	}}
	go func() {
		defer close(ended)
		h.Server.run(ctx, nil, session)
	}()
	setContentType(w, "application/x-ndjson")
	for line := (LoginProgress{}); !line.Ended; {
		select {
		case line = <-progress:
		case <-time.After(stillThere):
			line = LoginProgress{}
		}
		// If the caller has gone, the session ends.
		line.SessionID = grant.SessionID
		_ = json.MarshalWrite(w, line)
		_, _ = fmt.Fprintln(w)
		_ = response.Flush()
	}
	<-ended
}

// view has its pass after the #, which a browser sends to no server.
func (h handLogins) view(reviewer auth.Identity, sessionID string) string {
	pass := reviewer.ID
	if !h.authOff() {
		pass = h.sealer.Seal(auth.PassPrefix, auth.Pass{Identity: reviewer, Session: sessionID}, h.now().Add(longestLogin))
	}
	return "/live#" + url.Values{"session": {sessionID}, "pass": {pass}}.Encode()
}
