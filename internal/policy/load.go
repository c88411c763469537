// Package policy reads policy files and decides whether an action or a request
// keeps to them. Deciding is pure: the same policy, observation and action give
// the same verdict, with no clock, disk or browser involved. Begin with Load.
package policy

import (
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"github.com/statelock/statelock/internal/policy/scope"
	"github.com/statelock/statelock/internal/yamlfile"
)

// A File is the content of one policy file. Errors call it by Name.
type File struct {
	Name string
	Data []byte
	// Recorded marks a copy from the evidence. It may leave out what its release did not ask for.
	Recorded bool
}

// A Set holds the policies of every agent. It never changes once loaded.
type Set struct {
	agents map[string]*Agent
	files  []File
	calls  []Call
}

// Agent returns the policies of one agent, if it has any.
func (s *Set) Agent(id string) (*Agent, bool) {
	a, ok := s.agents[id]
	return a, ok
}

// Files returns the files that the set was loaded from. The caller must not change them.
func (s *Set) Files() []File { return s.files }

// Load reads policy files, in order, as one set. The error lists every fault
// of every file, each with its place.
func Load(files ...File) (*Set, error) { return newLoader().load(files) }

// A loader gathers the policies, and the faults, of all files.
type loader struct {
	agents map[string]*Agent
	ids    map[string]yamlfile.Pos
	// later holds the checks that need all of an agent's policies.
	later, fieldsLater []func()
	errs               []error
	calls              []Call
	// unknownRule is set once an entry names a rule that is not registered.
	unknownRule bool
	// enforceAll is set by LoadAsEnforced, and survey by Schema.
	enforceAll bool
	survey     *survey
	// recorded is that of the file being read.
	recorded bool
}

func newLoader() *loader {
	return &loader{agents: map[string]*Agent{}, ids: map[string]yamlfile.Pos{}}
}

func (l *loader) load(files []File) (*Set, error) {
	for _, f := range files {
		l.file(f)
	}
	// A check may add another. Those of fields come first, since a rule's need to know what each holds.
	l.later = append(l.fieldsLater, l.later...)
	for i := 0; i < len(l.later); i++ {
		l.later[i]()
	}
	if err := yamlfile.Join(l.errs...); err != nil {
		return nil, err
	}
	for _, a := range l.agents {
		a.files = files
		a.prepareRequests()
		a.joinOrigins()
	}
	return &Set{agents: l.agents, files: files, calls: l.calls}, nil
}

func (l *loader) fail(at yamlfile.Pos, format string, args ...any) {
	l.errs = append(l.errs, at.Errorf(format, args...))
}

// decode reads one part of a policy, and reports whether it was free of faults.
func (l *loader) decode(n *yamlfile.Node, what string, into any) bool {
	if l.survey != nil {
		l.survey.types[what] = reflect.TypeOf(into).Elem()
	}
	before := len(l.errs)
	if err := n.Decode(what, into); err != nil {
		l.errs = append(l.errs, err)
	}
	return len(l.errs) == before
}

// choice checks that a key, if given, has one of the known values.
func (l *loader) choice(at yamlfile.Pos, key, value string, known ...string) {
	if l.survey != nil {
		l.survey.choices[key] = known
	}
	for _, k := range known {
		if value == k || value == "" {
			return
		}
	}
	l.errs = append(l.errs, at.Key(key).Unknown(key, value, known))
}

func (l *loader) scope(at yamlfile.Pos, key, text string) scope.Scope {
	s, err := scope.Parse(text)
	if err != nil {
		l.fail(at.Key(key), "%q: %v", key, err)
	}
	return s
}

func (l *loader) file(f File) {
	l.recorded = f.Recorded
	root, err := yamlfile.Parse(f.Name, f.Data)
	l.errs = append(l.errs, err)
	if root == nil {
		return
	}
	// A key such as "shared: &checks" exists only to be referred to.
	for _, e := range root.Entries {
		if e.Value.Anchored && e.Key != "policies" && e.Key != "version" {
			root, _ = root.Cut(e.Key)
		}
	}
	var spec struct {
		Version  string           `yaml:"version"`
		Policies []*yamlfile.Node `yaml:"policies,required"`
	}
	l.decode(root, "the file", &spec)
	l.choice(root.Pos, "version", spec.Version, "1")
	if entries(spec.Policies) > maxEntries {
		l.fail(root.Pos.Key("policies"), "the file has more than %d policies, operations, fields and rules once aliases are expanded; split it", maxEntries)
		return
	}
	for _, n := range spec.Policies {
		if n.Kind != yamlfile.Null {
			l.policy(n)
		}
	}
}

