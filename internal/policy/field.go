package policy

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/andybalholm/cascadia"

	"github.com/statelock/statelock/internal/policy/amount"
	"github.com/statelock/statelock/internal/policy/pattern"
	"github.com/statelock/statelock/internal/policy/scope"
	"github.com/statelock/statelock/internal/yamlfile"
)

// A field is a named value that a policy says how to read. It comes from the answers to
// its sources, if any. On a page it comes from query if that is set, else from the markup key, else from the URL.
type field struct {
	name     string
	at       yamlfile.Pos
	entry    *yamlfile.Node
	query    *Query
	key      string
	pattern  *pattern.Pattern
	locale   *amount.Locale
	scope    scope.Scope
	origins  scope.Origins
	remember bool
	maxAge   time.Duration
	// unredacted is set by redact: false.
	unredacted bool

	// sources are the requests whose answers hold it, at jsonPath or where served matches.
	sources  []*operation
	jsonPath string
	served   cascadia.Selector
	// A keyed field has a value for each of by's, or for each of a request's placeholder or parameter.
	keyed      bool
	by         *field
	requestKey string
}

type fieldSpec struct {
	Pos       yamlfile.Pos  `yaml:"-"`
	Name      string        `yaml:"name,required"`
	Selector  string        `yaml:"selector"`
	Key       string        `yaml:"key"`
	FromURL   bool          `yaml:"from_url"`
	Attribute string        `yaml:"attribute"`
	Frame     string        `yaml:"frame"`
	Visible   bool          `yaml:"visible"`
	Read      string        `yaml:"read"`
	Pattern   string        `yaml:"pattern"`
	Locale    string        `yaml:"locale"`
	Scope     string        `yaml:"url_contains"`
	Origins   scope.Origins `yaml:"allowed_origins"`
	Remember  bool          `yaml:"remember"`
	MaxAge    string        `yaml:"max_age"`
	Redact    *bool         `yaml:"redact"`

	Response *yamlfile.Node `yaml:"response"`
	JSON     string         `yaml:"json"`
	By       string         `yaml:"by"`
}

func (l *loader) field(a *Agent, p *policy, n *yamlfile.Node) {
	if n.Kind == yamlfile.Null {
		return
	}
	var spec fieldSpec
	decoded := l.decode(n, "a field", &spec)
	at := spec.Pos
	f := &field{name: spec.Name, at: at, entry: n, key: spec.Key, scope: p.scope, origins: spec.Origins, remember: spec.Remember}
	if other := a.fieldNamed[f.name]; other != nil && f.name != "" {
		l.fail(at.Key("name"), "this agent already has a field %q, at %s", f.name, other.at)
	}
	a.fields, a.fieldNamed[f.name] = append(a.fields, f), f
	if !decoded {
		return
	}

	if !nameForm.MatchString(f.name) {
		l.fail(at.Key("name"), "a field's name has letters, digits and _, and does not start with a digit")
	}
	if at.Has("response") {
		l.responseField(p, f, &spec)
	} else {
		l.fieldSource(&spec)
	}
	if at.Has("by") {
		l.fieldsLater = append(l.fieldsLater, func() { l.by(a, f, spec.By) })
	}
	l.maxAge(f, &spec)
	f.unredacted = spec.Redact != nil && !*spec.Redact
	if spec.Selector != "" {
		f.query = &Query{
			ID: len(a.fields), Selector: spec.Selector, Attribute: spec.Attribute,
			Frame: spec.Frame, Visible: spec.Visible, Read: cmp.Or(spec.Read, "text"), Remembered: f.remember,
		}
	}
	if spec.Pattern != "" {
		var err error
		if f.pattern, err = pattern.Compile(spec.Pattern); err != nil {
			l.fail(at.Key("pattern"), "invalid pattern: %v", err)
		}
	}
	f.locale = l.locale(at, spec.Locale)
	if spec.Scope != "" {
		f.scope = l.scope(at, "url_contains", spec.Scope)
	}
	p.origins.name(f.origins...)
	p.origins.name(f.scope.Origins()...)
	if f.remember && f.sources == nil && len(f.origins) == 0 && !f.scope.Absolute() {
		l.fail(at.Key("remember"), "any site could supply this remembered field; "+
			"give it allowed_origins, or a url_contains that starts with https://host")
	}
}

