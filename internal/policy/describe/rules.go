package describe

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/statelock/statelock/internal/yamlfile"
)

func isOnPage(c *node) bool {
	return !has(get(c, "trigger"), "operation") && !has(get(c, "trigger"), "request") && !has(c, "restrict_uploads")
}

// otherRules returns those that writes has not told of.
func (ps policies) otherRules() (s sentences) {
	var own []string
	for _, op := range ps.all("operations") {
		own = append(own, get(op, "name").Text)
	}
	for _, p := range ps {
		for _, phase := range []string{"pre_conditions", "post_conditions"} {
			for _, c := range items(get(p, phase)) {
				operations := texts(get(c, "trigger", "operation"))
				if operations != nil && !slices.ContainsFunc(operations, func(name string) bool { return !slices.Contains(own, name) }) {
					continue
				}
				what := occasion(c)
				if isOnPage(c) {
					what += prefixUnlessEmpty(" on pages at ", get(p, "target_url_contains").Text)
				}
				if phase == "pre_conditions" {
					s.add("%s: %s", capital(what), rule(c))
				} else {
					s.add("After %s: %s", what, strings.TrimPrefix(rule(c), "only if "))
				}
			}
		}
	}
	return s
}

func occasion(c *node) string {
	t := get(c, "trigger")
	var all []string
	for _, kind := range [][2]string{
		{"click_text", "a click on anything whose label has "}, {"click_text_exact", "a click on "},
		{"selector", "a click on the element "}, {"key", "the key "}, {"operation", "the operation "},
	} {
		if has(t, kind[0]) {
			all = append(all, kind[1]+quoted(get(t, kind[0]), "or"))
		}
	}
	if r := get(t, "request"); has(t, "request") {
		all = append(all, "any "+cmp.Or(join(texts(get(r, "method")), "or"), "request")+prefixUnlessEmpty(" to ", get(r, "url_contains").Text))
	}
	switch {
	case has(c, "restrict_uploads"):
		return "an upload"
	case has(c, "restrict_downloads"):
		return "a download"
	}
	return cmp.Or(join(all, "or"), "any action")
}

// rules has each one's meaning, given its options.
var rules = map[string]func(o *node) string{
	"deny":                func(*node) string { return "never" },
	"require_page_text":   func(o *node) string { return "only if the page shows " + quoted(get(o, "values"), "and") },
	"prohibit_page_text":  func(o *node) string { return "only if the page does not show " + quoted(get(o, "values"), "or") },
	"prohibit_click_text": func(o *node) string { return "never on anything whose label has " + quoted(get(o, "values"), "or") },
	"assert":              func(o *node) string { return "only if " + expression(get(o, "expr").Text) },
	"assert_field_equal":  func(o *node) string { return comparison(o, "==") },
	"assert_compare":      func(o *node) string { return comparison(o, get(o, "op").Text) },
	"http_assert":         func(o *node) string { return "only if the service at " + get(o, "url").Text + " agrees" },
	"visual_assert": func(o *node) string {
		return "only if a model that looks at the page agrees to " + quoted(get(o, "instruction"), "")
	},
	"limit":              limit,
	"restrict_uploads":   files,
	"restrict_downloads": files,
	"unique": func(o *node) string {
		fields := texts(get(o, "field"), get(o, "fields"))
		for i := range fields {
			fields[i] = value(fields[i])
		}
		return "only once for each value of " + join(fields, "with") + ", over all sessions"
	},
}

// rule returns a sentence, without its capital.
func rule(c *node) string {
	entry := c.Entries[slices.IndexFunc(c.Entries, func(e yamlfile.Entry) bool { return e.Key != "trigger" })]
	text := "only if the custom rule " + entry.Key + " agrees"
	if meaning := rules[entry.Key]; meaning != nil {
		text = meaning(entry.Value)
	}
	if get(entry.Value, "on_fail").Text != "review" {
		return text + "."
	}
	approval := "a reviewer approves"
	if n := cmp.Or(get(entry.Value, "approvals").Text, "1"); n != "1" {
		approval = n + " reviewers approve"
	}
	if groups := texts(get(entry.Value, "approvers")); len(groups) > 0 {
		approval = strings.Replace(approval, " approve", " from "+join(groups, "or")+" approve", 1)
	}
	if entry.Key == "deny" {
		return "only if " + approval + "."
	}
	return text + ", unless " + approval + "."
}

