package server

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/statelock/statelock/internal/callout/review"
	"github.com/statelock/statelock/internal/evidence/audit"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/server/replica"
)

// check verifies a session, wherever its evidence is.
func (l *listing) check(h audit.Header) audit.Check {
	c := audit.Check{Status: audit.Unchecked}
	holder, err := l.peers.Holder(l.ctx, h.TenantID, h.ID)
	if _, silent := l.silent.Load(holder.ID); err == nil && !silent {
		response, err := l.peers.Get(l.ctx, holder, l.auditor, "/audit/sessions/"+h.ID+"/verification")
		if !errors.Is(err, replica.ErrUnreachable) {
			if err != nil || errors.Join(json.UnmarshalRead(response.Body, &c), response.Body.Close()) != nil || response.StatusCode != http.StatusOK {
				return audit.Check{Status: audit.Unchecked}
			}
			return c
		}
		l.silent.Store(holder.ID, true)
	}
	if folder, err := l.opts.Cluster.Holding(l.ctx, h.TenantID, h.ID); err == nil {
		if report, err := folder.Verify(h.TenantID, h.ID); err == nil {
			return folder.Check(report, h.ID)
		}
	}
	return c
}

// noteWaiting says in the summaries of a tenant's running sessions what they wait for. The evidence has that only afterwards.
func (a auditAPI) noteWaiting(ctx context.Context, tenant string, sessions ...*audit.Summary) error {
	if !slices.ContainsFunc(sessions, func(s *audit.Summary) bool { return s.Outcome == audit.Running }) {
		return nil
	}
	pending, err := a.opts.Reviews.List(ctx, tenant, policy.Pending, time.Time{}, maxListed)
	if err != nil {
		return errors.Join(audit.ErrIndex, err)
	}
	for _, s := range sessions {
		if i := slices.IndexFunc(pending, func(r *review.Review) bool { return r.SessionID == s.ID }); i >= 0 {
			s.WaitsTo = pending[i].Action.Description
		}
	}
	return nil
}
