package audit

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Outcomes lists what a filter may ask for.
var Outcomes = []string{Completed, Blocked, Stopped, CutOff, "unconfirmed", "shadow", "reviewed", Running, Interrupted, Removed, Missing}

// A Query is a filter as people write it. An empty part chooses all.
type Query struct {
	Tenant  string `placeholder:"ID" help:"Only this tenant's sessions."`
	Agent   string `placeholder:"ID" help:"Only this agent's sessions."`
	Outcome string `placeholder:"OUTCOME" help:"completed, blocked, stopped, cut_off, unconfirmed, shadow, reviewed, running, interrupted, removed or missing."`
	Rule    string `placeholder:"RULE" help:"Only sessions in which this rule blocked, would have, or asked for a review."`
	Since   string `placeholder:"TIME" help:"Only sessions that began at or after a date (2026-03-14, in UTC), a time (RFC 3339) or an age (24h)."`
	Until   string `placeholder:"TIME" help:"Only sessions that began before a time or an age, or by the end of a date."`
	Search  string `placeholder:"TEXT" help:"Only sessions with this text in a value, a URL, a label or their id, in any letter case."`
}

// A Filter chooses sessions.
type Filter struct {
	query        Query
	since, until time.Time
}

// Filter checks the query.
func (q Query) Filter() (f Filter, err error) {
	q.Outcome, q.Search = strings.ToLower(q.Outcome), strings.ToLower(strings.TrimSpace(q.Search))
	if q.Outcome != "" && !slices.Contains(Outcomes, q.Outcome) {
		return f, fmt.Errorf("the outcome %.40q is not one of %s", q.Outcome, strings.Join(Outcomes, ", "))
	}
	if f.since, err = parseTime(q.Since, 0); err == nil {
		f.until, err = parseTime(q.Until, 1)
	}
	f.query = q
	return f, err
}

// parseTime adds days to a bare date.
func parseTime(text string, days int) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	} else if t, err := time.Parse(time.DateOnly, text); err == nil {
		return t.AddDate(0, 0, days), nil
	} else if t, err := time.Parse(time.RFC3339, text); err == nil {
		return t, nil
	} else if age, err := time.ParseDuration(text); err == nil && age > 0 {
		return time.Now().Add(-age), nil
	}
	return time.Time{}, fmt.Errorf("%.40q is not a date (2026-03-14), a time (2026-03-14T09:00:00Z) or an age (24h)", text)
}

func (f Filter) admits(h Header) bool {
	q := f.query
	return (q.Tenant == "" || q.Tenant == h.TenantID) && (q.Agent == "" || q.Agent == h.AgentID) &&
		!h.StartedAt.Before(f.since) && (f.until.IsZero() || h.StartedAt.Before(f.until))
}

// kinds says which of the outcomes that go by its steps a session has.
func (s Summary) kinds() map[string]bool {
	return map[string]bool{Blocked: s.Blocks > 0 || s.Outcome == Blocked, "unconfirmed": s.Unconfirmed > 0, "shadow": s.Shadow > 0, "reviewed": s.Reviewed > 0}
}

// matches also notes in s the values that the search found.
func (f Filter) matches(s *Summary) bool {
	q := f.query
	if q.Outcome != "" && q.Outcome != s.Outcome && !s.kinds()[q.Outcome] || q.Rule != "" && !slices.Contains(s.Rules, q.Rule) {
		return false
	}
	return q.Search == "" || s.search(q.Search)
}