func comparison(o *node, op string) string {
	return "only if " + value(get(o, "left").Text) + " " + operators[op] + " " + cmp.Or(value(get(o, "right").Text), get(o, "value").Text)
}

func limit(o *node) string {
	text := strings.Replace("at most "+get(o, "max").Text+" times", " 1 times", " once", 1)
	if has(o, "sum") {
		text = "only while " + value(get(o, "sum").Text) + " adds up to at most " + get(o, "max").Text
	}
	text += prefixUnlessEmpty(" for each value of ", value(get(o, "by").Text))
	switch per := get(o, "per").Text; per {
	case "session":
		return text + " in a session. A new session starts again from nothing"
	case "day", "month":
		return text + " in a calendar " + per + prefixUnlessEmpty(" in ", get(o, "time_zone").Text)
	default:
		return text + " in any " + per
	}
}

func files(o *node) string {
	var all []string
	for _, option := range [][3]string{
		{"extensions", "the name ends in "}, {"content_types", "the type is "}, {"name_pattern", "the name matches "}, {"url_pattern", "the address matches "},
		{"max_bytes", "the file has at most ", " bytes"}, {"max_files", "there are at most ", " files"}, {"max_downloads", "there are at most ", " in a session"},
	} {
		if has(o, option[0]) {
			all = append(all, option[1]+join(texts(get(o, option[0])), "or")+option[2])
		}
	}
	return "only if " + cmp.Or(join(all, "and"), "the file can be checked")
}

var operators = map[string]string{
	"==": "is", "!=": "is not", "<=": "is at most", ">=": "is at least", "<": "is less than", ">": "is more than", "in": "is one of",
}

const operand = `"[^"\\]*"|-?[\d.]+|\[[^\[\]]*\]|[A-Za-z_](?:[\w.]|\[(?:[\w.]+|"[^"\\]*")\])*`

var (
	simple = regexp.MustCompile(`^(` + operand + `) ?(==|!=|<=|>=|<|>| in\b) ?(` + operand + `)( ?&& ?|$)`)
	keyed  = regexp.MustCompile(`^(remembered\.\w+)\[(.+)\]$`)
)

// expression puts comparisons that are joined by && into words, and quotes any other, since a loose translation would mislead.
func expression(source string) string {
	source = strings.Join(strings.Fields(source), " ")
	var parts []string
	for rest := source; rest != ""; {
		m := simple.FindStringSubmatch(rest)
		if m == nil {
			return "this holds: " + source
		}
		parts, rest = append(parts, value(m[1])+" "+operators[strings.TrimSpace(m[2])]+" "+value(m[3])), rest[len(m[0]):]
	}
	return strings.Join(parts, ", and ")
}

// value puts a field's name into words.
func value(name string) string {
	if list, isList := strings.CutPrefix(name, "["); isList {
		return strings.TrimSpace(strings.TrimSuffix(list, "]"))
	} else if m := keyed.FindStringSubmatch(name); m != nil {
		return value(m[1]) + " for " + value(m[2])
	}
	for _, source := range [][3]string{
		{"request.path.", "the ", " in the address"}, {"request.graphql.arguments.", "the request's "}, {"request.graphql.", "the GraphQL "},
		{"request.form.", "the request's "}, {"request.json.", "the request's "}, {"request.query.", "the query's "},
		{"response.json.", "the answer's "}, {"response.", "the answer's "}, {"task.", "the task's "}, {"remembered.", "the remembered "},
	} {
		if rest, found := strings.CutPrefix(name, source[0]); found {
			return source[1] + rest + source[2]
		}
	}
	return name
}
