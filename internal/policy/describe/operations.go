package describe

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/statelock/statelock/internal/yamlfile"
)

func isDropped(op *node) bool { return isTrue(get(op, "drop")) }

func isWrite(op *node) bool {
	return slices.ContainsFunc(texts(get(op, "request", "method")), func(method string) bool { return !strings.EqualFold(method, "GET") })
}

func title(op *node) string {
	words := strings.NewReplacer("_", " ", "-", " ").Replace(get(op, "name").Text)
	return strings.ToUpper(words[:1]) + words[1:]
}

var placeholder = regexp.MustCompile(`\{(\w+)(:\w+)?\}`)

func address(url string) string {
	return strings.Replace(placeholder.ReplaceAllString(url, "<any $1>"), "/**", "/<anything>", 1)
}

func request(op *node) string {
	methods := strings.ToUpper(strings.Join(texts(get(op, "request", "method")), "/"))
	if methods == "" {
		methods = "anything"
	}
	text := methods + " to " + address(get(op, "request", "url").Text)
	for _, item := range items(get(op, "query")) {
		for _, pin := range item.Entries {
			text += ", with " + pin.Key + " " + address(quoted(pin.Value, "or"))
		}
	}
	return text
}

// on returns the conditions under a key that an operation triggers.
func (ps policies) on(op *node, key string) []*node {
	return slices.DeleteFunc(ps.all(key), func(c *node) bool {
		return !slices.Contains(texts(get(c, "trigger", "operation")), get(op, "name").Text)
	})
}

func (ps policies) isDenied(op *node) bool {
	return slices.ContainsFunc(ps.on(op, "pre_conditions"), func(c *node) bool { return has(c, "deny") && get(c, "deny", "on_fail").Text != "review" })
}

// forbidden returns the operations that are dropped or denied, with all that tells them from others at their address.
func (ps policies) forbidden() (s sentences) {
	for _, op := range ps.all("operations") {
		var terms []string
		if when := get(op, "when").Text; when != "" {
			terms = append(terms, expression(when))
		}
		for _, item := range items(get(op, "parameters")) {
			for _, pin := range item.Entries {
				terms = append(terms, pin.Key+" is "+quoted(pin.Value, "or"))
			}
		}
		if what := request(op) + prefixUnlessEmpty(" where ", strings.Join(terms, ", and ")); isDropped(op) {
			s.add("Send %s. That fails quietly.", what)
		} else if ps.isDenied(op) {
			s.add("%s: %s.", title(op), what)
		}
	}
	return s
}

func (ps policies) writes() (s sentences) {
	for _, op := range ps.all("operations") {
		if isDropped(op) || ps.isDenied(op) {
			continue
		}
		item := Item{Text: title(op) + ": " + request(op) + "."}
		detail := func(format string, args ...any) { item.Details = append(item.Details, fmt.Sprintf(format, args...)) }
		if get(op, "for").Text == "person" {
			detail("Only while a person has control, who confirms it each time.")
		}
		if when := get(op, "when").Text; when != "" {
			detail("Only where %s.", expression(when))
		}
		var open []string
		for _, key := range []string{"query", "parameters"} {
			if list := get(op, key); list.Kind == yamlfile.Scalar {
				open = append(open, map[string]string{"query": "any query", "parameters": "any body"}[key])
				continue
			}
			for _, name := range items(get(op, key)) {
				if name.Kind == yamlfile.Scalar && !slices.Contains(open, name.Text) {
					open = append(open, name.Text)
				}
				for _, pin := range name.Entries {
					if key == "parameters" {
						detail("%s can only be %s.", pin.Key, quoted(pin.Value, "or"))
					}
				}
			}
		}
		if open != nil {
			detail("It is free to fill in only %s.", join(open, "and"))
		}
		rules := ps.on(op, "pre_conditions")
		for _, c := range rules {
			detail("%s", capital(rule(c)))
		}
		if len(rules) == 0 && isWrite(op) && slices.ContainsFunc(ps.all("pre_conditions"), func(c *node) bool { return has(get(c, "trigger"), "request") }) {
			detail("It has no rule of its own. Those on requests, below, may apply to it.")
		} else if len(rules) == 0 && isWrite(op) {
			detail("No rule limits how often, or checks the values.")
		}
		for _, c := range ps.on(op, "post_conditions") {
			detail("Afterwards, %s", strings.TrimPrefix(rule(c), "only if "))
		}
		if rejected := get(op, "rejected_when").Text; rejected != "" {
			detail("It counts as not done if %s.", expression(rejected))
		}
		s = append(s, item)
	}
	return s
}

func capital(s string) string { return strings.ToUpper(s[:1]) + s[1:] }
