package scope

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A Path is a whole URL path, or a parameter's value, in which a segment may be a placeholder.
type Path []segment

// A segment is literal text, or else a placeholder with its name and perhaps a shape.
type segment struct{ text, name, shape string }

var (
	placeholderForm = regexp.MustCompile(`^\{([A-Za-z_]\w*)(?::(\w+))?\}$`)
	// Servers read 007 and 7-a as record 7, so only a shape makes a value stand for one record.
	shapes = map[string]*regexp.Regexp{
		"int":  regexp.MustCompile(`^(0|[1-9]\d*)$`),
		"uuid": regexp.MustCompile(`^(?i)[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$`),
		"text": regexp.MustCompile(`^[^/\\;%\x00-\x1f]+$`),
	}
)

// ParsePath reads one such as /invoices/{invoice:int}/pay.
func ParsePath(s string) (p Path, err error) {
	for text := range strings.SplitSeq(s, "/") {
		switch found := placeholderForm.FindStringSubmatch(text); {
		case found == nil && strings.ContainsAny(text, "{}"):
			return nil, fmt.Errorf("%s is no placeholder: one is a whole segment, such as {id} or {id:int}", text)
		case found == nil:
			p = append(p, segment{text: text})
		case found[2] != "" && shapes[found[2]] == nil:
			return nil, fmt.Errorf("%s has an unknown shape; write int, uuid or text", text)
		default:
			p = append(p, segment{name: found[1], shape: found[2]})
		}
	}
	return p, nil
}

// Shapes returns the shape of each placeholder, or "", by its name. A name that stands twice must have one value.
func (p Path) Shapes() map[string]string {
	all := map[string]string{}
	for _, s := range p {
		if s.name != "" {
			all[s.name] = s.shape
		}
	}
	return all
}

// Match reports whether a text is just as the pattern has it, and adds the placeholders' values to those given.
func (p Path) Match(text string, values map[string]string) bool {
	return p.match(strings.Split(text, "/"), values, func(s string) string { return s })
}

func (p Path) match(segments []string, values map[string]string, decode func(string) string) bool {
	return slices.EqualFunc(p, segments, func(want segment, got string) bool {
		if want.name == "" {
			return got == want.text
		}
		got = decode(got)
		if old, given := values[want.name]; given && old != got || got == "." || got == ".." || !shapes["text"].MatchString(got) {
			return false
		}
		values[want.name] = got
		return want.shape == "" || shapes[want.shape].MatchString(got)
	})
}

// Resembles reports whether some server might take a text for one that the pattern matches.
func (p Path) Resembles(text string) bool {
	loose := func(s string) []string { return strings.Split(strings.Trim(flatten(strings.TrimSpace(s)), "/"), "/") }
	var want []string
	for _, s := range p {
		if s.name != "" {
			s.text = anySegment
		}
		want = append(want, s.text)
	}
	return slices.EqualFunc(loose(strings.Join(want, "/")), loose(text), func(a, b string) bool { return a == b || a == anySegment })
}

// A Template is the address of an operation: an origin and a whole path.
type Template struct {
	base URL
	Path
	// rest is set if ** follows the pattern.
	rest bool
}

// anySegment stands for a placeholder where the path is read as a URL's.
const anySegment = "{}"

// ParseTemplate reads one such as https://erp.example.com/invoices/{invoice:int}/**.
func ParseTemplate(s string) (t Template, err error) {
	if s = strings.TrimSpace(s); strings.ContainsAny(s, "?#") {
		return t, errors.New(`it has no query; list the query's names under "query"`)
	} else if t.base, err = parseWeb(s); err != nil {
		return t, err
	}
	path, rest := strings.CutSuffix(t.base.path, "/**")
	switch {
	case t.base.socket:
		return t, errors.New("a WebSocket goes in allowed_websockets")
	case strings.ContainsAny(t.base.host, "*{}"):
		return t, errors.New("it takes no wildcard in its host; name one host")
	case strings.Contains(path, "*"):
		return t, errors.New("write {name} for one segment, and /** at the end for any rest")
	case dotSegment.MatchString(path):
		return t, errors.New("its path has a . or .. segment")
	}
	t.rest = rest
	t.Path, err = ParsePath(path)
	for i, s := range t.Path {
		t.Path[i].text = escape(s.text)
	}
	return t, err
}

// Origin returns scheme://host[:port].
func (t Template) Origin() string { return t.base.Origin() }

// Match returns the placeholders' values, each decoded once, if u is just as the template has it.
func (t Template) Match(u URL) (values map[string]string, ok bool) {
	if u.broken || u.blob || u.scheme != t.base.scheme || u.port != t.base.port || u.host != t.base.host || t.rest && climbs(u.path) {
		return nil, false
	}
	segments, values := strings.Split(u.path, "/"), map[string]string{}
	if t.rest {
		segments = segments[:min(len(segments), len(t.Path))]
	}
	return values, t.match(segments, values, Unescape)
}

// Wider reports whether t leaves open a part of the address that other spells out.
func (t Template) Wider(other Template) bool {
	if t.rest && (!other.rest || len(t.Path) < len(other.Path)) {
		return true
	}
	// They may differ by a front script or a last slash.
	mine, theirs := t.fromEnd(), other.fromEnd()
	for i, s := range mine {
		if s.name != "" && (i >= len(theirs) || theirs[i].name == "" || theirs[i].shape != s.shape && theirs[i].shape != "" && theirs[i].shape != "text") {
			return true
		}
	}
	return false
}

func (p Path) fromEnd() Path {
	p = slices.DeleteFunc(slices.Clone(p), func(s segment) bool { return s == segment{} })
	slices.Reverse(p)
	return p
}

// Pattern returns the path in the syntax of a browser's URLPattern.
func (t Template) Pattern() string {
	var parts []string
	for i, s := range t.Path {
		if parts = append(parts, patternSyntax.ReplaceAllString(s.text, `\$0`)); s.name != "" {
			parts[i] = fmt.Sprintf(":p%d", i)
		}
	}
	pattern := strings.Join(parts, "/")
	if t.rest {
		pattern += "{/*}?"
	}
	return pattern
}

var patternSyntax = regexp.MustCompile(`[:*+?(){}\\]`)
