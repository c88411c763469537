package policy

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"hash/maphash"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/andybalholm/cascadia"

	"github.com/statelock/statelock/internal/policy/params"
	"github.com/statelock/statelock/internal/policy/scope"
	"github.com/statelock/statelock/internal/yamlfile"
)

// Fields that are read from what a site's server answered. Each source is matched as an operation is.

var jsonPathForm = regexp.MustCompile(`^[^.\[\]]+(\.[^.\[\]]+)*$`)

// responseField completes a field that has the key "response".
func (l *loader) responseField(p *policy, f *field, spec *fieldSpec) {
	at := spec.Pos
	for _, key := range []string{"key", "from_url", "frame", "visible", "url_contains", "allowed_origins"} {
		if at.Has(key) {
			l.fail(at.Key(key), `%q is for a page's field, and this one has "response"`, key)
		}
	}
	if at.Has("remember") && !spec.Remember {
		l.fail(at.Key("remember"), `a field with "response" is always remembered`)
	}
	f.remember = true
	for _, n := range itemsOf(cmp.Or(spec.Response, &yamlfile.Node{Pos: at.Key("response")})) {
		f.sources = append(f.sources, l.source(p, f, n))
	}
	var err error
	switch f.jsonPath = params.PathOf(spec.JSON); {
	case (spec.JSON == "") == (spec.Selector == ""):
		l.fail(at, `a field with "response" needs either "json", a path, or "selector"; quote a selector that starts with #`)
	case spec.Selector != "":
		l.readOptions(spec)
		if f.served, err = cascadia.Compile(spec.Selector); err != nil {
			l.fail(at.Key("selector"), "invalid selector: %v", err)
		}
	case !jsonPathForm.MatchString(f.jsonPath) || strings.HasPrefix(f.jsonPath, "$"):
		l.fail(at.Key("json"), `write a path such as amount, lines.0.total or, for a list, lines.*.total`)
	case spec.Attribute != "":
		l.fail(at.Key("attribute"), `"attribute" needs a selector`)
	case at.Has("read") && (spec.Read != "list" || !f.holdsItems()):
		l.fail(at.Key("read"), `with "json", a * in the path makes a list, as in lines.*.total, and nothing else can be read`)
	}
}

func (l *loader) source(p *policy, f *field, n *yamlfile.Node) *operation {
	var spec struct {
		URL        string         `yaml:"url,required"`
		Method     *yamlfile.Node `yaml:"method"`
		Query      *yamlfile.Node `yaml:"query"`
		Parameters *yamlfile.Node `yaml:"parameters"`
		When       string         `yaml:"when"`
	}
	op := &operation{name: "behind the field " + f.name, policy: p, entry: n, shapes: map[string]string{}}
	if !l.decode(n, "a response", &spec) {
		return op
	}
	if op.methods = l.methods(spec.Method); op.methods == nil {
		op.methods = []string{"GET"}
	}
	l.address(op, n.Pos, spec.URL)
	l.parameters(op, spec.Query, spec.Parameters, spec.When)
	if op.when != nil && slices.ContainsFunc(op.when.Fields(), func(name string) bool { return strings.HasPrefix(name, "request.graphql") }) {
		l.fail(n.Pos.Key("when"), `with aliases the sender chooses what a GraphQL answer calls its values; pin the whole document, as in parameters: [query: "...", variables.id]`)
	}
	return op
}

// A Source is a request whose answer some fields are read from.
type Source struct {
	url string
	// request is a hash of all that was asked.
	request uint64
	fields  []*field
	// keys holds those that the request gives, by field.
	keys map[*field]string
}

// SourceAddresses lists the addresses whose answers fields are read from.
func (a *Agent) SourceAddresses() (all []scope.Template) {
	for _, f := range a.fields {
		for _, op := range f.sources {
			all = append(all, op.address)
		}
	}
	return all
}

func (a *Agent) nearSource(u scope.URL) bool {
	return slices.ContainsFunc(a.SourceAddresses(), func(t scope.Template) bool {
		_, matches := t.Match(u)
		return matches
	})
}

// cacheBuster is jQuery's.
var cacheBuster, requestSeed = regexp.MustCompile(`[?&]_=\d+$`), maphash.MakeSeed()

// Source returns nil unless a field is read from the request's answer.
func (a *Agent) Source(req Request) *Source {
	if req.Method == "HEAD" || !a.nearSource(scope.ParseURL(req.URL)) {
		return nil
	}
	source, l := &Source{url: req.URL, keys: map[*field]string{}}, &listing{operations: new(operations), scene: newScene(a, Observation{}, nil)}
	r := judging(req)
	overrides, err := r.params.MethodOverrides()
	for _, f := range a.fields {
		for _, op := range f.sources {
			in := l.as(r, op)
			if err != nil || in.fit(append([]string{r.method}, overrides...)) != nil {
				continue
			}
			for _, name := range op.keyFields(f.requestKey) {
				if key := in.Field(name); key.Found {
					source.keys[f] = key.Text
				}
			}
			if _, has := source.keys[f]; has || f.requestKey == "" {
				source.fields = append(source.fields, f)
				break
			}
		}
	}
	if source.fields == nil {
		return nil
	}
	source.request = maphash.Bytes(requestSeed, fmt.Appendf(nil, "%s %s %v %s", req.Method, cacheBuster.ReplaceAllString(req.URL, ""), req.Given, req.Body))
	return source
}