func (l *loader) fieldSource(spec *fieldSpec) {
	sources := 0
	for _, given := range []bool{strings.TrimSpace(spec.Selector) != "", spec.Key != "", spec.FromURL} {
		if given {
			sources++
		}
	}
	switch {
	case spec.Pos.Has("json"):
		l.fail(spec.Pos.Key("json"), `"json" needs "response", the request whose answer holds it`)
	case sources != 1:
		l.fail(spec.Pos, `a field needs exactly one of selector, key and from_url; quote a selector that starts with #`)
	default:
		l.readOptions(spec)
	}
}

func (l *loader) readOptions(spec *fieldSpec) {
	l.choice(spec.Pos, "read", spec.Read, "text", "count", "length", "list")
	for key, given := range map[string]bool{
		"attribute": spec.Attribute != "", "frame": spec.Frame != "",
		"visible": spec.Visible, "read": spec.Read != "" && spec.Read != "text",
	} {
		if given && spec.Selector == "" {
			l.fail(spec.Pos.Key(key), "%q needs a selector", key)
		}
	}
	if spec.Read == "count" && spec.Attribute != "" {
		l.fail(spec.Pos.Key("attribute"), `"read: count" reads no attribute; add [%s] to the selector instead`, spec.Attribute)
	}
}

func (l *loader) locale(at yamlfile.Pos, name string) *amount.Locale {
	if name == "" {
		return nil
	}
	locale, err := amount.ParseLocale(name)
	if err != nil {
		l.fail(at.Key("locale"), "%v", err)
	}
	return locale
}

// readableAt is as generous as the scope of the rules that read the field.
func (f *field) readableAt(u scope.URL) bool {
	return f.sources == nil && f.scope.Covers(u) && (len(f.origins) == 0 || f.origins.Has(u))
}

func (f *field) rememberedAt(u scope.URL) bool {
	return f.remember && f.sources == nil && f.scope.Grants(u) && (len(f.origins) == 0 || f.origins.Has(u))
}

// read takes the field from a document in its scope.
func (f *field) read(doc *Document) Value {
	if given, ok := doc.Given[f.name]; ok {
		return Value{Text: given, Found: strings.TrimSpace(given) != "", locale: f.locale, list: f.holdsItems()}
	}
	reading := Reading{Value: doc.URL, Found: true}
	if f.query != nil {
		reading = doc.Readings[f.query.ID]
	} else if f.key != "" {
		reading = marked(doc, f.key)
	}
	v := f.extract(reading)
	v.entered = reading.Entered
	return v
}

// extract applies the field's pattern. An empty value is missing, since that is how a page looks before its data has arrived.
func (f *field) extract(reading Reading) Value {
	if !reading.Found || reading.Problem != "" {
		return Value{Problem: reading.Problem}
	}
	raw := reading.Value
	if f.pattern != nil && raw != "" {
		if f.holdsItems() {
			return f.extractItems(raw)
		}
		value, found, err := f.pattern.Extract(raw)
		if err != nil {
			return Value{Problem: err.Error()}
		} else if !found {
			return Value{Problem: "its pattern did not match"}
		}
		raw = value
	}
	return Value{Text: raw, Found: strings.TrimSpace(raw) != "", locale: f.locale, list: f.holdsItems()}
}

// marked reads the last element with a data-statelock-key.
func marked(doc *Document, key string) Reading {
	for _, m := range slices.Backward(doc.Markup) {
		if m.Key == key {
			return Reading{Value: m.Value, Found: true, Entered: slices.Contains(doc.EnteredKeys, key)}
		}
	}
	return Reading{}
}

// Fields returns every field that a document has, by name: its markup, and the
// policy fields in scope there. Markup never stands in for a policy field.
func (a *Agent) Fields(doc Document) map[string]string {
	values := map[string]string{}
	for _, m := range doc.Markup {
		if a.fieldNamed[m.Key] == nil {
			values[m.Key] = m.Value
		}
	}
	u := scope.ParseURL(doc.URL)
	for _, f := range a.fields {
		if !f.readableAt(u) {
			continue
		}
		if v := f.read(&doc); v.Found {
			values[f.name] = v.Text
		}
	}
	return values
}

func (a *Agent) queries(u scope.URL) []Query {
	var queries []Query
	for _, f := range a.fields {
		if f.query != nil && f.readableAt(u) {
			queries = append(queries, *f.query)
		}
	}
	return queries
}