// maxEntries bounds the work of loading, since each entry may have a pattern or an expression to compile.
const maxEntries = 5000

func entries(policies []*yamlfile.Node) int {
	n := len(policies)
	for _, p := range policies {
		for _, key := range []string{"operations", "fields", "pre_conditions", "post_conditions"} {
			if _, list := p.Cut(key); list != nil {
				n += len(list.Items)
			}
		}
	}
	return n
}

type policySpec struct {
	Pos     yamlfile.Pos     `yaml:"-"`
	ID      string           `yaml:"id"`
	AgentID string           `yaml:"agent_id,required"`
	Scope   string           `yaml:"target_url_contains"`
	Mode    string           `yaml:"mode"`
	Mask    []string         `yaml:"mask"`
	Task    []string         `yaml:"task"`
	Fields  []*yamlfile.Node `yaml:"fields"`
	Pre     []*yamlfile.Node `yaml:"pre_conditions"`
	Post    []*yamlfile.Node `yaml:"post_conditions"`
	Keep    bool             `yaml:"keep_files"`
	Guard   guardSpec        `yaml:",inline"`
	Access  accessSpec       `yaml:",inline"`
	Writes  operationsSpec   `yaml:",inline"`
}

var idForm = regexp.MustCompile(`^[A-Za-z0-9_.:#-]{1,100}$`)

func (l *loader) policy(n *yamlfile.Node) {
	var spec policySpec
	decoded := l.decode(n, "a policy", &spec)
	if decoded && strings.TrimSpace(spec.AgentID) == "" {
		l.fail(spec.Pos.Key("agent_id"), `"agent_id" needs a value`)
	}
	a := l.agents[spec.AgentID]
	if a == nil {
		a = &Agent{fieldNamed: map[string]*field{}}
		l.agents[spec.AgentID] = a
	}
	p := &policy{id: spec.ID, at: spec.Pos, scope: l.scope(spec.Pos, "target_url_contains", spec.Scope)}
	p.keepFiles = spec.Keep
	p.origins.name(p.scope.Origins()...)
	a.policies, a.sources = append(a.policies, p), append(a.sources, source{p, n})

	if p.id == "" {
		p.id = fmt.Sprintf("%s#%d", spec.AgentID, len(a.policies)+len(a.shadows))
	} else if !idForm.MatchString(p.id) {
		l.fail(spec.Pos.Key("id"), "an id has at most 100 letters, digits and characters among _ . : # -")
	}
	if other, taken := l.ids[p.id]; taken {
		l.fail(spec.Pos.Key("id"), "the id %q is already used at %s", p.id, other)
	} else {
		l.ids[p.id] = spec.Pos.Key("id")
	}

	// What restricts the agent goes to judge, and what it is granted to a.
	judge := a
	l.choice(spec.Pos, "mode", spec.Mode, "enforce", "shadow")
	if p.shadow = spec.Mode == "shadow"; p.shadow && !l.enforceAll {
		judge = l.shadow(a, p)
	}
	l.guard(a, judge, p, spec.Pos, spec.Guard)
	l.access(judge, p, spec.Pos, spec.Access, decoded)
	l.requestAccess(a, p, spec.Access.Requests)
	l.mask(a, p, n, spec.Mask)
	l.task(judge, spec.Pos, spec.Task)
	l.operations(a, judge, p, n, spec.Writes)
	for _, n := range spec.Fields {
		l.field(a, p, n)
	}
	for _, n := range spec.Pre {
		switch c := l.condition(a, p, Pre, n); {
		case c == nil:
		case c.trigger.request != nil:
			judge.requestRules = append(judge.requestRules, c)
			p.origins.name(c.trigger.request.scope.Origins()...)
			p.requestsReadText = p.requestsReadText || c.readsText
		default:
			p.pre = append(p.pre, c)
		}
	}
	for _, n := range spec.Post {
		if c := l.condition(a, p, Post, n); c != nil && c.trigger.request != nil {
			judge.answerRules = append(judge.answerRules, c)
		} else if c != nil {
			p.post = append(p.post, c)
		}
	}
}
