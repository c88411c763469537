package learn

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/policy/params"
	"github.com/statelock/statelock/internal/policy/scope"
)

// An address is a path with a placeholder for each record in it.
type address struct {
	path string
	// values holds what the placeholders stood for, by their names.
	values map[string]string
}

const uuidPattern = `[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}`

var (
	intForm  = regexp.MustCompile(`^(0|[1-9]\d*)$`)
	uuidForm = regexp.MustCompile(`^` + uuidPattern + `$`)
	// An id has a number that stands apart or is long, or is a run of hexadecimal, or is too mixed for a name.
	numbered = regexp.MustCompile(`(^|[^A-Za-z\d])\d+($|[^A-Za-z\d])|\d{3}|^[[:xdigit:]]{16,}$|\d[A-Za-z]+\d|([a-z][A-Z]{2,}[a-z].*){2}|@`)
	// A short code is an id in capitals, as A17, and after a collection as A7 or inv17 too.
	shortCode        = regexp.MustCompile(`^([A-Z]{1,3}\d\d[A-Z]?|\d\d[A-Z])$`)
	codeOfCollection = regexp.MustCompile(`^([A-Z]{1,3}\d|[A-Za-z]{0,3}\d\d[A-Za-z]?)$`)
	// technical holds the versions and terms that are no record's id. A longVersion is one only after a word of versionRoots.
	technical    = regexp.MustCompile(`^((v\d\d?|V\d)([a-z_]\w*)?|(?i:v?\d\d?(\.\d{1,3}){1,2}|sha\d+|x509|utf-?\d+|i18n|l10n|s3|ec2|mp[34]|md5))$`)
	longVersion  = regexp.MustCompile(`(?i)^(v?\d+(\.\d+)+|v\d+\w*|\d{4}-\d\d(-\d\d)?)$`)
	versionRoots = set(`api asset build cdn css dist js lib rest static`)
)

// looksLikeID reports whether a text stands for one record of many, or for a session.
func looksLikeID(text string) bool {
	return numbered.MatchString(text) || policy.IsRedacted(text) || hasToken(text)
}

var longRun = regexp.MustCompile(`[A-Za-z\d]{16,}`)

// hasToken reports whether a text has a long run of random letters in both cases. That falls into short
// words that nobody could say, as a programmer's abbreviations do too, but those have no lone letter.
func hasToken(text string) bool {
	return slices.ContainsFunc(longRun.FindAllString(text, -1), func(run string) bool {
		words, unspoken, lone := wordsOf(run), 0, false
		for _, word := range words {
			if lone = lone || len(word) == 1; !strings.ContainsAny(word, "aeiouy") {
				unspoken++
			}
		}
		return len(run) < 4*len(words) && unspoken >= 2 && lone
	})
}

// NamesRecord reports whether a path's segment looks like a record's id, given the one before it.
func NamesRecord(segment, previous string) bool { return new(site).shapeOf(segment, previous) != "" }

// shapeOf returns that of the placeholder for a segment, or "" if the segment is the site's own word.
func (s *site) shapeOf(segment, previous string) string {
	text, afterCollection := folded(segment), isPlural(lastWord(previous))
	term := technical.MatchString(segment) || longVersion.MatchString(segment) && (previous == "" || versionRoots[lastWord(previous)])
	switch {
	case intForm.MatchString(segment):
		if strings.EqualFold(previous, "api") && len(segment) == 1 {
			return ""
		}
		return "int"
	case uuidForm.MatchString(segment):
		return "uuid"
	case text == "" || verbs[text] || term && !afterCollection:
		return ""
	case !term && (shortCode.MatchString(segment) || afterCollection && codeOfCollection.MatchString(segment)):
		return "text"
	// One word in the plural is a collection's, even if someone typed it too.
	case looksLikeID(segment), s.brought(text) && (!isPlural(text) || text != segment):
		return "text"
	case afterCollection && !isPlural(text) && (s.typed.has(text) || s.served.has(recordID(segment))):
		return "text"
	// What is searched for may be typed nowhere but into the path.
	case searchWords[strings.ToLower(previous)] && !s.served.has(text):
		return "text"
	}
	return ""
}

func recordID(value string) string { return "\x00id\x00" + value }

// address returns that of a URL. request, if set, has the parameters that the placeholders' names must agree with.
func (s *site) address(u scope.URL, request *params.Request) address {
	a := address{values: map[string]string{}}
	a.path = s.generalize(strings.TrimPrefix(u.Address(), u.Origin()), scope.Unescape, request, a.values)
	return a
}

// generalize adds the values of the placeholders that it makes to those given.
func (s *site) generalize(path string, decode func(string) string, request *params.Request, values map[string]string) string {
	segments, previous := strings.Split(path, "/"), ""
	for i, segment := range segments {
		text := decode(segment)
		shape := s.shapeOf(text, previous)
		// No placeholder matches these, and what follows may be a session's id.
		if strings.ContainsAny(text, ";*{}") || text == "." || text == ".." || shape != "" && strings.ContainsAny(text, `/\%`) {
			return strings.Join(append(segments[:i], "**"), "/")
		}
		if shape == "" {
			previous = text
			s.served.add(folded(text))
			continue
		}
		name := placeholderName(text, previous, request, values)
		segments[i], values[name], previous = "{"+name+":"+shape+"}", text, "*"
	}
	return strings.Join(segments, "/")
}

// placeholderName prefers that of a parameter which repeats the value, since the policy then holds the two equal.
func placeholderName(value, previous string, request *params.Request, taken map[string]string) string {
	like := func(string) []params.Named { return nil }
	if request != nil {
		like = request.Like
	}
	words := wordsOf(previous)
	noun := "record"
	if len(words) > 0 && !verbs[words[len(words)-1]] {
		noun = singular(words[len(words)-1])
	}
	// An expression could not name a placeholder by a word of its own language.
	if reserved[noun] {
		noun += "_id"
	}
	free := func(name string) bool {
		return taken[name] == "" && !slices.ContainsFunc(like(name), func(p params.Named) bool { return !p.Plain || p.Value != value })
	}
	for _, name := range []string{"id", noun + "_id"} {
		if like(name) != nil && free(name) {
			return name
		}
	}
	name := noun
	if !free(name) {
		name += "_id"
	}
	for n := 2; !free(name); n++ {
		name = fmt.Sprint(noun, "_", n)
	}
	return name
}

var reserved = set("as break const continue else false for function if import in let loop namespace null package return true var void while")

var placeholder = regexp.MustCompile(`\{(\w+):(\w+)\}`)
