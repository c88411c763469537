package learn

import (
	"cmp"
	"slices"
	"strings"

	"github.com/statelock/statelock/internal/policy/scope"
)

// filler is what addresses and methods have that says nothing of what they do.
var filler = set(`admin ajax api aspx call cgi common do html index js jsp json jsonrpc model php rest rpc v wp`)

func tellingWords(s string) []string {
	return slices.DeleteFunc(wordsOf(s), func(w string) bool { return filler[w] })
}

// route returns the operation's path, or the one in its query.
func (op *Operation) route() string {
	for _, p := range op.Query {
		if p.pinned() && routeNames[p.Name] {
			return p.Values[0]
		}
	}
	return strings.TrimPrefix(op.URL, scope.ParseURL(op.URL).Origin())
}

// selectors returns the values that say which call of its URL the operation is.
func (op *Operation) selectors() (values []string) {
	for _, p := range op.Query {
		if p.pinned() && (selectorNames[p.Name] || likelySelectorNames[p.Name]) {
			values = append(values, p.Values[0])
		}
	}
	for _, t := range op.When {
		if t.Field != graphQLType && !strings.HasSuffix(t.Field, persistedQuery) {
			values = append(values, t.Values[0])
		}
	}
	return values
}

func (op *Operation) words() []string {
	return tellingWords(placeholder.ReplaceAllString(op.route(), "") + " " + strings.Join(op.selectors(), " "))
}

// verb returns the word for the change that the operation's selector or the end of its path names, or "".
func (op *Operation) verb() string {
	segments := slices.DeleteFunc(strings.Split(placeholder.ReplaceAllString(op.route(), ""), "/"), func(s string) bool { return s == "" })
	for _, text := range append(op.selectors(), segments[max(len(segments)-1, 0):]...) {
		if words := tellingWords(text); len(words) > 0 && !readingVerbs[words[0]] {
			if verb := cmp.Or(only(changingVerbs, words[0]), only(changingVerbs, words[len(words)-1])); verb != "" {
				return verb
			}
		}
	}
	return ""
}

func only(words map[string]bool, word string) string {
	if words[word] {
		return word
	}
	return ""
}

// name returns one such as pay_invoice.
func (c *call) name(op *Operation) string {
	var segments []string
	for segment := range strings.SplitSeq(placeholder.ReplaceAllString(op.route(), ""), "/") {
		if words := tellingWords(segment); len(words) > 0 {
			segments = append(segments, strings.Join(words, "_"))
		}
	}
	segments = append([]string{"", ""}, segments...)
	last, before := segments[len(segments)-1], segments[len(segments)-2]
	selected := slices.Compact(tellingWords(strings.Join(op.selectors(), " ")))
	selected = selected[max(len(selected)-3, 0):]
	words := wordsOf(last)
	ofRecord, method := strings.HasSuffix(strings.TrimSuffix(op.route(), "/"), "}"), c.methods[len(c.methods)-1]

	var parts []string
	switch {
	case c.signsIn || slices.Contains(selected, "login"):
		parts = []string{"sign_in"}
	case c.looksUp:
		parts = []string{"look_up"}
	case len(selected) == 1 && verbs[selected[0]]:
		parts = []string{selected[0], singular(last)}
	case len(selected) > 0:
		parts = selected
	case len(words) == 1 && verbs[last] && (c.write || changingVerbs[last]):
		parts = []string{last, singular(before)}
	case !c.write && ofRecord:
		parts = []string{"read", singular(last)}
	case !c.write:
		parts = []string{"read", cmp.Or(last, "home")}
	case len(words) > 0 && verbs[words[0]]:
		parts = words
	case method == "DELETE":
		parts = []string{"delete", singular(last)}
	case ofRecord || method == "PUT" || method == "PATCH":
		if last == "me" {
			last = "own_" + before
		}
		parts = []string{"update", singular(last)}
	case isPlural(last):
		parts = []string{"add", singular(last)}
	default:
		parts = []string{cmp.Or(last, strings.ToLower(method))}
	}
	name := strings.Trim(strings.Join(parts, "_"), "_")
	return name[:min(len(name), 40)]
}
