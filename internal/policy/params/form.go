package params

import (
	"errors"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/statelock/statelock/internal/policy/scope"
)

func urlEncoded(source Source, encoded string) ([]Param, error) {
	if strings.Count(encoded, "&")+strings.Count(encoded, ";") > maxParams {
		return nil, errTooMany
	}
	var found []Param
	position := -1
	add := func(pair string, shadow bool) {
		if pair == "" {
			return
		}
		name, value, _ := strings.Cut(strings.ReplaceAll(pair, "+", " "), "=")
		p := Param{source: source, name: scope.Unescape(name), Value: scope.Unescape(value), shadow: shadow, fragment: shadow}
		// Go drops a pair with a stray %, and Express leaves all its escapes undecoded. Express also ends a name at ]=.
		p.unusable = doubt(p.Value, position)
		if _, err := url.PathUnescape(pair); err != nil || strings.Contains(value, "]=") {
			p.unusable = errors.New("it holds a % or ]= that is not escaped, and servers differ on those")
		}
		found = append(found, p)
		if p.name = wideEscape.ReplaceAllStringFunc(name, unescapeWide); p.name != name {
			p.name, p.shadow = scope.Unescape(p.name), true
			found = append(found, p)
		}
	}
	for pair := range strings.SplitSeq(encoded, "&") {
		position++
		add(pair, false)
		// Rack 2 and other older servers also split at a semicolon.
		if strings.Contains(pair, ";") {
			for part := range strings.SplitSeq(pair, ";") {
				add(part, true)
			}
		}
	}
	return found, nil
}

// IIS reads %u0061 as a.
var wideEscape = regexp.MustCompile(`%[uU][[:xdigit:]]{4}`)

func unescapeWide(escape string) string {
	code, _ := strconv.ParseUint(escape[2:], 16, 16) // wideEscape has checked the digits.
	return string(rune(code))
}

// cutOff is how many parameters PHP and Express read. They drop the rest, and go on with the request.
const cutOff = 1000

// doubt says why a server may not read a value as it was sent. The first parameter has position 0.
func doubt(value string, position int) error {
	switch {
	case position >= cutOff:
		return errors.New("it comes after the first 1,000 parameters, which are all that some servers read")
	case strings.Contains(value, "\x00"):
		return errors.New("it holds a NUL, at which some servers end it")
	}
	return nil
}

// notAName matches text that starts otherwise than a form does, such as JSON or XML.
var notAName = regexp.MustCompile(`^[^=&]*[{"<\s]`)

// formBody reads a body that is labelled as a form, as jQuery and curl label any text.
func formBody(body []byte) ([]Param, error) {
	found, err := urlEncoded(Form, string(body))
	if err != nil || !notAName.Match(body) {
		return found, err
	}
	values, _ := jsonValues(body) // There are none unless it is JSON.
	for i := range found {
		found[i].fragment, found[i].shadow = true, found[i].shadow || values != nil
	}
	return append(found, values...), nil
}
