package store

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/statelock/statelock/internal/policy"
)

// countsLock is held by whatever adds to the counts or changes which controls there are.
const countsLock = "counts"

type controlID struct{ agentID, rule, name string }

// An Orphan is a control with counts that still matter, and that a rule would stop reading.
type Orphan struct {
	AgentID, Rule, Control string
	Counts                 int
	// Shared is set when other rules would go on reading it.
	Shared bool
	// Heirs are the agent's new controls of the same rule.
	Heirs []policy.Control
}

// stillCounting selects the reservations that matter at $1. The period of a limit that no load has recorded may be the longest, $2.
const stillCounting = ` FROM reservations r LEFT JOIN controls c ON c.agent_id = r.agent_id AND c.rule = r.rule AND c.control = r.control
	WHERE (r.rule = 'unique' OR r.reserved_at + COALESCE(c.period, $2) > $1)`

// Adopt makes these the only controls under which any server may count, unless that leaves orphans.
// With dryRun it only finds those.
func (s *Store) Adopt(ctx context.Context, controls []policy.Control, now time.Time, dryRun bool) (orphans []Orphan, err error) {
	err = s.locked(ctx, countsLock, func(c conn) error {
		before, err := rulesOfControls(c)
		if err != nil {
			return err
		}
		if orphans, err = findOrphans(c, before, controls, now); err != nil {
			return err
		} else if orphans != nil || dryRun {
			return errRollBack
		}
		if _, err := c.exec(`UPDATE controls SET rules = 0`); err != nil {
			return err
		}
		for _, control := range controls {
			if err := adopt(c, control, before[controlID{control.AgentID, control.Rule, control.Name}] == 0); err != nil {
				return err
			}
		}
		return nil
	})
	if errors.Is(err, errRollBack) {
		err = nil
	}
	return orphans, err
}

func adopt(c conn, control policy.Control, isNew bool) error {
	_, err := c.exec(`INSERT INTO controls (agent_id, rule, control, period, rules) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (agent_id, rule, control) DO UPDATE SET period = excluded.period, rules = excluded.rules`,
		control.AgentID, control.Rule, control.Name, control.Per.Microseconds(), len(control.Rules))
	if err != nil || !isNew {
		return err
	}
	// What a policy counted in shadow really happened. Two such policies have counted the same things, so one is enough.
	for _, name := range control.InShadow {
		moved, err := c.exec(`UPDATE reservations SET control = $1 WHERE agent_id = $2 AND rule = $3 AND control = $4`,
			control.Name, control.AgentID, control.Rule, name)
		if err != nil || moved > 0 {
			return err
		}
	}
	return nil
}

type controlCount struct {
	controlID
	n int
}

func (c *controlCount) columns() []any { return []any{&c.agentID, &c.rule, &c.name, &c.n} }

func rulesOfControls(c conn) (map[controlID]int, error) {
	rows, err := all(c, (*controlCount).columns, `SELECT agent_id, rule, control, rules FROM controls`)
	rules := map[controlID]int{}
	for _, row := range rows {
		rules[row.controlID] = row.n
	}
	return rules, err
}

func findOrphans(c conn, before map[controlID]int, controls []policy.Control, now time.Time) (orphans []Orphan, err error) {
	live, err := all(c, (*controlCount).columns, `SELECT r.agent_id, r.rule, r.control, count(*)`+stillCounting+`
		GROUP BY r.agent_id, r.rule, r.control ORDER BY r.agent_id, r.rule, r.control`, now, policy.MaxPeriod.Microseconds())
	for _, old := range live {
		orphan, rules := Orphan{AgentID: old.agentID, Rule: old.rule, Control: old.name, Counts: old.n}, 0
		for _, next := range controls {
			id := controlID{next.AgentID, next.Rule, next.Name}
			hasCounts := func(c controlCount) bool { return c.controlID == id }
			if id == old.controlID {
				rules, orphan.Shared = len(next.Rules), true
			} else if id.agentID == old.agentID && id.rule == old.rule && before[id] == 0 && !slices.ContainsFunc(live, hasCounts) {
				orphan.Heirs = append(orphan.Heirs, next)
			}
		}
		// Of an hourly and a daily limit, one may have been edited away from the total that they shared.
		if !orphan.Shared && !policy.IsShadowControl(old.name) || rules < before[old.controlID] && orphan.Heirs != nil {
			orphans = append(orphans, orphan)
		}
	}
	return orphans, err
}

// Owners lists those whose counts still matter to the controls in force.
func (s *Store) Owners(ctx context.Context, now time.Time) ([]Owner, error) {
	return all(s.conn(ctx), func(o *Owner) []any { return []any{&o.TenantID, &o.AgentID} },
		`SELECT DISTINCT r.tenant_id, r.agent_id`+stillCounting+` AND COALESCE(c.rules, 0) > 0 ORDER BY 1, 2`, now, policy.MaxPeriod.Microseconds())
}
