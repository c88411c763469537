package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/statelock/statelock/internal/policy/params"
	"github.com/statelock/statelock/internal/policy/scope"
)

// RuleOrigins names the block of an origin that is not allowed.
const RuleOrigins = "allowed_origins"

// origins is what one or more policies say of where the browser may go.
type origins struct {
	// listed holds allowed_origins, and anywhere is set if that has "*".
	listed   scope.Origins
	anywhere bool
	// named holds the origins in every other key.
	named scope.Origins
}

// A listedOrigin is an item of allowed_origins.
type listedOrigin struct {
	origin   scope.Origin
	anywhere bool
}

func (o *listedOrigin) UnmarshalText(text []byte) error {
	if o.anywhere = strings.TrimSpace(string(text)) == "*"; o.anywhere {
		return nil
	}
	return o.origin.UnmarshalText(text)
}

func (o *origins) name(more ...scope.Origin) { o.named = append(o.named, more...) }

func (o *origins) join(policies []*policy) {
	for _, p := range policies {
		o.listed, o.anywhere = append(o.listed, p.origins.listed...), o.anywhere || p.origins.anywhere
		o.name(p.origins.named...)
	}
}

// joinOrigins is called once all the agent's policies are loaded.
func (a *Agent) joinOrigins() {
	a.origins.join(a.policies)
	a.originsWithShadows.join(a.policies)
	for _, trial := range a.shadows {
		trial.joinOrigins()
		a.originsWithShadows.join(trial.policies)
	}
}

// only returns the origins to which the browser is kept, or nil. Without a list they are those that
// are named, since a site under another name would escape its rules. Assets may then come from anywhere.
func (o *origins) only(asset bool) scope.Origins {
	switch {
	case o.anywhere:
		return nil
	case o.listed != nil || asset:
		return o.listed
	}
	return o.named
}

func (o *origins) judge(url string, asset bool) Verdict {
	only, u := o.only(asset), scope.ParseURL(url)
	switch {
	case only == nil || u.Local() || only.Has(u):
		return Verdict{Allowed: true}
	case o.listed != nil:
		return Block(RuleOrigins, fmt.Sprintf("Blocked %s because its origin is not in allowed_origins", u.Address()))
	}
	return Block(RuleOrigins, fmt.Sprintf("Blocked %s because the agent's policies do not name its origin. "+
		`To allow it, add allowed_origins: [%q], with every other origin that the sites use, or allowed_origins: ["*"]`, u.Address(), u.Origin()))
}

// IsAsset reports whether a request only reads something for a page to use. resourceType is the browser's word for it.
func (r Request) IsAsset(resourceType string) bool {
	if !slices.Contains([]string{"GET", "HEAD", "OPTIONS"}, r.Method) || resourceType == "Document" || scope.ParseURL(r.URL).Socket() {
		return false
	}
	overrides, err := params.New(r.URL, r.Headers, nil, false).MethodOverrides()
	return overrides == nil && err == nil
}

// Origins says where an agent's browser may go.
type Origins struct{ agent *Agent }

// Origins returns those of the policies now in force.
func (a *Agent) Origins() Origins { return Origins{a.Latest()} }

// Reach says whether the browser may send a request to url. A WebSocket counts as its http(s)
// origin, a blob: URL as the origin that made it, and about: and data: URLs reach nothing.
func (o Origins) Reach(url string, asset bool) Verdict { return o.agent.origins.judge(url, asset) }

// Allow reports whether the browser may load pages from the origin of url, and write to it.
func (o Origins) Allow(url string) bool { return o.Reach(url, false).Allowed }

// Listed reports whether allowed_origins keeps even assets to a list.
func (o Origins) Listed() bool { return o.agent.origins.only(true) != nil }

// AllowHost is Reach for a tunnel, which shows no scheme. One that is not a socket's may be for an asset.
func (o Origins) AllowHost(host string, port int, socket bool) bool {
	only := o.agent.origins.only(!socket)
	return only == nil || only.HasHost(host, port)
}

// NameHost reports whether any policy has the host and port in any key. "*" names none.
func (o Origins) NameHost(host string, port int) bool {
	all := &o.agent.originsWithShadows
	return all.listed.HasHost(host, port) || all.named.HasHost(host, port)
}

// InShadow returns a block for each shadow policy that would keep an allowed request from its origin.
func (o Origins) InShadow(url string, asset bool) (blocks []Verdict) {
	a := o.agent
	if a.shadows == nil || !o.Reach(url, asset).Allowed || a.originsWithShadows.judge(url, asset).Allowed {
		return nil
	}
	for _, trial := range a.shadows {
		if v := trial.Origins().Reach(scope.ParseURL(url).Origin(), asset); !v.Allowed {
			v.PolicyID = trial.policies[0].id
			blocks = append(blocks, v)
		}
	}
	return blocks
}
