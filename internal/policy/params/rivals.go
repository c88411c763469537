package params

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/statelock/statelock/internal/policy/scope"
)

// rival says why a server may read another value for a name than the request's parameters
// of that name give. Found is nil if it has none.
func (r *Request) rival(source Source, name string, found *Param) error {
	differs := func(p Param) bool { return found == nil || p.Value != found.Value || p.unusable != nil }
	if (source == Query || source == Form) && slices.ContainsFunc(r.cookiesLike(name), differs) {
		return errors.New("a cookie has the same name, and PHP's $_REQUEST may prefer its value")
	}
	if source != JSON {
		return nil
	}
	// Rails wraps {"amount": 5} as {"payment": {"amount": 5}}, unless the request has a "payment" of its own.
	want := strings.TrimLeft(alike(name), "/")
	for _, p := range r.params {
		if len(p.name) <= len(name) || !differs(p) {
			continue
		}
		if wrapper, rest, _ := strings.Cut(alike(p.name), "/"); strings.HasPrefix(rest, want) && r.mayWrap(wrapper) {
			return fmt.Errorf("the request also gives it within %q, which Rails prefers", wrapper)
		}
	}
	if wrapper, rest, nested := strings.Cut(name, "."); found == nil && nested && r.mayWrap(strings.ToLower(wrapper)) {
		has := func(name string) bool {
			return slices.ContainsFunc(r.params, func(p Param) bool { return p.source == JSON && p.name == name })
		}
		if has(rest) && !has(wrapper) {
			return fmt.Errorf("the request gives it outside %q, where Rails would put it", wrapper)
		}
	}
	return nil
}

// cookiesLike returns the cookies that PHP would take for a parameter.
func (r *Request) cookiesLike(name string) (like []Param) {
	root, _, _ := strings.Cut(phpName(name), "[")
	for _, header := range r.header("Cookie") {
		for cookie := range strings.SplitSeq(header, ";") {
			key, value, _ := strings.Cut(cookie, "=")
			// Only older versions decode a cookie's name.
			key = phpName(scope.Unescape(strings.TrimSpace(key)))
			if own, _, _ := strings.Cut(key, "["); own == root && (key == root || confusable(key, alike(phpName(name)))) {
				p := Param{Value: scope.Unescape(value)}
				if key != phpName(name) {
					p.unusable = errNotScalar
				}
				like = append(like, p)
			}
		}
	}
	return like
}

var (
	controllerName = regexp.MustCompile(`^[a-z][a-z_-]*$`)
	wordBreaks     = strings.NewReplacer("_", "", "-", "")
)

// mayWrap reports whether a key could be the singular of the controller that the URL's path names,
// as payment is for /payments, /payments/7/approve and /pay. Any other object is left alone, since
// {"amount": 100, "tax": {"amount": 19}} is ordinary.
func (r *Request) mayWrap(key string) bool {
	if r.controllers == nil {
		r.controllers = []string{}
		for _, path := range scope.ParseURL(r.address).Spellings() {
			words := slices.DeleteFunc(strings.Split(path, "/"), func(s string) bool { return !controllerName.MatchString(s) })
			// An id made of letters may stand between the controller and its action.
			r.controllers = append(r.controllers, words[max(len(words)-3, 0):]...)
		}
	}
	key = wordBreaks.Replace(key)
	return slices.ContainsFunc(r.controllers, func(word string) bool {
		word = wordBreaks.Replace(word)
		// The last letter may change, as in category and categories.
		stem := max(min(len(word), len(key))-1, 3)
		return len(word) >= stem && len(key) >= stem && word[:stem] == key[:stem]
	})
}

// Elsewhere lists the other parts of the request that have a name. Many servers merge them all.
func (r *Request) Elsewhere(source Source, name string) (others []Source) {
	r.parse()
	want := strings.TrimLeft(alike(name), "/")
	for _, p := range r.params {
		if source != GraphQL && p.source != GraphQL && p.source != source && !slices.Contains(others, p.source) && confusable(p.name, want) {
			others = append(others, p.source)
		}
	}
	return others
}
