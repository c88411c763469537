package policy

import (
	"fmt"
	"strings"

	"github.com/statelock/statelock/internal/policy/scope"
)

// Recall rebuilds a document from the fields that a record holds by name, which
// were read under the policies of was. A name that was read another way then
// stands for another value, so unknown says of each such field why it is not known.
func (a *Agent) Recall(was *Agent, url string, stored map[string]string) (doc Document, unknown map[string]string) {
	doc, unknown = Document{URL: url, Given: map[string]string{}}, map[string]string{}
	for name, value := range stored {
		if was.fieldNamed[name] == nil {
			doc.Markup = append(doc.Markup, Marked{name, value})
		}
	}
	for name := range was.fieldNamed {
		if a.fieldNamed[name] == nil {
			unknown[name] = "the record holds the old policy's field of this name"
		}
	}
	u := scope.ParseURL(url)
	for _, f := range a.fields {
		old := was.fieldNamed[f.name]
		if f.remember && (old == nil || old.source() != f.source() || old.reach() != f.reach()) {
			unknown[rememberedPrefix+f.name] = "it was not remembered in this way then"
		}
		switch {
		case !f.readableAt(u):
		case old != nil && old.source() == f.source() && old.readableAt(u):
			doc.Given[f.name] = stored[f.name]
		case f.query != nil, f.key != "" && was.fieldNamed[f.key] != nil:
			unknown[f.name] = "it was not read in this way then"
		case IsRedacted(stored[f.key]), f.key == "" && IsRedacted(url):
			unknown[f.name] = "it was redacted"
		}
	}
	return doc, unknown
}

// IsRedacted reports whether the evidence left out a part of a text.
func IsRedacted(text string) bool {
	return strings.Contains(text, "[REDACTED]") || strings.Contains(text, "[SECRET]")
}

// source is equal for two fields that take the same text from a page.
func (f *field) source() string {
	var query Query
	if f.query != nil {
		query = *f.query
		query.ID, query.Remembered = 0, false
	}
	return fmt.Sprintf("%#v %q", query, []string{f.key, f.option("pattern"), f.option("response"), f.option("json"), f.option("by")})
}

// reach is equal for two fields that are read, and remembered, on the same pages.
func (f *field) reach() string { return fmt.Sprint(f.scope.String(), f.origins, f.remember) }

func (f *field) option(key string) string {
	if _, value := f.entry.Cut(key); value != nil {
		return value.Canonical()
	}
	return ""
}

// Fingerprint is equal for two conditions that judge alike, whatever policy holds them.
func (a *Agent) Fingerprint(c Condition) string {
	parts := []string{string(c.c.phase), c.c.policy.scope.String(), c.c.entry.Canonical()}
	// Whether a request is one operation also depends on the others.
	if t := c.c.trigger.request; t != nil && (t.operations != nil || c.c.name == RuleUnlisted) {
		parts = append(parts, fmt.Sprint(a.operations.blocksReads))
		for _, op := range a.operations.all {
			parts = append(parts, op.entry.Canonical(), fmt.Sprint(a.operations.hasRules(op), a.operations.reads[op], a.operations.readsGraphQL(op)))
		}
	}
	for _, name := range c.c.fields {
		if f := a.fieldNamed[strings.TrimPrefix(name, rememberedPrefix)]; f != nil {
			parts = append(parts, f.entry.Canonical(), f.reach())
		}
	}
	return fmt.Sprintf("%q", parts)
}