// Read returns what to remember of an answer, given what is remembered so far. A 200 that
// lacks a value takes the last one away. Any other answer only explains why there is none.
func (s *Source) Read(r Response, mem Memory, at time.Time) Memory {
	found, body := Memory{}, newBody(r)
	kept := Remembered{URL: s.url, Source: "response", CapturedAt: at}
	if r.Status != 200 {
		body.problem = fmt.Sprintf("the site answered with status %d", r.Status)
	} else if r.Unread == "" {
		kept.BodySHA256 = fmt.Sprintf("%x", sha256.Sum256(r.Body))
	}
	for _, f := range s.fields {
		entries, earlier := f.entries(body.read), s.gave(f, mem)
		if r.Status != 200 && earlier != nil {
			continue
		}
		for _, name := range earlier {
			if _, given := entries[name]; !given {
				found[name] = s.takeAway(mem[name], kept, body.doubtsKeys(f, entries[f.name].Problem))
			}
		}
		for name, v := range entries {
			if f.requestKey != "" {
				name = KeyedName(name, s.keys[f])
			}
			if kept.Value, kept.Number, kept.Problem = v.Text, v.plain, ""; !v.Found {
				kept.Value, kept.Problem = "", cmp.Or(v.Problem, notInAnswer)
			}
			old, known := mem[name]
			if kept.requests = old.requests; !slices.Contains(old.requests, s.request) {
				kept.requests = append([]uint64{s.request}, old.requests[:min(len(old.requests), maxGivers)]...)
			}
			if r.Status == 200 || !known || old.Problem != "" {
				found[name] = kept
			}
		}
		// An earlier answer's problem says nothing of the keys that this one lacks.
		if _, failed := found[f.name]; f.by != nil && !failed && mem[f.name].Problem != "" {
			found[f.name] = Remembered{URL: s.url, Source: kept.Source, CapturedAt: at}
		}
	}
	return found
}

// maxGivers bounds the requests that are kept for a key, as of searches that all find it.
const maxGivers = 32

// gave lists the entries of a field with another for its key that the same request has given before.
func (s *Source) gave(f *field, mem Memory) (names []string) {
	if f.by == nil {
		return nil
	}
	for name, old := range mem {
		if slices.Contains(old.requests, s.request) && strings.HasPrefix(name, f.name+"[") {
			names = append(names, name)
		}
	}
	return names
}

// takeAway returns what is kept of a key that has left this request's answer. While another has it, it may have only changed pages.
func (s *Source) takeAway(old, now Remembered, doubt string) Remembered {
	now.Value, now.Number, now.Problem, now.requests = "", false, doubt, old.requests
	if doubt != "" {
		return now
	}
	now.Problem, now.requests = notInAnswer, slices.DeleteFunc(slices.Clone(old.requests), func(r uint64) bool { return r == s.request })
	if len(now.requests) > 0 {
		now.Problem = "one answer no longer has it, and another that had it has not been asked for again"
	}
	return now
}

// doubtsKeys says, given the problem of all an answer's keys, why it does not show that one has gone.
// Only other keys or an empty array do. It might else be an error's, or a sign-in page.
func (b *body) doubtsKeys(f *field, problem string) string {
	if list, _, many := strings.Cut(f.by.jsonPath, "*"); problem == "" || many && b.isEmptyList(list) {
		return ""
	}
	return problem + ", so its earlier keys are in doubt"
}

func (b *body) isEmptyList(path string) bool {
	root, _ := b.json()
	list := root.At(path)
	return list != nil && list.IsList && len(list.Items) == 0
}

// read takes a field from the body.
func (b *body) read(f *field) Value {
	if f.served != nil {
		return f.extract(b.selected(f))
	}
	root, problem := b.json()
	if problem != "" {
		return Value{Problem: problem}
	}
	nodes := root.All(f.jsonPath)
	if len(nodes) > maxItems {
		return Value{Problem: fmt.Sprintf("it has more than %d items", maxItems)}
	}
	items, numbers, texts := make([]string, len(nodes)), false, false
	for i, n := range nodes {
		if n == nil {
			continue
		} else if !n.Single() {
			return Value{Problem: "it is a JSON object or array, not one value"}
		}
		numbers, texts = numbers || n.Number, texts || !n.Number && n.Text != ""
		if items[i] = n.Text; f.holdsItems() {
			items[i] = oneLine(n.Text)
		}
	}
	if numbers && texts && f.locale != nil {
		return Value{Problem: "it has both numbers and texts, and its locale would misread the numbers"}
	}
	v := f.extract(Reading{Value: strings.Join(items, listSeparator), Found: true})
	v.plain = numbers && !texts
	return v
}
