package learn

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/policy/params"
)

var (
	// A row's number stands apart, or follows ASP.NET's ctl. Django's forms have a spare row.
	rowNumber = regexp.MustCompile(`(^|[^A-Za-z\d]|ctl)(` + uuidPattern + `|[[:xdigit:]]*\d[[:xdigit:]]{7,}|\d+|__prefix__)($|[^A-Za-z\d])`)
	digits    = regexp.MustCompile(`^\d+$`)
)

// withoutRows has * for each number in a name that stands for a row or a record.
func withoutRows(name string) string {
	if !strings.ContainsAny(name, "0123456789") && !strings.Contains(name, "__prefix__") {
		return name
	}
	// Twice, since neighbours share the character between them.
	for range 2 {
		name = rowNumber.ReplaceAllString(name, "$1*$4")
	}
	return name
}

// tuples returns the JSON arrays in which a position has a meaning, such as the arguments of a call.
// In any other, the items are alike.
func tuples(names []params.Named) map[string]bool {
	found := map[string]bool{"params": true, "args": true, "params.args": true}
	kinds := map[string]string{}
	for _, p := range names {
		if p.Source != params.JSON {
			continue
		}
		steps := strings.Split(p.Path, ".")
		for i, step := range steps {
			if !digits.MatchString(step) || i == len(steps)-1 && !p.Plain {
				continue
			}
			array, kind := strings.Join(steps[:i], "."), "value"
			if i < len(steps)-1 {
				kind = map[bool]string{true: "array", false: "object"}[digits.MatchString(steps[i+1])]
			}
			// A command is often its verb, and then what it applies to.
			command := kind == "value" && step == "0" && verbs[p.Value] && !textNames[lastWord(array)]
			found[array] = found[array] || command || kinds[array] != "" && kinds[array] != kind
			kinds[array] = kind
		}
	}
	return found
}

// listedName returns the name under which an operation lists a parameter, or "" if none would be safe.
func (s *site) listedName(p params.Named, request *params.Request, tuples map[string]bool) string {
	path := p.Path
	if p.Source == params.GraphQL {
		path = strings.TrimPrefix(path, "arguments.")
	}
	// A policy would take a * for a wildcard.
	if strings.Contains(path, "*") || isBareText(p, request) {
		return ""
	}
	steps := strings.Split(path, ".")
	listed := make([]string, len(steps))
	for i, step := range steps {
		switch {
		case strings.LastIndexByte(step, '@') > 0 || policy.IsRedacted(step):
			// The name holds someone's address, whose dots hide where it begins.
			if like := request.Like(steps[0]); i > 0 && len(like) > 0 && (like[0].Name == steps[0] || strings.HasPrefix(like[0].Name, steps[0]+"[")) {
				return steps[0] + ".**"
			}
			return ""
		case p.Source == params.JSON && digits.MatchString(step) && tuples[strings.Join(steps[:i], ".")]:
			listed[i] = step
		case i == 0 && p.Source != params.JSON && digits.MatchString(step):
			// A time that keeps the request from a cache. With its first digit it allows no name of the site's.
			listed[i] = step[:1] + "*"
		case hasToken(withoutRows(step)), i > 0 && (step == "" || s.brought(folded(step)) && !codeForm.MatchString(step)):
			listed[i] = "*"
		default:
			listed[i] = withoutRows(step)
		}
	}
	name := strings.Join(listed, ".")
	// Such as a token that is a parameter's name. A wildcard for it would allow every name.
	if root := listed[0]; len(name) > 2*maxWord || name == "" ||
		strings.Contains(root, "*") && !strings.ContainsFunc(root, unicode.IsLetter) && !digits.MatchString(steps[0]) {
		return ""
	}
	return name
}

// isBareText reports whether a parameter is only some words that were sent in place of a form or a query.
func isBareText(p params.Named, request *params.Request) bool {
	if p.Source == params.JSON || p.Value != "" || !strings.Contains(p.Name, " ") {
		return false
	}
	all, _ := request.Names() // It has those that could be read.
	return !slices.ContainsFunc(all, func(other params.Named) bool { return other.Source == p.Source && other.Name != p.Name })
}

var neighbourName = regexp.MustCompile(`^(prev|next)(_\w*id)$`)

// neighbour returns next_order_id for prev_order_id, and the other way round, or "".
func neighbour(name string) string {
	m := neighbourName.FindStringSubmatch(name)
	if m == nil {
		return ""
	}
	return map[string]string{"prev": "next", "next": "prev"}[m[1]] + m[2]
}
