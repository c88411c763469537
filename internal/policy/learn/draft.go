package learn

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/policy/scope"
)

// A Draft is what one or more runs showed. It can be kept as JSON.
type Draft struct {
	Origins []string `json:"origins"`
	// Wanted holds the origins that only blocked requests went to.
	Wanted     []string     `json:"wanted,omitempty"`
	Sockets    []string     `json:"sockets,omitempty"`
	Operations []*Operation `json:"operations"`
	// ChangesByGET is the URL of a GET that changed something, or "".
	ChangesByGET string   `json:"changes_by_get,omitempty"`
	Notes        []string `json:"notes,omitempty"`

	// allowed holds the origins of telemetry that the policy which is being updated has a use for.
	allowed []string
}

// Join returns the draft that allows what each of several does.
func Join(drafts ...*Draft) (*Draft, error) {
	joined, operations := &Draft{}, operationSet{}
	for _, d := range drafts {
		if d == nil || slices.ContainsFunc(d.Operations, isBroken) {
			return nil, errors.New("what was learned of a run cannot be read; add or replay the run again")
		}
		joined.Origins, joined.Wanted = with(joined.Origins, d.Origins...), with(joined.Wanted, d.Wanted...)
		joined.Sockets, joined.Notes = with(joined.Sockets, d.Sockets...), with(joined.Notes, d.Notes...)
		joined.ChangesByGET = max(joined.ChangesByGET, d.ChangesByGET)
		for _, op := range d.Operations {
			operations.add(op)
		}
	}
	joined.Operations = operations.list
	joined.finish()
	return joined, nil
}

func isBroken(op *Operation) bool {
	return op == nil || op.Methods == nil && !op.Drop || slices.ContainsFunc(op.When, func(t Term) bool { return len(t.Values) == 0 }) ||
		slices.ContainsFunc(slices.Concat(op.Query, op.Parameters), func(p Parameter) bool { return p.pinned() && len(p.Values) == 0 })
}

// finish settles what depends on more than one operation.
func (d *Draft) finish() {
	d.Wanted = slices.DeleteFunc(d.Wanted, func(origin string) bool { return slices.Contains(d.Origins, origin) })
	var all operationSet
	for _, op := range d.Operations {
		origin := scope.ParseURL(op.URL).Origin()
		needed := slices.Contains(d.Origins, origin) || slices.Contains(d.allowed, origin)
		// Dropping wins, and must not take in what the job needs.
		hides := func(other *Operation) bool {
			return !other.Drop && !other.Off && op.When == nil && strings.HasPrefix(other.place(), op.place()) && (op.Telemetry || slices.Contains(other.Methods, op.Methods[0]))
		}
		switch {
		case op.Telemetry && !needed:
			op.URL = origin + "/**"
		case op.Telemetry && (strings.HasSuffix(op.URL, "/**") || slices.ContainsFunc(d.Operations, hides)):
			continue
		case op.Drop && slices.ContainsFunc(d.Operations, hides):
			op.Drop = false
		}
		all.add(op)
	}
	// A request that a rule blocked may be one that is listed anyway.
	d.Operations = slices.DeleteFunc(all.list, func(op *Operation) bool { return op.Off && all.allows(*op) })
	rank := func(op *Operation) int { return slices.Index([]bool{op.Off, op.Drop, true}, true) }
	slices.SortStableFunc(d.Operations, func(a, b *Operation) int { return rank(b) - rank(a) })
	d.rename(nil)
}

var numberedName = regexp.MustCompile(`_\d+$`)

// rename gives each operation a name that no other has, and that is not taken.
func (d *Draft) rename(taken []string) {
	for _, op := range d.Operations {
		base := numberedName.ReplaceAllString(op.Name, "")
		op.Name = base
		for n := 2; slices.Contains(taken, op.Name); n++ {
			op.Name = fmt.Sprint(base, "_", n)
		}
		taken = append(taken, op.Name)
	}
}

// Agent returns one that has the draft as its policy.
func (d *Draft) Agent() (*policy.Agent, error) {
	const id = "learned"
	set, err := policy.Load(policy.File{Name: "policy.yaml", Data: []byte(d.Policy(id))})
	if err != nil {
		return nil, err
	}
	agent, _ := set.Agent(id)
	return agent, nil
}

// An Unlisted is one of a draft's writes that a policy does not list.
type Unlisted struct {
	// What has its method, its URL and the name of its call.
	What string
	// Request is one like it, as a case of `statelock policy test` has it.
	Request string
}

// Unlisted returns those that an agent's operations lack.
func (d *Draft) Unlisted(agent *policy.Agent) (writes []Unlisted) {
	for _, op := range d.Operations {
		if e := op.example(); !op.Drop && !op.Off && agent.Request(e.request(), policy.Observation{}, nil).Rule == policy.RuleUnlisted {
			what := slices.Concat(op.Methods[:1], []string{op.URL}, op.selectors())
			for _, p := range op.Parameters {
				if p.pinned() {
					what = append(what, "("+p.Name+": "+strings.Join(p.Values, ", ")+")")
				}
			}
			writes = append(writes, Unlisted{strings.Join(what, " "), e.String()})
		}
	}
	return writes
}

// Remarks returns what the person should know before relying on the draft.
func (d *Draft) Remarks() []string {
	remarks := slices.Clone(d.Notes)
	for _, op := range d.Operations {
		for _, note := range op.remarks() {
			remarks = append(remarks, op.Name+": "+note)
		}
	}
	if d.Sockets != nil {
		remarks = append(remarks, "The run opened a WebSocket. "+socketRemark)
	}
	return remarks
}
