package scrub

import (
	"regexp"
	"strings"

	"github.com/statelock/statelock/internal/policy/params"
)

// These match the end of a parameter's name, in lower case.
var (
	// proofs are what signs in or signs a URL, beside what params.IsCredential knows.
	proofs = regexp.MustCompile(`(signature|credentials?|assertion|verifier|authorization|saml(response|art)|sess(ion)?[-_]?(id|key)|` +
		`(api|access|auth|private|license|subscription)[-_]?key|(auth|authorization|verification|confirmation|activation|security|device|login|reset|oob|mfa|2fa)[-_]?code|` +
		`(^|[^a-z])(sig|sid|pass|pw|pin|jwt|auth|hmac|csc|bearer))\]?$`)
	// descriptions say something of a credential, or of another kind of token.
	descriptions = regexp.MustCompile(`(amount|count|type|name|method)\]?$`)
)

// shortest has the names that as often stand for a country or a record, and the length from which they hold a credential.
var shortest = map[string]int{"code": 6, "key": 16, "ticket": 16, "session": 16, "hash": 16}

// IsCredential reports whether a request's parameter holds a credential, going by its name.
func IsCredential(name, value string) bool {
	name = strings.ToLower(name)
	if least, doubtful := shortest[name[strings.LastIndexByte(name, '.')+1:]]; doubtful {
		return len(value) >= least
	}
	return value != "" && NamesCredential(name)
}

// NamesCredential is IsCredential without the names that as often stand for a record.
func NamesCredential(name string) bool {
	name = strings.ToLower(name)
	return (params.IsCredential(name) || proofs.MatchString(name)) && !descriptions.MatchString(name)
}

// urlEnds holds what ends a URL within a text.
const urlEnds = " \t\r\n\"<>"

// upTo returns the first place from start on that has one of ends, or the end of s.
func upTo(s string, start int, ends string) int {
	if i := strings.IndexAny(s[start:], ends); i >= 0 {
		return start + i
	}
	return len(s)
}

// findLogins adds the password before a host. A user's name without one is commonly a token.
func findLogins(spans []Span, s string) []Span {
	for end := 0; ; {
		i := strings.Index(s[end:], "://")
		if i < 0 {
			return spans
		}
		start := end + i + len("://")
		end = upTo(s, start, urlEnds+"/?#")
		if at := strings.LastIndexByte(s[start:end], '@'); at > 0 {
			if colon := strings.IndexByte(s[start:start+at-1], ':'); colon >= 0 {
				start, at = start+colon+1, at-colon-1
			}
			spans = append(spans, Span{start, start + at, Secret})
		}
	}
}

// findParameters adds the values of credentials in a query, a fragment, a path or a form's data.
func findParameters(spans []Span, s string) []Span {
	end := 0
	for at := 0; ; at++ {
		i := strings.IndexByte(s[at:], '=')
		if i < 0 {
			return spans
		}
		at += i
		start := at
		for start > 0 && (isWord(s[start-1]) || strings.IndexByte(".-[]", s[start-1]) >= 0) {
			start--
		}
		if start == at || start > 0 && strings.IndexByte("?&#;", s[start-1]) < 0 {
			continue
		}
		// A value may hold a URL, whose last parameter ends with it.
		if at >= end {
			end = upTo(s, at, urlEnds+"&#")
		}
		value := s[at+1 : end]
		if !IsCredential(s[start:at], value) {
			continue
		}
		if start > 0 && s[start-1] == ';' && !strings.HasSuffix(s[:start], "&amp;") {
			value = value[:upTo(value, 0, "?;")]
		}
		spans = append(spans, Span{at + 1, at + 1 + len(value), Secret})
		at += len(value)
	}
}

var webToken = regexp.MustCompile(`^eyJ[\w-]{8,}\.[\w-]*(\.[\w-]+)+`)

// findWebTokens adds the JSON Web Tokens, which need no name to be known.
func findWebTokens(spans []Span, s string) []Span {
	for at := 0; ; {
		i := strings.Index(s[at:], "eyJ")
		if i < 0 {
			return spans
		}
		at += i
		if token := webToken.FindString(s[at:]); token != "" {
			spans = append(spans, Span{at, at + len(token), Secret})
		}
		for at < len(s) && (isWord(s[at]) || s[at] == '-') {
			at++
		}
	}
}
