// Package pattern runs the regular expressions of policies, which are written
// in Python's syntax, with a bound on the work that one match may take.
package pattern

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"
)

const (
	maxBytes = 4096
	// matchLimit is far beyond any honest match, so a busy machine changes no verdict.
	matchLimit = time.Second
)

// A Pattern is a compiled expression. It is safe for concurrent use.
type Pattern struct{ re *regexp2.Regexp }

// Compile reads an expression.
func Compile(expr string) (*Pattern, error) {
	if len(expr) > maxBytes {
		return nil, fmt.Errorf("it is longer than %d bytes", maxBytes)
	}
	re, err := regexp2.Compile(translate(expr), regexp2.OptionMaintainCaptureOrder())
	if err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), "error parsing regexp: "))
	}
	re.MatchTimeout = matchLimit
	return &Pattern{re}, nil
}

// pythonSyntax finds escapes, character classes, and what the library spells
// differently. Its own mode for (?P<name>) would make \d and \w ASCII-only.
var (
	pythonSyntax = regexp.MustCompile(`(?s)\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\(\?P<|\(\?P=\w+\)|\{,\d*\}`)
	inClass      = regexp.MustCompile(`(?s)\\.|\[`)
)

func translate(expr string) string {
	return pythonSyntax.ReplaceAllStringFunc(expr, func(s string) string {
		switch {
		case s == `\Z`:
			return `\z`
		case s == "(?P<":
			return "(?<"
		case s[0] == '(':
			return `\k<` + s[len("(?P="):len(s)-1] + ">"
		case s[0] == '{':
			return "{0" + s[1:]
		case s[0] == '[':
			return "[" + inClass.ReplaceAllStringFunc(s[1:], literal)
		default:
			return literal(s)
		}
	})
}

// literal respells the characters that only Python takes literally.
func literal(s string) string {
	switch {
	case s == "[":
		return `\[`
	case s == `\_` || s == `\<` || s == `\'` || s[1] >= 0x80:
		return s[1:]
	default:
		return s
	}
}

// Extract returns group 1 of the first match in s, or the whole match when the
// pattern has no group, without the white space around it.
func (p *Pattern) Extract(s string) (value string, found bool, err error) {
	m, err := p.re.FindStringMatch(s)
	if err != nil {
		// The library's error quotes the page's text.
		return "", false, errors.New("its pattern took too much work to match; simplify the pattern")
	}
	if m == nil {
		return "", false, nil
	}
	group := m.Groups()[min(1, m.GroupCount()-1)]
	if len(group.Captures) == 0 {
		return "", false, nil
	}
	return strings.TrimSpace(group.String()), true, nil
}

// Occurs reports whether the pattern matches anywhere in s. A match that takes too much work counts as none.
func (p *Pattern) Occurs(s string) bool {
	found, err := p.re.MatchString(s)
	return found && err == nil
}
