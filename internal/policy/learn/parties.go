package learn

import (
	"cmp"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/publicsuffix"

	"github.com/statelock/statelock/internal/policy/params"
	"github.com/statelock/statelock/internal/policy/scope"
)

// parties holds the domains whose pages the run has loaded.
type parties struct{ visited []string }

var (
	// trackers do nothing else, so even their scripts need not load.
	trackers = set(`amplitude.com clarity.ms doubleclick.net fullstory.com google-analytics.com googletagmanager.com heapanalytics.com
		hotjar.com hotjar.io mixpanel.com mxpnl.com nr-data.net plausible.io segment.io sentry.io browser-intake-datadoghq.com`)
	telemetryWords = set(`analytics beacon beacons collect collector envelope insights metrics pixel rum stats telemetry track tracker tracking`)
)

func hostOf(u scope.URL) string {
	parsed, err := url.Parse(u.Origin())
	if err != nil {
		return ""
	}
	return parsed.Hostname()
}

func domainOf(u scope.URL) string {
	host := hostOf(u)
	if _, err := netip.ParseAddr(host); err == nil {
		return host
	}
	domain, _ := publicsuffix.EffectiveTLDPlusOne(host) // It has none for a name such as localhost.
	return cmp.Or(domain, host)
}

// isTelemetry reports whether a request only tells a third party about the run.
func (p *parties) isTelemetry(e *Exchange, u scope.URL) bool {
	domain := domainOf(u)
	if p.visited == nil || e.Type == "document" && !trackers[domain] {
		p.visited = with(p.visited, domain)
	}
	if slices.Contains(p.visited, domain) {
		return false
	}
	reports := isWrite(e.Method) || e.Method == "OPTIONS" || e.Type == "image"
	return trackers[domain] || e.Beacon || reports && slices.ContainsFunc(wordsOf(u.Address()), func(w string) bool { return telemetryWords[w] })
}

// name returns that of the operation which drops a party's telemetry.
func (*parties) name(u scope.URL) string {
	owner, _, _ := strings.Cut(domainOf(u), ".")
	return strings.Join(with(wordsOf(owner), "telemetry"), "_")
}

var (
	carrierRoute = regexp.MustCompile(`(?i)/(\$batch|batch|composite|multicall)(/v\d+)?/?$`)
	httpMethod   = set("GET POST PUT PATCH DELETE")
)

// carriesRequests reports whether a write's body is made of other requests, which no operation can look into.
func carriesRequests(e *Exchange, request *params.Request) bool {
	if !isWrite(e.Method) {
		return false
	}
	names, unparsed := request.Names()
	methods, addresses := map[string]bool{}, map[string]bool{}
	route := scope.ParseURL(e.URL).Address()
	for _, p := range names {
		dot := strings.LastIndexByte(p.Path, '.') + 1
		switch parent, name := p.Path[:dot], strings.ToLower(p.Path[dot:]); {
		case p.Source == params.Query && routeNames[name]:
			route = p.Value
		case name == "method" && p.Value == "system.multicall":
			return true
		case name == "method" && httpMethod[p.Value]:
			methods[parent] = true
		case name == "url" || name == "path" || name == "relative_url" || name == "uri":
			addresses[parent] = true
		}
	}
	for parent := range methods {
		if addresses[parent] {
			return true
		}
	}
	// A batch of JSON-RPC or GraphQL is judged call by call.
	takenApart := len(request.Calls()) > 1
	mixed := strings.HasPrefix(strings.ToLower(header(e.Headers, "Content-Type")), "multipart/mixed")
	return mixed || carrierRoute.MatchString(route) && !takenApart && (unparsed != nil || len(addresses) > 0 || strings.Contains(route, "/batch/v"))
}
