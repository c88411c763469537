package learn

import (
	"slices"
	"strings"

	"github.com/statelock/statelock/internal/policy"
)

// Cases returns a file for `statelock policy test`: each operation, and the nearest things that the policy must block.
func (d *Draft) Cases() (string, error) {
	agent, err := d.Agent()
	if err != nil {
		return "", err
	}
	// A change to one operation may be just what another allows.
	return "# Run these with: statelock policy test\ncases:\n" + d.cases(func(r policy.Request, rule string) bool {
		return rule != policy.RuleUnlisted || agent.Request(r, policy.Observation{}, nil).Rule == rule
	}), nil
}

// CasesUnder returns, as the items of a list, those of the cases that hold for an agent with other rules too.
func (d *Draft) CasesUnder(agent *policy.Agent) string {
	return d.cases(func(r policy.Request, rule string) bool {
		return agent.Origins().Allow(r.URL) && agent.Request(r, policy.Observation{}, nil).Rule == rule
	})
}

func (d *Draft) cases(holds func(r policy.Request, rule string) bool) string {
	var file lines
	add := func(name string, e example, rule string) {
		if !holds(e.request(), rule) {
			return
		}
		file.add("  - name: %s", scalar(name))
		file.add("    request: %s", e)
		if rule == "" {
			file.add("    expect: allow")
		} else {
			file.add("    expect: block")
			file.add("    rule: %s", rule)
		}
	}
	for _, op := range d.Operations {
		e := op.example()
		switch {
		case op.Off:
			add(op.Name+" is commented out", e, policy.RuleUnlisted)
		case op.Drop && op.Telemetry:
		case op.Drop:
			add(op.Name+" is dropped", e, policy.RuleDropped)
		default:
			add(op.Name, e, "")
			if name, changed, found := op.nearMiss(); found {
				add(op.Name+" with "+name, changed, policy.RuleUnlisted)
			}
		}
	}
	origin := slices.Concat(d.Origins, []string{"https://example.com"})[0]
	add("any other write", example{method: "POST", url: origin + "/not/listed"}, policy.RuleUnlisted)
	if d.ChangesByGET != "" {
		add("any other read", example{method: "GET", url: origin + "/not/listed"}, policy.RuleUnlisted)
	}
	return file.String()
}

// nearMiss returns the example with one thing changed.
func (op *Operation) nearMiss() (what string, e example, found bool) {
	const other = "other"
	e = op.example()
	for i, p := range op.Parameters {
		selects := slices.ContainsFunc(op.When, func(t Term) bool { return strings.HasSuffix(t.Field, "."+p.Name) })
		if p.pinned() && p.Name != "_method" || selects {
			e.body[i].value = other
			return "another " + p.Name, e, true
		}
	}
	if len(e.document) == 2 {
		e.document[1] = other
		return "another field", e, true
	}
	e.body = append(e.body, pair{other, "1"})
	return "another parameter", e, op.writesByMethod() && !op.AnyBody
}
