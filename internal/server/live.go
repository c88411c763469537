package server

import (
	"context"
	"encoding/base64"
	"net/http"
	"strings"
	"time"

	"github.com/coder/websocket"

	"github.com/statelock/statelock/internal/callout/review"
	"github.com/statelock/statelock/internal/server/auth"
)

const (
	livePath = "/running-sessions/{id}/live"
	// liveProtocol has a version, since others may write a view of their own.
	liveProtocol = "statelock.live.1"
	keyProtocol  = "statelock.key."
	recheckEvery = 2 * time.Second
)

// liveViews lets reviewers watch running sessions. Only a session's own replica can show it.
type liveViews struct{ *Server }

// A watchable is a running session. If only is set, nobody else may watch.
type watchable struct {
	tenant, only string
	watch        review.Watch
}

// offer has a session shown from when it says that it can be, until done is called.
func (l liveViews) offer(session *Session) (done func()) {
	id, w, started := session.ID, watchable{tenant: session.TenantID}, session.OnStarted
	if session.SignIn != nil {
		w.only = session.SignIn.ReviewerID
	}
	session.OnStarted = func(watch review.Watch) {
		w.watch = watch
		if l.watchable.Store(id, w); started != nil {
			started(watch)
		}
	}
	return func() { l.watchable.Delete(id) }
}

// handler takes the key from the list of subprotocols, which is the only header that a page can set on a WebSocket.
func (l liveViews) handler() http.HandlerFunc {
	admit := l.forRole(auth.Reviewer, l.serve)
	return func(w http.ResponseWriter, r *http.Request) {
		for offered := range strings.SplitSeq(r.Header.Get("Sec-WebSocket-Protocol"), ",") {
			encoded, isKey := strings.CutPrefix(strings.TrimSpace(offered), keyProtocol)
			if key, err := base64.RawURLEncoding.DecodeString(encoded); isKey && err == nil {
				r.Header.Set("Sec-WebSocket-Protocol", liveProtocol)
				if l.authOff() {
					r.Header.Set("X-Statelock-Reviewer-Id", string(key))
				} else {
					r.Header.Set("Authorization", "Bearer "+string(key))
				}
			}
		}
		admit(w, r)
	}
}

func (l liveViews) serve(w http.ResponseWriter, r *http.Request, reviewer auth.Identity) {
	ctx, stop := l.whileReviewer(r)
	defer stop()
	id := strings.ToLower(r.PathValue("id"))
	if l.peers.Forward(w, r.WithContext(ctx), reviewer, id) {
		return
	}
	found, _ := l.watchable.Load(id)
	session, running := found.(watchable)
	switch {
	case !running || session.tenant != reviewer.Tenant:
		refuse(w, http.StatusNotFound, "No such running session")
	case session.only != "" && session.only != reviewer.ID:
		refuse(w, http.StatusForbidden, session.only+" is signing in to a site there, which nobody else may watch")
	case r.Header.Get("Upgrade") == "":
		answer(w, http.StatusOK, map[string]string{"session_id": id, "status": "running"})
	default:
		// The route has checked the Origin, by rules that know of a reverse proxy.
		socket, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{liveProtocol}, InsecureSkipVerify: true})
		if err == nil {
			session.watch(ctx, socket, review.Person{ID: reviewer.ID, Subject: reviewer.Subject})
			_ = socket.CloseNow()
		}
	}
}

// whileReviewer returns the context of a long request, which ends when its key is revoked or expires.
func (l liveViews) whileReviewer(r *http.Request) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(r.Context())
	asked := r.Clone(ctx)
	go func() {
		for ticks := time.Tick(recheckEvery); ctx.Err() == nil && !l.authOff(); {
			select {
			case <-ctx.Done():
			case <-ticks:
				if _, err := l.authenticate(asked, auth.Reviewer); err != nil {
					cancel(auth.ErrRevoked)
				}
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}
