package server

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"

	"github.com/coder/websocket"
	"github.com/google/uuid"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/server/auth"
	"github.com/statelock/statelock/internal/store"
)

const (
	closeNotAdmitted  websocket.StatusCode = 4401
	closeBadSessionID websocket.StatusCode = 4409
	closeBadTask      websocket.StatusCode = 4422

	maxCloseReason = 123
)

// A refusal is why a connection gets no session.
type refusal struct {
	code   websocket.StatusCode
	reason string // What the caller is told, after "Statelock ".
	cause  error  // What only the log is told. May be nil.
}

// tell closes a connection that was accepted.
func (why *refusal) tell(log *slog.Logger, conn *websocket.Conn, r *http.Request) {
	log.Warn("refused a connection", "code", int(why.code), "cause", cmp.Or(why.cause, errors.New(why.reason)), "remote", r.RemoteAddr)
	reason := "Statelock " + why.reason
	_ = conn.Close(why.code, strings.ToValidUTF8(reason[:min(len(reason), maxCloseReason)], ""))
}

func accept(w http.ResponseWriter, r *http.Request) (*websocket.Conn, error) {
	// Compression would cost time on every message, mostly over loopback.
	return websocket.Accept(w, r, &websocket.AcceptOptions{CompressionMode: websocket.CompressionDisabled})
}

func unauthenticated(cause error) *refusal {
	return &refusal{closeNotAdmitted, "authentication failed", cause}
}

func databaseFailed(cause error) *refusal {
	return &refusal{websocket.StatusInternalError, "cannot use its database; its log has the cause", cause}
}

func notRegistered(agentID string) string {
	return "agent not registered: " + agentID + " (no policy has this agent_id)"
}

// connect handles a WebSocket route. It accepts before it admits, because clients show
// their users a close reason and seldom the body of a failed handshake. This also keeps
// a request that is no handshake, such as a link preview, from using up a token.
func (s *Server) connect(ctx context.Context, admit func(*http.Request) (auth.Grant, *refusal)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Upgrade") == "" {
			w.Header().Set("Upgrade", "websocket")
			refuse(w, http.StatusUpgradeRequired, "this is a WebSocket address; connect a CDP client to it")
			return
		}
		if (keptSessions{s}).resume(w, r) || refuseTaskless(s, w, r) || s.refuseCallerForRoom(w, r) {
			return
		}
		s.connections.Add(1)
		defer s.connections.Done()
		conn, err := accept(w, r)
		if err != nil {
			return // Accept has answered.
		}
		defer func() { _ = conn.CloseNow() }()

		grant, refused := admit(r)
		var session Session
		if refused == nil {
			session, refused = s.beginSeated(grant)
		}
		if refused != nil {
			refused.tell(s.log, conn, r)
			return
		}
		defer s.freeSeat()
		session.TraceParent = r.Header.Get("Traceparent")
		defer keptSessions{s}.keep(grant, &session)()
		bound, done := s.whileBound(ctx, grant, session)
		defer done()
		s.run(bound, conn, session)
	}
}

func (s *Server) admitByToken(r *http.Request) (auth.Grant, *refusal) {
	grant, err := s.opts.Store.RedeemToken(r.Context(), r.PathValue("token"), s.now())
	if errors.Is(err, store.ErrNotFound) {
		return grant, &refusal{closeNotAdmitted, "authentication failed: this session URL is unknown, used or expired", nil}
	} else if err != nil {
		return grant, databaseFailed(err)
	}
	return grant, nil
}

func (s *Server) admitByHeaders(r *http.Request) (auth.Grant, *refusal) {
	agent, err := s.identify(r)
	if err != nil {
		return auth.Grant{}, unauthenticated(err)
	}
	named := namedAgent(r)
	agent.ID = cmp.Or(agent.ID, named)
	switch {
	case agent.ID == "":
		return auth.Grant{}, &refusal{closeNotAdmitted, "authentication failed: name the agent in x-statelock-agent-id or ?agent_id=", nil}
	case named != "" && named != agent.ID:
		return auth.Grant{}, unauthenticated(errors.New("the key of " + agent.ID + " came with another agent's id"))
	}
	id, err := uuid.Parse(cmp.Or(r.Header.Get("X-Statelock-Session-Id"), uuid.NewString()))
	if err != nil {
		return auth.Grant{}, &refusal{closeBadSessionID, "session id is not a UUID", nil}
	}
	return auth.Grant{Agent: agent, Key: auth.HashKey(bearerKey(r)), SessionID: id.String()}, nil
}

// begin claims the session's id, in the store and by opening its evidence.
func (s *Server) begin(grant auth.Grant) (Session, *refusal) {
	agent, id := grant.Agent, grant.SessionID
	files := s.Files()
	if !s.honors(files, grant) {
		return Session{}, unauthenticated(auth.ErrRevoked)
	}
	rules, ok := files.Policies.Agent(agent.ID)
	if !ok {
		return Session{}, &refusal{closeNotAdmitted, notRegistered(agent.ID), nil}
	}
	// The policy may have been reloaded since the URL was given.
	task, err := policy.ParseTask([]byte(grant.Task))
	if err = cmp.Or(err, rules.CheckTask(task)); err != nil && !grant.SignIn {
		return Session{}, &refusal{closeBadTask, "refused the session: " + err.Error(), nil}
	}
	// The URL may be from another replica, or from before a restart.
	if grant.SavedSession != "" && s.opts.Logins == nil {
		return Session{}, &refusal{websocket.StatusInternalError, "has saved sessions off; set STATELOCK_SAVED_SESSIONS_KEY_FILE on every replica", nil}
	}
	used := &refusal{closeBadSessionID, "session id already used: " + id, nil}
	err = s.opts.Store.BeginSession(context.Background(), store.Session{ID: id, TenantID: agent.Tenant, AgentID: agent.ID, StartedAt: s.now(), Log: s.opts.Evidence.LogName()})
	if errors.Is(err, store.ErrUsed) {
		return Session{}, used
	} else if errors.Is(err, store.ErrTooManySessions) {
		return Session{}, s.noRoom(s.agentLimit())
	} else if err != nil {
		return Session{}, databaseFailed(err)
	}
	record, err := s.opts.Evidence.Begin(evidence.Identity{SessionID: id, AgentID: agent.ID, TenantID: agent.Tenant}, files.Policies.Files()...)
	if err != nil {
		err = errors.Join(err, s.opts.Store.ForgetSession(context.Background(), id))
	}
	if errors.Is(err, evidence.ErrUsed) {
		return Session{}, used
	} else if err != nil {
		return Session{}, &refusal{websocket.StatusInternalError, "cannot write evidence; its log has the cause", err}
	}
	return Session{
		ID: id, AgentID: agent.ID, TenantID: agent.Tenant,
		Policy:      rules.Follower(),
		Task:        task,
		Dispatcher:  grant.Dispatcher,
		Secrets:     files.Secrets,
		Login:       s.login(grant),
		Evidence:    record,
		Store:       s.opts.Store,
		Reviews:     s.opts.Reviews,
		Server:      s.addr,
		OnViolation: func(rule string, violation any) { s.keepViolation(agent, id, rule, violation) },
	}, nil
}
