package learn

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/statelock/statelock/internal/evidence/scrub"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/policy/params"
)

// A gap is a name, or a pinned name's value, that a listed operation lacks.
type gap struct {
	operation, key, name string
	// values is set for a name that is pinned already, or is to be.
	values  []string
	pinned  bool
	blocked bool
	// doubt is set for a name that may be a choice, and is to be left open.
	doubt bool
}

// lacks reports whether a call needs an operation of its own. One that is nearly a listed operation
// widens that, since a second operation at its address would not be under its rules.
func (r *Run) lacks(c *call, op *Operation) bool {
	if r.under == nil || !r.under.HasOperations() {
		return true
	}
	found := r.under.Gap(c.Method, c.URL, c.params)
	// Dropping wins, so it would take in the operations at its address.
	if found.Listed || op.Drop && found.Taken {
		return false
	} else if found.Operation == "" || c.unparsed != nil || op.Drop {
		if found.Rules != nil && !op.Drop {
			op.turnOff("A server may take this for " + strings.Join(found.Rules, " or ") + ", whose rules would not apply to it.")
		}
		return true
	}
	for _, p := range c.all {
		g := gap{operation: found.Operation, key: "parameters", name: p.listed, blocked: c.Blocked}
		if p.Source == params.Query {
			g.key = "query"
		}
		if pin := found.Pins[p.Named]; pin != "" && p.role != notKept {
			// Its value may have been typed, and is then not written down.
			typed := c.signsIn || c.site.controls.get(withoutRows(p.Name)) == textInput || scrub.IsCredential(p.Name, p.Value)
			if g.name, g.pinned = pin, true; p.role >= choice || p.role == blank || !typed && (c.site.offers(p.Value) || codeForm.MatchString(p.Value) && !looksLikeID(p.Value)) {
				g.values = []string{p.Value}
			}
		} else if !slices.Contains(found.Names, p.Named) || p.listed == "" {
			continue
		} else if p.role >= choice && p.Source != params.Query {
			g.values = []string{p.Value}
		} else {
			g.doubt = p.role >= choice || c.mayChoose(p)
		}
		r.noteGap(g)
	}
	return false
}

func (r *Run) noteGap(g gap) {
	i := slices.IndexFunc(r.gaps, func(other gap) bool {
		return other.operation == g.operation && other.key == g.key && other.name == g.name && other.blocked == g.blocked
	})
	if i < 0 && len(r.gaps) < maxParameters {
		r.gaps = append(r.gaps, g)
	} else if i >= 0 && len(r.gaps[i].values) < maxValues {
		r.gaps[i].values = with(r.gaps[i].values, g.values...)
	}
}

func (g gap) String() string {
	if g.values != nil {
		return scalar(g.name) + ": " + flow(g.values)
	} else if g.pinned {
		return "another value of " + scalar(g.name)
	}
	return scalar(g.name)
}

// Update returns a policy file with what the run needed added to it. All else in the file stays as it is.
// What only blocked requests asked for is added as comments.
func (r *Run) Update(file policy.File, agentID string) (updated []byte, d *Draft, err error) {
	if d, err = r.Draft(); err != nil {
		return nil, nil, err
	}
	doc, err := openDocument(file.Data, agentID)
	if err != nil {
		return nil, nil, err
	}
	d.rename(doc.operationNames())
	for _, g := range r.gaps {
		// What a session that was not blocked asked for too is added anyway.
		if i := slices.IndexFunc(r.gaps, func(other gap) bool {
			return !other.blocked && other.String() == g.String() && other.operation == g.operation
		}); i < 0 || !g.blocked {
			doc.widen(g)
		}
	}
	doc.addOrigins(d)
	doc.addOperations(d)
	if file.Data = doc.bytes(); doc.unchanged() {
		return file.Data, d, nil
	}
	if _, err := policy.LoadAsEnforced(file); err != nil {
		return nil, nil, fmt.Errorf("the file is laid out so that adding to it would break it, and was left as it is; learn into a new file with --out, and copy from that: %w", err)
	}
	return file.Data, d, nil
}

func (doc *document) operationNames() (names []string) {
	for _, op := range doc.operations() {
		if _, name := member(op, "name"); name != nil {
			names = append(names, name.Value)
		}
	}
	return names
}

// operations returns the agent's, as they are written.
func (doc *document) operations() (all []*yaml.Node) {
	for _, p := range doc.policies {
		if _, list := member(p, "operations"); list != nil {
			all = append(all, list.Content...)
		}
	}
	return all
}

