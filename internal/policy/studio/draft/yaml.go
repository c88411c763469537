package draft

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

type field struct {
	name, selector, scope string
	isList, remember      bool
}

// An entry is one condition. Trigger and options are in YAML.
type entry struct {
	// scope is empty for a request rule, which any policy may hold.
	scope                  string
	post                   bool
	trigger, rule, options string
	why                    string
}

// add reports whether the entry is new.
func (w *writer) add(e entry) bool {
	if slices.ContainsFunc(w.entries, func(other entry) bool { other.why = e.why; return other == e }) {
		return false
	}
	w.entries = append(w.entries, e)
	return true
}

// quote writes any text as one YAML scalar. YAML reads every escape that Go writes.
func quote(s string) string { return strconv.Quote(s) }

func list(texts []string) string {
	items := make([]string, len(texts))
	for i, text := range texts {
		items[i] = quote(text)
	}
	return "[" + strings.Join(items, ", ") + "]"
}

func values(texts ...string) string { return "{values: " + list(texts) + "}" }

// Comment returns text that stays within one line of comment.
func Comment(text string) string {
	return "# " + strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
}

func (w *writer) yaml() string {
	var out strings.Builder
	line := func(indent int, format string, args ...any) {
		fmt.Fprintf(&out, strings.Repeat(" ", indent)+format+"\n", args...)
	}
	for _, n := range w.notes {
		if !n.Done {
			line(0, "%s", Comment(fmt.Sprintf("TODO, run %d, step %d: %s", n.Run, n.Step, n.Text)))
		}
	}
	line(0, "policies:")
	for i, scope := range w.scopes() {
		line(2, "- agent_id: %s", quote(w.AgentID))
		if scope != "" {
			line(4, "target_url_contains: %s", quote(scope))
		}
		if i == 0 && w.origins != nil {
			line(4, "# Add the origins that these sites load scripts or data from. A replay lists them.")
			line(4, "allowed_origins: %s", list(w.origins))
		}
		if i == 0 && w.fields != nil {
			line(4, "fields:")
			for _, f := range w.fields {
				line(6, "- {%s}", f.options(scope, w.origins))
			}
		}
		for _, key := range []string{"pre_conditions", "post_conditions"} {
			due := slices.DeleteFunc(slices.Clone(w.entries), func(e entry) bool {
				return e.post != (key == "post_conditions") || e.scope != scope && (e.scope != "" || i > 0)
			})
			if len(due) > 0 {
				line(4, "%s:", key)
			}
			for _, e := range due {
				if e.why != "" {
					line(6, "%s", Comment(e.why))
				}
				if e.trigger == "" {
					line(6, "- %s: %s", e.rule, e.options)
				} else {
					line(6, "- trigger: %s\n        %s: %s", e.trigger, e.rule, e.options)
				}
			}
		}
	}
	return out.String()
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

func (f field) options(policyScope string, origins []string) string {
	options := "name: " + f.name + ", selector: " + quote(f.selector)
	if f.isList {
		options += ", read: list"
	}
	if f.scope != policyScope {
		options += ", url_contains: " + quote(f.scope)
	}
	if f.remember && origin(f.scope) == "" {
		options += ", allowed_origins: " + list(origins)
	}
	if f.remember {
		options += ", remember: true"
	}
	return options
}
