package server

import (
	"errors"
	"net/http"
	"time"

	"github.com/statelock/statelock/internal/evidence/audit"
	"github.com/statelock/statelock/internal/server/auth"
	"github.com/statelock/statelock/internal/server/replica"
	"github.com/statelock/statelock/internal/store"
)

const (
	// maxResultWait is below the time after which clients and proxies give a request up.
	maxResultWait = 25
	resultPoll    = 100 * time.Millisecond
)

// result tells a dispatcher what became of a session's writes.
func (a auditAPI) result(w http.ResponseWriter, r *http.Request) {
	// The replica that has the key knows its agents, so that one checks and waits.
	dispatcher, checked := replica.Caller(r)
	if !checked || dispatcher.Role != auth.Dispatcher {
		caller, ok := requirePrincipal(a.Server, w, r)
		if ok && caller.Role != auth.Dispatcher {
			a.refuseKey(w, r, errors.New("the key of "+caller.ID+" is an agent's, and a result is for its dispatcher"))
			return
		} else if dispatcher = caller.Identity; !ok || !a.awaitEnd(w, r, caller) {
			return
		}
	}
	send := a.whereItIs(func(w http.ResponseWriter, r *http.Request, folder *audit.Folder, tenant string) error {
		result, err := folder.Result(tenant, r.PathValue("id"))
		if err != nil {
			return err
		}
		return sendJSON(w, result)
	})
	if err := send(w, r, dispatcher); err != nil {
		a.fail(w, r, err)
	}
}

// awaitEnd gives the session the seconds in ?wait= to end. If it is not the caller's, it answers and reports false.
func (a auditAPI) awaitEnd(w http.ResponseWriter, r *http.Request, caller principal) bool {
	wait, err := queryNumber(r, "wait", 0, 0, maxResultWait)
	if err != nil {
		a.fail(w, r, err)
		return false
	}
	for until := time.Now().Add(time.Duration(wait) * time.Second); ; {
		session, err := a.opts.Store.Summary(r.Context(), r.PathValue("id"))
		if err == nil && !caller.actsFor(session.TenantID, session.AgentID) {
			err = store.ErrNotFound
		}
		if !a.found(w, err, "no such session has begun; one begins when its agent connects") {
			return false
		} else if session.Outcome != store.Running || !time.Now().Before(until) {
			return true
		}
		select {
		case <-time.After(resultPoll):
		case <-r.Context().Done():
			return false
		}
	}
}
