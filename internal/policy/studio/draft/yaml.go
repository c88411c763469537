package draft

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"

	"github.com/statelock/statelock/internal/yamlfile"
)

type field struct {
	name, selector, scope string
	isList, remember      bool
}

// An entry is one condition.
type entry struct {
	// scope is empty for a request rule, which any policy may hold.
	scope string
	post  bool
	// trigger is nil for a rule that needs none.
	trigger *yaml.Node
	rule    string
	options *yaml.Node
	why     string
}

// add reports whether the entry is new.
func (w *writer) add(e entry) bool {
	if slices.ContainsFunc(w.entries, func(other entry) bool { other.why = e.why; return reflect.DeepEqual(other, e) }) {
		return false
	}
	w.entries = append(w.entries, e)
	return true
}

// word is a name or a number of the draft's own making. Any other text goes through quote.
func word(s string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: s} }

func quote(s string) *yaml.Node { return yamlfile.Quoted(s).Node() }

func list(texts ...string) *yaml.Node {
	n := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
	for _, text := range texts {
		n.Content = append(n.Content, quote(text))
	}
	return n
}

// inline returns a mapping on one line, from its keys and values in turn.
func inline(content ...*yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.MappingNode, Style: yaml.FlowStyle, Content: content}
}

func values(texts ...string) *yaml.Node { return inline(word("values"), list(texts...)) }

// set adds to a mapping, and returns the new key.
func set(mapping *yaml.Node, key string, value *yaml.Node) *yaml.Node {
	name := word(key)
	mapping.Content = append(mapping.Content, name, value)
	return name
}

// setList adds a list to a mapping, unless it is empty.
func setList(mapping *yaml.Node, key string, items []*yaml.Node) {
	if len(items) > 0 {
		set(mapping, key, &yaml.Node{Kind: yaml.SequenceNode, Content: items})
	}
}

// comment returns text that stays within one line of comment.
func comment(text string) string {
	return "# " + strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
}

// operationsMark holds the place of the operations, which come as text.
const operationsMark = "operations_here"

func (w *writer) text() (string, error) {
	// With no step to put a rule on, it is the policy that `statelock policy learn` writes.
	if w.listed != nil && w.good == nil && w.entries == nil {
		return w.listed.Policy(w.AgentID), nil
	}
	data, err := yamlfile.Marshal(w.document())
	if w.listed == nil {
		return string(data), err
	}
	const indent = "    "
	return strings.Replace(string(data), "\n"+indent+operationsMark+": x\n", "\n"+w.listed.RequestKeys(indent), 1), err
}

func (w *writer) document() *yaml.Node {
	var todo []string
	for _, n := range w.notes {
		if !n.Done {
			todo = append(todo, comment(fmt.Sprintf("TODO, run %d, step %d: %s", n.Run, n.Step, n.Text)))
		}
	}
	var policies []*yaml.Node
	for i, scope := range w.scopes() {
		policies = append(policies, w.policy(scope, i == 0))
	}
	root := &yaml.Node{Kind: yaml.MappingNode, HeadComment: strings.Join(todo, "\n")}
	setList(root, "policies", policies)
	return root
}

// policy returns one scope's policy. The first also holds what belongs to no scope.
func (w *writer) policy(scope string, first bool) *yaml.Node {
	p := &yaml.Node{Kind: yaml.MappingNode}
	set(p, "agent_id", quote(w.AgentID))
	if scope != "" {
		set(p, "target_url_contains", quote(scope))
	}
	if first && w.origins != nil {
		key := set(p, "allowed_origins", list(w.origins...))
		key.HeadComment = "# Add the origins that these sites load scripts or data from. A replay lists them."
	}
	if first && w.listed != nil {
		set(p, operationsMark, word("x"))
	}
	var fields, pre, post []*yaml.Node
	if first {
		for _, f := range w.fields {
			fields = append(fields, f.node(scope, w.origins))
		}
	}
	for _, e := range w.entries {
		switch belongs := e.scope == scope || e.scope == "" && first; {
		case belongs && e.post:
			post = append(post, e.node())
		case belongs:
			pre = append(pre, e.node())
		}
	}
	setList(p, "fields", fields)
	setList(p, "pre_conditions", pre)
	setList(p, "post_conditions", post)
	return p
}

func (e entry) node() *yaml.Node {
	n := &yaml.Node{Kind: yaml.MappingNode}
	if e.why != "" {
		n.HeadComment = comment(e.why)
	}
	if e.trigger != nil {
		set(n, "trigger", e.trigger)
	}
	set(n, e.rule, e.options)
	return n
}

// scopes returns the scope of each policy. Every site gets one, so that agent code is guarded there.
func (w *writer) scopes() []string {
	var all []string
	add := func(scope string) {
		if scope != "" && !slices.Contains(all, scope) {
			all = append(all, scope)
		}
	}
	for _, site := range w.origins {
		add(cmp.Or(w.Scope, site+"/"))
	}
	for _, e := range w.entries {
		add(e.scope)
	}
	if all == nil {
		return []string{w.Scope}
	}
	return all
}

func (f field) node(policyScope string, origins []string) *yaml.Node {
	n := inline(word("name"), word(f.name), word("selector"), quote(f.selector))
	if f.isList {
		set(n, "read", word("list"))
	}
	if f.scope != policyScope {
		set(n, "url_contains", quote(f.scope))
	}
	if f.remember && origin(f.scope) == "" {
		set(n, "allowed_origins", list(origins...))
	}
	if f.remember {
		set(n, "remember", word("true"))
	}
	return n
}
