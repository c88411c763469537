package server

import (
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/coder/websocket"

	"github.com/statelock/statelock/internal/server/auth"
)

// keptSessions lets agents back into the sessions that outlive their sockets. Only a session's own replica knows of it.
type keptSessions struct{ *Server }

// A keptSession is one that can be resumed, until ended is closed.
type keptSession struct {
	grant   auth.Grant
	sockets chan *websocket.Conn
	ended   chan struct{}
}

const noKeptSession = "no such session is kept alive: it has not begun, or a violation, a close or the end of keep_alive_seconds has ended it"

// keepAlive reads a request's keep_alive_seconds.
func keepAlive(seconds json.Number, most time.Duration) (time.Duration, error) {
	if seconds == "" {
		return 0, nil
	}
	n, err := seconds.Int64()
	if limit := int64(most.Seconds()); err != nil || n < 0 || n > limit {
		return 0, fmt.Errorf("keep_alive_seconds must be a whole number from 0 to %d (STATELOCK_MAX_KEEP_ALIVE_SECONDS)", limit)
	}
	return time.Duration(n) * time.Second, nil
}

// keep makes a session resumable, if its grant says so, until done is called or it breaks its policy.
func (k keptSessions) keep(grant auth.Grant, session *Session) (done func()) {
	if grant.KeepAlive == 0 {
		return func() {}
	}
	kept, violated := &keptSession{grant, make(chan *websocket.Conn), make(chan struct{})}, session.OnViolation
	k.kept.Store(session.ID, kept)
	session.KeepAlive, session.Reconnections = grant.KeepAlive, kept.sockets
	session.OnViolation = func(rule string, violation any) {
		k.kept.Delete(grant.SessionID)
		violated(rule, violation)
	}
	return func() {
		k.kept.Delete(grant.SessionID)
		close(kept.ended)
	}
}

func (k keptSessions) find(id string) *keptSession {
	found, _ := k.kept.Load(id)
	kept, _ := found.(*keptSession)
	return kept
}

// reconnect answers a POST to a reconnect_url.
func (k keptSessions) reconnect(w http.ResponseWriter, r *http.Request) {
	if k.peers.Forward(w, r, auth.Identity{}, r.PathValue("id")) {
		return
	}
	kept, shown := k.find(r.PathValue("id")), auth.HashKey(r.PathValue("token"))
	if kept == nil || subtle.ConstantTimeCompare([]byte(shown.String()), []byte(kept.grant.Reconnect)) != 1 {
		refuse(w, http.StatusNotFound, noKeptSession)
		return
	}
	grant := kept.grant
	grant.Resumes, grant.Task, grant.Expires = true, "", k.now().Add(k.opts.Settings.SessionURLTTL)
	k.issueSessionURL(w, r, grant, r.PathValue("token"))
}

// resume answers a handshake, and reports true, if its URL is one that reconnect gave.
func (k keptSessions) resume(w http.ResponseWriter, r *http.Request) bool {
	token := r.PathValue("token")
	if token == "" {
		return false
	}
	// Whatever is wrong with a token is left to the admission.
	grant, err := k.opts.Store.PeekToken(r.Context(), token, k.now())
	if err != nil || !grant.Resumes {
		return false
	} else if k.peers.Forward(w, r, auth.Identity{}, grant.SessionID) {
		return true
	}
	conn, err := accept(w, r)
	if err != nil {
		return true
	}
	kept := k.find(grant.SessionID)
	_, refused := k.admitByToken(r)
	if refused == nil && kept != nil {
		select {
		case kept.sockets <- conn:
			return true
		case <-kept.ended:
		}
	}
	if refused == nil {
		refused = &refusal{closeNotAdmitted, "cannot resume this session, which has ended", nil}
	}
	refused.tell(k.log, conn, r)
	return true
}
