package policy

import (
	"slices"
	"strings"

	"github.com/statelock/statelock/internal/policy/scope"
	"github.com/statelock/statelock/internal/yamlfile"
)

// accessSpec holds a policy's keys on what the agent may reach and read.
type accessSpec struct {
	Origins    []listedOrigin      `yaml:"allowed_origins"`
	WebSockets []string            `yaml:"allowed_websockets"`
	Requests   []requestAccessSpec `yaml:"request_access"`
	Cookies    *struct {
		Pos     yamlfile.Pos `yaml:"-"`
		Names   []string     `yaml:"names"`
		Domains []string     `yaml:"domains"`
		All     bool         `yaml:"all"`
	} `yaml:"cookie_access"`
}

// access is the union of those keys over an agent's policies.
type access struct {
	sockets []scope.Scope
	// socketsAt holds the place of each of sockets.
	socketsAt []yamlfile.Pos
	// listsSockets is set even by an empty list, which allows none.
	listsSockets bool
	requests     []*RequestGrant

	allCookies                 bool
	cookieNames, cookieDomains []string
}

func (l *loader) access(a *Agent, p *policy, at yamlfile.Pos, spec accessSpec, decoded bool) {
	if decoded && at.Has("allowed_origins") && len(spec.Origins) == 0 {
		l.fail(at.Key("allowed_origins"), `"allowed_origins" needs at least one origin; write ["*"] for any`)
	}
	for _, o := range spec.Origins {
		if o.anywhere {
			p.origins.anywhere = true
		} else {
			p.origins.listed = append(p.origins.listed, o.origin)
		}
	}

	a.access.listsSockets = a.access.listsSockets || at.Has("allowed_websockets")
	for i, url := range spec.WebSockets {
		s, err := scope.Parse(url)
		if scheme, _, _ := strings.Cut(strings.ToLower(url), "://"); scheme != "ws" && scheme != "wss" {
			l.fail(at.Item("allowed_websockets", i), "write a WebSocket like wss://example.com/path")
		} else if err != nil {
			l.fail(at.Item("allowed_websockets", i), "invalid WebSocket URL: %v", err)
		} else if s.Absolute() {
			a.access.sockets = append(a.access.sockets, s)
			a.access.socketsAt = append(a.access.socketsAt, at.Item("allowed_websockets", i))
			p.origins.name(s.Origins()...)
		}
	}

	c := spec.Cookies
	if c == nil {
		return
	}
	if !c.All && len(c.Names)+len(c.Domains) == 0 {
		l.fail(at.Key("cookie_access"), `"cookie_access" needs names, domains or all: true`)
	}
	a.access.allCookies = a.access.allCookies || c.All
	a.access.cookieNames = append(a.access.cookieNames, c.Names...)
	for i, domain := range c.Domains {
		if domain = cookieDomain(domain); domain == "" || strings.ContainsAny(domain, "/*: ") {
			l.fail(c.Pos.Item("domains", i), "write a domain like example.com, which covers its subdomains too")
		}
		a.access.cookieDomains = append(a.access.cookieDomains, domain)
	}
}

func cookieDomain(domain string) string { return strings.ToLower(strings.TrimPrefix(domain, ".")) }

// AllowsWebSocket reports whether the browser may open a socket to url. No rule
// can judge what a socket carries, so with request rules it must be listed.
func (a *Agent) AllowsWebSocket(url string) bool {
	if !a.Origins().Allow(url) {
		return false
	}
	if !a.RestrictsWebSockets() {
		return true
	}
	u := scope.ParseURL(url)
	return slices.ContainsFunc(a.access.sockets, func(s scope.Scope) bool { return s.Grants(u) })
}

// RuleWebSockets names the block of a socket that is not listed.
const RuleWebSockets = "allowed_websockets"

// WebSocket is AllowsWebSocket as a verdict, for a socket whose origin is allowed.
func (a *Agent) WebSocket(url string) Verdict {
	if a.AllowsWebSocket(url) {
		return Verdict{Allowed: true}
	}
	return Block(RuleWebSockets, "Blocked a WebSocket because no rule can judge it, and it is not in allowed_websockets")
}

// RestrictsWebSockets reports whether only the sockets in allowed_websockets may open.
func (a *Agent) RestrictsWebSockets() bool { return a.access.listsSockets || a.HasRequestRules() }

// ReadsCookies reports whether any policy has cookie_access.
func (a *Agent) ReadsCookies() bool {
	return a.access.allCookies || len(a.access.cookieNames)+len(a.access.cookieDomains) > 0
}

// AllowsCookie reports whether the agent may read a cookie.
func (a *Agent) AllowsCookie(name, domain string) bool {
	domain = "." + cookieDomain(domain)
	return a.access.allCookies || slices.Contains(a.access.cookieNames, name) ||
		slices.ContainsFunc(a.access.cookieDomains, func(d string) bool { return strings.HasSuffix(domain, "."+d) })
}
