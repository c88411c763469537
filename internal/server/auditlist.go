package server

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"path"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/evidence/audit"
	"github.com/statelock/statelock/internal/server/auth"
	"github.com/statelock/statelock/internal/server/replica"
	"github.com/statelock/statelock/internal/store"
)

const (
	defaultSessions = 50
	maxSessions     = 500

	// refreshPath has a replica summarize its running sessions, and refreshWait is how long a list waits for that.
	refreshPath = "/replica/refresh"
	refreshWait = 3 * time.Second
)

// A listing is the answer to one request for sessions.
type listing struct {
	auditAPI
	ctx     context.Context
	auditor auth.Identity
	filter  audit.Filter
	logs    []store.Log
	// silent holds the ids of the replicas that did not answer.
	silent sync.Map
	// err is what cut sessions short.
	err error
}

// newListing reads the filters, and has each replica with running sessions bring their summaries up to date.
func (a auditAPI) newListing(r *http.Request, auditor auth.Identity) (l *listing, err error) {
	q := r.URL.Query()
	for name := range q {
		// A misspelt filter would otherwise choose everything.
		if !slices.Contains([]string{"agent", "outcome", "rule", "since", "until", "search", "limit", "offset"}, name) {
			return nil, badQuery{errors.New("unknown parameter " + strconv.Quote(name))}
		}
	}
	l = &listing{auditAPI: a, ctx: r.Context(), auditor: auditor}
	l.filter, err = audit.Query{
		Tenant: auditor.Tenant, Agent: q.Get("agent"), Outcome: q.Get("outcome"), Rule: q.Get("rule"),
		Since: q.Get("since"), Until: q.Get("until"), Search: q.Get("search"),
	}.Filter()
	if err != nil {
		return nil, badQuery{err}
	} else if err := a.opts.Cluster.Refresh(l.ctx); err != nil {
		return nil, err
	} else if l.logs, err = a.opts.Store.Logs(l.ctx); err != nil {
		return nil, fmt.Errorf("%w: %w", audit.ErrIndex, err)
	}
	ctx, cancel := context.WithTimeout(l.ctx, refreshWait)
	defer cancel()
	var asking sync.WaitGroup
	asked := map[string]bool{"": true, a.opts.Store.ID(): true}
	for _, log := range l.logs {
		if holder := log.Holder; log.Running && !asked[holder.ID] {
			asked[holder.ID] = true
			asking.Go(func() {
				if response, err := a.peers.Get(ctx, holder, auditor, refreshPath); err != nil || response.Body.Close() != nil || response.StatusCode != http.StatusNoContent {
					l.silent.Store(holder.ID, true)
				}
			})
		}
	}
	asking.Wait()
	return l, nil
}

func (a auditAPI) refresh(w http.ResponseWriter, r *http.Request) {
	if _, forwarded := replica.Caller(r); !forwarded {
		refuse(w, http.StatusNotFound, "Not Found")
	} else if err := a.opts.Cluster.Refresh(r.Context()); err != nil {
		a.fail(w, r, err)
	} else {
		w.WriteHeader(http.StatusNoContent)
	}
}

func (l *listing) unreachable(name string) bool {
	return slices.ContainsFunc(l.logs, func(log store.Log) bool {
		_, silent := l.silent.Load(log.Holder.ID)
		return log.Name == name && (silent || log.Holder.ID == "")
	})
}

func (l *listing) sessions() iter.Seq[audit.Summary] {
	return func(yield func(audit.Summary) bool) {
		for s, err := range l.opts.Cluster.Sessions(l.ctx, l.filter, l.unreachable) {
			if l.err = err; err != nil || !yield(s) {
				return
			}
		}
	}
}

func (a auditAPI) list(w http.ResponseWriter, r *http.Request, auditor auth.Identity) error {
	limit, badLimit := queryNumber(r, "limit", defaultSessions, 1, maxSessions)
	offset, badOffset := queryNumber(r, "offset", 0, 0, 1e9)
	l, err := a.newListing(r, auditor)
	if err := errors.Join(badLimit, badOffset, err); err != nil {
		return err
	}
	var page struct {
		Sessions []*audit.Summary `json:"sessions"`
		More     bool             `json:"more"`
		Notices  []audit.Notice   `json:"notices"`
	}
	for s := range l.sessions() {
		if page.More = len(page.Sessions) == limit; page.More {
			break
		} else if offset--; offset < 0 {
			page.Sessions = append(page.Sessions, &s)
		}
	}
	if page.Notices, err = a.opts.Cluster.Notices(l.ctx, l.logs); err != nil || l.err != nil {
		return errors.Join(l.err, err)
	}
	if err := a.noteWaiting(l.ctx, auditor.Tenant, page.Sessions...); err != nil {
		return err
	}
	return sendJSON(w, page)
}

func (a auditAPI) csv(w http.ResponseWriter, r *http.Request, auditor auth.Identity) error {
	l, err := a.newListing(r, auditor)
	if err != nil {
		return err
	}
	name := path.Base(r.URL.Path)
	if attach(w, "text/csv; charset=utf-8", name); name == "steps.csv" {
		err = audit.WriteStepsCSV(w, l.sessions(), l.timeline, l.check)
	} else {
		err = audit.WriteSessionsCSV(w, l.sessions(), l.check)
	}
	return errors.Join(l.err, err)
}

// timeline returns a session with all of its steps, from whoever has them.
func (l *listing) timeline(h audit.Header) (*audit.Session, error) {
	holder, err := l.peers.Holder(l.ctx, h.TenantID, h.ID)
	if _, silent := l.silent.Load(holder.ID); err == nil && !silent {
		s, err := l.fetch(holder, h.ID)
		if !errors.Is(err, replica.ErrUnreachable) {
			return s, err
		}
		l.silent.Store(holder.ID, true)
	}
	folder, err := l.opts.Cluster.Holding(l.ctx, h.TenantID, h.ID)
	if err != nil {
		return nil, err
	}
	return folder.Session(h.TenantID, h.ID)
}

func (l *listing) fetch(holder store.Replica, id string) (*audit.Session, error) {
	var steps []*audit.Step
	for {
		response, err := l.peers.Get(l.ctx, holder, l.auditor, fmt.Sprintf("/audit/sessions/%s?offset=%d", id, len(steps)))
		if err != nil {
			return nil, err
		}
		page := new(audit.Session)
		err = errors.Join(json.UnmarshalRead(response.Body, page, jsontext.AllowDuplicateNames(true)), response.Body.Close())
		if err != nil || response.StatusCode != http.StatusOK {
			return nil, errors.Join(fmt.Errorf("the replica %s answered %d for session %s", holder.Name, response.StatusCode, id), err)
		}
		if steps = append(steps, page.Timeline...); len(steps) >= page.Steps || len(page.Timeline) == 0 {
			page.Timeline = steps
			return page, nil
		}
	}
}
