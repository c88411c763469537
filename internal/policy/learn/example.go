package learn

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/statelock/statelock/internal/policy"
)

// An example is a request that is made up from names and values.
type example struct {
	method, url string
	// override is the method that it asks for in a header.
	override string
	json     bool
	body     []pair
	// document is a GraphQL operation's type and field, whose arguments are then in body.
	document []string
}

type pair struct{ name, value string }

var (
	placeholderValues = map[string]string{"int": "7", "uuid": "7b1e4f0a-5c3d-4e2b-9a68-0d5f2c7e1a34", "text": "A-7"}
	wildcardValues    = strings.NewReplacer(".**", ".0", "*", "0")
)

// example returns a request that the operation allows. It has none of the run's values but the pinned ones.
func (op *Operation) example() example {
	values := map[string]string{}
	fill := func(text string) string {
		return placeholder.ReplaceAllStringFunc(text, func(found string) string {
			m := placeholder.FindStringSubmatch(found)
			values[m[1]] = placeholderValues[m[2]]
			return values[m[1]]
		})
	}
	methods := slices.Concat(op.Methods, []string{"POST"})
	e := example{method: methods[0], url: strings.Replace(fill(op.URL), "/**", "/x", 1), json: op.JSON || op.GraphQL}
	query := url.Values{}
	for _, p := range op.Query {
		if p.pinned() {
			query.Set(p.Name, fill(p.Values[0]))
		}
	}
	for _, t := range op.When {
		if name, isGraphQL := strings.CutPrefix(t.Field, "request.graphql."); !isGraphQL {
			values[strings.TrimPrefix(strings.TrimPrefix(t.Field, "request.json."), "request.form.")] = t.Values[0]
		} else if name == "type" {
			e.document = slices.Insert(e.document, 0, t.Values[0])
		} else {
			e.document = append(e.document, t.Values[0])
		}
	}
	valueOf := func(p Parameter) string {
		if p.pinned() {
			return p.Values[0]
		} else if p.Name == "_method" {
			return methods[max(len(methods)-2, 0)]
		}
		return cmp.Or(values[p.Name], "1")
	}
	for _, p := range op.Query {
		if !p.pinned() {
			query.Set(wildcardValues.Replace(p.Name), valueOf(p))
		}
	}
	for _, p := range op.Parameters {
		e.body = append(e.body, pair{wildcardValues.Replace(p.Name), valueOf(p)})
	}
	if len(query) > 0 {
		e.url += "?" + strings.ReplaceAll(query.Encode(), "%2F", "/")
	}
	if len(op.Methods) > 1 && !query.Has("_method") && !slices.ContainsFunc(e.body, func(p pair) bool { return p.name == "_method" }) {
		e.override = op.Methods[1]
	}
	return e
}

// A tree is a JSON value with its members in order. A leaf has none.
type tree struct {
	name, value string
	members     []*tree
}

func (t *tree) set(path, value string) {
	for step := range strings.SplitSeq(path, ".") {
		i := slices.IndexFunc(t.members, func(m *tree) bool { return m.name == step })
		if i < 0 {
			i, t.members = len(t.members), append(t.members, &tree{name: step})
		}
		t = t.members[i]
	}
	t.value = value
}

// write gives JSON, or YAML, by how it is told to write a name and a value.
func (t *tree) write(name, value func(string) string) string {
	var items, members []string
	for i, m := range t.members {
		text := value(m.value)
		if m.members != nil {
			text = m.write(name, value)
		}
		if members = append(members, name(m.name)+": "+text); m.name == strconv.Itoa(i) {
			items = append(items, text)
		}
	}
	if len(items) == len(members) && items != nil {
		return "[" + strings.Join(items, ", ") + "]"
	}
	return "{" + strings.Join(members, ", ") + "}"
}

func (e example) tree() *tree {
	root := &tree{}
	if len(e.document) != 2 {
		for _, p := range e.body {
			if e.json {
				root.set(p.name, p.value)
			} else if !slices.ContainsFunc(root.members, func(m *tree) bool { return m.name == p.name }) {
				root.members = append(root.members, &tree{name: p.name, value: p.value})
			}
		}
		return root
	}
	var arguments []string
	root.set("query", "")
	for _, p := range e.body {
		name, _, _ := strings.Cut(p.name, ".")
		if name == "extensions" {
			root.set(p.name, p.value)
			continue
		}
		arguments = with(arguments, name+": $"+name)
		root.set("variables."+p.name, p.value)
	}
	field := e.document[1]
	if arguments != nil {
		field += "(" + strings.Join(arguments, ", ") + ")"
	}
	root.set("query", e.document[0]+" { "+field+" }")
	return root
}

const overrideHeader = "X-HTTP-Method-Override"

func (e example) request() policy.Request {
	r := policy.Request{Method: e.method, URL: e.url, Headers: map[string]string{}}
	if e.override != "" {
		r.Headers[overrideHeader] = e.override
	}
	if root := e.tree(); root.members != nil && e.json {
		r.Body, r.Headers["Content-Type"] = []byte(root.write(jsonString, jsonString)), "application/json"
	} else if root.members != nil {
		pairs := make([]string, len(root.members))
		for i, m := range root.members {
			pairs[i] = url.QueryEscape(m.name) + "=" + url.QueryEscape(m.value)
		}
		r.Body, r.Headers["Content-Type"] = []byte(strings.Join(pairs, "&")), formType
	}
	return r
}

// String returns the request as a case has it.
func (e example) String() string {
	text := "{method: " + scalar(e.method) + ", url: " + scalar(e.url)
	if e.override != "" {
		text += ", headers: {" + overrideHeader + ": " + scalar(e.override) + "}"
	}
	if root := e.tree(); root.members != nil && e.json {
		text += ", json: " + root.write(scalar, scalar)
	} else if root.members != nil {
		text += ", form: " + root.write(scalar, scalar)
	}
	return text + "}"
}
