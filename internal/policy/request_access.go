package policy

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/statelock/statelock/internal/policy/params"
	"github.com/statelock/statelock/internal/policy/pattern"
	"github.com/statelock/statelock/internal/policy/scope"
	"github.com/statelock/statelock/internal/yamlfile"
)

// RuleRequestAccess declines a request that the agent asks Statelock to make.
const RuleRequestAccess = "request_access"

const (
	defaultResponseBytes = 8 << 20
	// In base64 this many fit into the 16 MiB that some clients take as one message.
	maxResponseBytes = 11 << 20
)

type requestAccessSpec struct {
	Pos      yamlfile.Pos `yaml:"-"`
	Pattern  string       `yaml:"url_pattern,required"`
	Methods  []string     `yaml:"methods"`
	MaxBytes *int         `yaml:"max_response_bytes"`
	Follow   bool         `yaml:"follow_redirects"`
}

// A RequestGrant is an entry of request_access: HTTP requests that Statelock makes for the agent.
type RequestGrant struct {
	PolicyID         string
	MaxResponseBytes int
	FollowRedirects  bool

	methods []string
	// origin holds a URL to the pattern's host, whatever the rest of the pattern does.
	origin  *regexp.Regexp
	pattern *pattern.Pattern
}

var (
	literalOrigin = regexp.MustCompile(`^\^(https\??|http)://((?:[A-Za-z0-9_-]|\\[._-])+|\\\[[0-9a-fA-F:]+\\\])(:[0-9]+|:\[0-9\]\+)?/`)
	// patternPart finds escapes, character classes, parentheses and bars.
	patternPart = regexp.MustCompile(`(?s)\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|[()|]`)
)

func (l *loader) requestAccess(a *Agent, p *policy, specs []requestAccessSpec) {
	for _, spec := range specs {
		g := &RequestGrant{PolicyID: p.id, MaxResponseBytes: defaultResponseBytes, FollowRedirects: spec.Follow}
		a.access.requests = append(a.access.requests, g)
		if spec.MaxBytes != nil {
			if g.MaxResponseBytes = *spec.MaxBytes; g.MaxResponseBytes < 1 || g.MaxResponseBytes > maxResponseBytes {
				l.fail(spec.Pos.Key("max_response_bytes"), `"max_response_bytes" must be from 1 to %d (11 MiB)`, maxResponseBytes)
			}
		}
		if !spec.Pos.Has("methods") {
			spec.Methods = []string{"GET"}
		} else if len(spec.Methods) == 0 {
			l.fail(spec.Pos.Key("methods"), `"methods" needs at least one method; leave it out for GET`)
		}
		for i, method := range spec.Methods {
			if !methodForm.MatchString(method) {
				l.fail(spec.Pos.Item("methods", i), "write each method on its own, as in [GET, POST]")
			}
			g.methods = append(g.methods, strings.ToUpper(method))
		}
		if spec.Pos.Has("url_pattern") {
			l.requestPattern(g, spec.Pos.Key("url_pattern"), spec.Pattern)
			p.origins.name(patternOrigins(spec.Pattern)...)
		}
	}
}

// patternOrigins returns the origins with which a pattern starts.
func patternOrigins(pattern string) (named scope.Origins) {
	part := literalOrigin.FindStringSubmatch(pattern)
	if part == nil {
		return nil
	}
	port, anyPort := strings.CutSuffix(part[3], ":[0-9]+")
	for _, scheme := range []string{strings.TrimSuffix(part[1], "s?"), strings.TrimSuffix(part[1], "?")} {
		// A host that cannot be read is in no URL either.
		s, _ := scope.Parse(scheme + "://" + strings.ReplaceAll(part[2], `\`, "") + port)
		named = append(named, s.Origins()...)
	}
	if anyPort {
		return named.OnAnyPort()
	}
	return named
}

func (l *loader) requestPattern(g *RequestGrant, at yamlfile.Pos, text string) {
	origin := literalOrigin.FindString(text)
	if origin == "" {
		l.fail(at, `"url_pattern" must start like ^https://portal\.example\.com/ with a scheme, one host with its dots escaped, any port and a slash`)
		return
	}
	depth := 0
	for _, part := range patternPart.FindAllString(text, -1) {
		switch {
		case part == "(":
			depth++
		case part == ")":
			depth--
		case part == "|" && depth == 0:
			l.fail(at, `"url_pattern" has a | outside parentheses, which would leave its host behind`)
		}
	}
	var err error
	origin = strings.ToLower(origin)
	g.origin = regexp.MustCompile(origin)
	if g.pattern, err = pattern.Compile(origin + text[len(origin):]); err != nil {
		l.fail(at, `"url_pattern" is not a valid pattern: %v`, err)
	}
}

// GrantRequest returns the first entry of request_access that allows a request, whose
// URL must be as scope.Canonical writes it. If there is none, the verdict says why.
func (a *Agent) GrantRequest(req Request) (*RequestGrant, Verdict) {
	method := strings.ToUpper(req.Method)
	decline := func(why string) (*RequestGrant, Verdict) {
		return nil, Block(RuleRequestAccess, fmt.Sprintf("Declined %s %s because %s", method, scope.ParseURL(req.URL).Address(), why))
	}
	overrides, err := params.New(req.URL, req.Headers, req.Body, req.BodyUnreadable).MethodOverrides()
	if err != nil {
		return decline("it may hold a method override: " + err.Error())
	}
	why := "no request_access entry in the agent's policies matches its URL"
	for _, g := range a.access.requests {
		if !g.origin.MatchString(req.URL) || !g.pattern.Occurs(req.URL) {
			continue
		}
		unlisted := func(m string) bool { return !slices.Contains(g.methods, strings.ToUpper(strings.TrimSpace(m))) }
		if !unlisted(method) && !slices.ContainsFunc(overrides, unlisted) {
			return g, Verdict{Allowed: true, Reason: "An entry of request_access allows this request.", PolicyID: g.PolicyID}
		}
		why = "request_access allows only " + strings.Join(g.methods, ", ") + " there, as the method and as any override of it"
	}
	return decline(why)
}

// RequestUpload applies restrict_uploads to the files in such a request. urls are its own and its page's.
func (a *Agent) RequestUpload(upload Upload, urls []string) Verdict {
	a = a.Latest()
	s := newScene(a, Observation{}, nil)
	s.upload = &upload
	for _, p := range a.policies {
		for _, c := range p.pre {
			if _, ok := c.rule.(*restrictUploads); !ok || !p.coversAny(urls) && !a.mayUploadTo(p, urls[0]) {
				continue
			}
			if v, failure := c.check(&Input{scene: s}); failure != nil {
				return v
			}
		}
	}
	return Verdict{Allowed: true}
}
