package store

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// A Summary is what a session's evidence says of it. Package audit makes it, and knows its contents.
type Summary struct {
	Session
	// Entry is the index of its log's last entry about it, or -1 if that has yet to be read.
	Entry int64
	// Final is set once the summary is of the whole session.
	Final bool
	// JSON is empty until a summary has been made.
	JSON string
	// Values is read back only by a search.
	Values string

	// Tags and Texts are what it is found by. They are not read back.
	Tags, Texts []string
}

const summaryColumns = sessionColumns + `, s.entry, s.final, s.summary_json`

func (s *Summary) columns() []any { return append(s.Session.columns(), &s.Entry, &s.Final, &s.JSON) }

// rowsAtOnce keeps a statement quick: the SQLite driver searches all parameters for each one.
const rowsAtOnce = 25

// PutSummaries stores the summaries of different sessions, all or none.
func (s *Store) PutSummaries(ctx context.Context, summaries ...Summary) error {
	if len(summaries) == 0 {
		return nil
	}
	var ids, sessions, tags, values [][]any
	for _, m := range summaries {
		var ended any
		if !m.EndedAt.IsZero() {
			ended = m.EndedAt
		}
		ids = append(ids, []any{m.ID})
		sessions = append(sessions, []any{m.ID, m.TenantID, m.AgentID, s.replica, m.StartedAt, ended, m.Outcome, m.Log, m.Entry, m.Final, m.JSON})
		values = append(values, []any{m.ID, termsOf(m.ID, m.Texts), m.Values})
		for _, tag := range m.Tags {
			tags = append(tags, []any{m.ID, tag, m.TenantID, m.StartedAt})
		}
	}
	return s.locked(ctx, "summaries "+summaries[0].Log, func(c conn) error {
		for _, step := range []struct {
			statement string
			rows      [][]any
		}{
			{`INSERT INTO sessions (id, tenant_id, agent_id, replica_id, started_at, ended_at, outcome, log, entry, final, summary_json) VALUES %s
				ON CONFLICT (id) DO UPDATE SET tenant_id = excluded.tenant_id, agent_id = excluded.agent_id, started_at = excluded.started_at,
				ended_at = excluded.ended_at, outcome = excluded.outcome, log = excluded.log, entry = excluded.entry, final = excluded.final,
				summary_json = excluded.summary_json`, sessions},
			{`DELETE FROM session_tags WHERE session_id IN (%s)`, ids},
			{`DELETE FROM session_values WHERE session_id IN (%s)`, ids},
			{`INSERT INTO session_tags (session_id, tag, tenant_id, started_at) VALUES %s ON CONFLICT DO NOTHING`, tags},
			{`INSERT INTO session_values (session_id, terms, values_json) VALUES %s`, values},
		} {
			for rows := range slices.Chunk(step.rows, rowsAtOnce) {
				if _, err := c.exec(fmt.Sprintf(step.statement, placeholders(rows)), slices.Concat(rows...)...); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// Summary returns that of a session in any tenant.
func (s *Store) Summary(ctx context.Context, id string) (Summary, error) {
	return one(s.conn(ctx), (*Summary).columns, `SELECT `+summaryColumns+` FROM sessions s WHERE id = $1`, id)
}

// Unfinished lists the summaries that are not final in the logs that this replica serves: all, or those of one outcome.
func (s *Store) Unfinished(ctx context.Context, outcome string) ([]Summary, error) {
	return all(s.conn(ctx), (*Summary).columns, `SELECT `+summaryColumns+` FROM logs l CROSS JOIN sessions s
		WHERE l.replica_id = $1 AND s.log = l.name AND NOT final AND $2 IN ('', s.outcome)`, s.replica, outcome)
}

// SummariesOfLog lists a log's next thousand, by their ids.
func (s *Store) SummariesOfLog(ctx context.Context, log, afterID string) ([]Summary, error) {
	return all(s.conn(ctx), (*Summary).columns, `SELECT `+summaryColumns+` FROM sessions s WHERE log = $1 AND id > $2 ORDER BY id LIMIT 1000`, log, afterID)
}

// A Filter chooses among a tenant's sessions. Another part that is empty chooses all.
type Filter struct {
	TenantID, AgentID, Outcome string
	// Search finds at least the sessions whose id starts with it, or that have it in a text. It is in lower case.
	Search string
	// Tag counts only without Search.
	Tag string
	// Since and Before bound the time of the start.
	Since, Before time.Time
	// After, if set, is the last session of the page before.
	After *Session
	Limit int
}

// Summaries lists sessions, the latest first. Every form of the query starts at an index that fits the filter.
func (s *Store) Summaries(ctx context.Context, f Filter) ([]Summary, error) {
	// SQLite keeps the order of a CROSS JOIN. by is the table whose index has the tenant and the time.
	from, by, selected, columns := `sessions s`, "s", summaryColumns, (*Summary).columns
	var w where
	if f.Search != "" {
		hits, query := s.hits(f.Search)
		from, selected = hits+` CROSS JOIN sessions s`, selected+`, (SELECT values_json FROM session_values v WHERE v.session_id = s.id)`
		columns = func(m *Summary) []any { return append(m.columns(), &m.Values) }
		w = where{" AND s.id = hits.session_id", []any{query}}
	} else if f.Tag != "" {
		from, by, w = `session_tags t CROSS JOIN sessions s`, "t", where{" AND s.id = t.session_id AND t.tag = $1", []any{f.Tag}}
	}
	w.and(by+".tenant_id =", f.TenantID)
	w.and("s.agent_id =", f.AgentID)
	w.and("s.outcome =", f.Outcome)
	w.and(by+".started_at >=", f.Since)
	w.and(by+".started_at <", f.Before)
	if f.After != nil {
		w.args = append(w.args, f.After.StartedAt, f.After.ID)
		w.text += fmt.Sprintf(" AND %[1]s.started_at <= $%[2]d AND (%[1]s.started_at < $%[2]d OR s.id > $%[3]d)", by, len(w.args)-1, len(w.args))
	}
	return all(s.conn(ctx), columns, `SELECT `+selected+` FROM `+from+w.String()+fmt.Sprintf(" ORDER BY %s.started_at DESC, s.id LIMIT %d", by, f.Limit), w.args...)
}