// widen adds to a listed operation, or says in a comment what it lacks.
func (doc *document) widen(g gap) {
	operations := doc.operations()
	i := slices.IndexFunc(operations, func(op *yaml.Node) bool {
		_, name := member(op, "name")
		return name != nil && name.Value == g.operation
	})
	if i < 0 {
		doc.remark(doc.policy, fmt.Sprintf("TODO: %s also needs %s in %q.", g.operation, g, g.key))
		return
	}
	op := operations[i]
	key, list := member(op, g.key)
	var pin *yaml.Node
	if list != nil && g.pinned {
		for _, item := range list.Content {
			for j, item := 0, resolved(item); item.Kind == yaml.MappingNode && j < len(item.Content); j += 2 {
				if params.PathOf(item.Content[j].Value) == g.name {
					pin = item.Content[j+1]
				}
			}
		}
	}
	switch anchor := doc.anchors[cmp.Or(pin, list, op)]; {
	case g.blocked:
		doc.remark(op, fmt.Sprintf("Only a blocked request had %s in %q.", g, g.key))
	case anchor != "" || g.pinned && (pin == nil || pin.Kind != yaml.SequenceNode || g.values == nil):
		doc.remark(op, fmt.Sprintf("TODO: a session needed %s in %q of %s. %s", g, g.key, g.operation, doc.byHand(anchor)))
	case g.pinned:
		doc.extend(pin, each(g.values, scalar)...)
	case key != nil:
		doc.extend(list, g.String())
	default:
		doc.addList(op, g.key, g.String())
	}
	if g.doubt && !g.blocked {
		doc.remark(op, pinRemark(g.name+" of "+g.operation))
	}
}

// byHand ends a TODO for what was not added, because of an anchor if one is given.
func (doc *document) byHand(anchor string) string {
	if anchor == "" {
		return "Add it by hand."
	}
	_, id := member(doc.policy, "agent_id")
	return fmt.Sprintf("Add it by hand: under &%s for all that share the anchor, or to a copy for the agent %s.", anchor, id.Value)
}

func (doc *document) addOrigins(d *Draft) {
	var list *yaml.Node
	for _, p := range slices.Backward(doc.policies) {
		if _, found := member(p, "allowed_origins"); found != nil {
			list = found
		}
	}
	switch {
	case d.Origins == nil || list == nil:
		// Without the key, the operations name their origins.
	case doc.anchors[list] != "":
		doc.remark(doc.policy, "TODO: a session needed "+flow(d.Origins)+" in allowed_origins. "+doc.byHand(doc.anchors[list]))
	default:
		doc.extend(list, each(d.Origins, scalar)...)
	}
	if len(d.Wanted) > 0 {
		doc.remark(doc.policy, "Only blocked requests went to "+strings.Join(d.Wanted, ", "))
	}
	if d.Sockets != nil {
		doc.remark(doc.policy, "A session wanted allowed_websockets: "+flow(d.Sockets)+". "+socketRemark)
	}
}

func (doc *document) addOperations(d *Draft) {
	// An earlier update may have written it already.
	d.Operations = slices.DeleteFunc(d.Operations, func(op *Operation) bool {
		return op.Off && doc.hasComment(op.lines()[1:]...)
	})
	if len(d.Operations) == 0 {
		return
	}
	added := d.operations()
	active := slices.ContainsFunc(d.Operations, func(op *Operation) bool { return !op.Off })
	key, list := member(doc.policy, "operations")
	var indented lines
	indented.nest("  ", added)
	switch anchor := doc.anchors[cmp.Or(list, doc.policy)]; {
	case anchor != "" && active:
		var todo lines
		todo.comment("TODO: a session needed what follows in operations. " + doc.byHand(anchor))
		todo.nest("# ", added)
		doc.insertAbove(doc.policy, todo)
	case anchor != "":
		doc.insertAbove(doc.policy, added)
	case key == nil && active:
		doc.insertAfter(doc.policy, doc.policy.Column, append(lines{"operations:"}, indented...))
	case key == nil:
		doc.insertAfter(doc.policy, doc.policy.Column, added)
	case len(list.Content) == 0 && active:
		doc.removeEmptyList(list)
		fallthrough
	case len(list.Content) == 0:
		doc.insertAfter(list, key.Column, indented)
	default:
		doc.insertAfter(list, list.Column, added)
	}
}

var errNoPolicy = errors.New("the agent's policy is not written out in the file's list of policies")
