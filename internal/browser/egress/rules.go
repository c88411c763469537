package egress

import (
	"context"
	"net"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Rules says where a session's browser may connect. Its functions are called from many
// goroutines, and a nil one allows everything. A host is given as the browser named it,
// in lower case and without brackets.
type Rules struct {
	// Server is Statelock's own listener, of which only the demo pages can be reached.
	Server net.Addr
	// AllowInternal opens the whole of Server, and private, link-local and cloud metadata addresses.
	AllowInternal bool
	// Named is asked about a host with a private or loopback address, if Server listens beyond
	// loopback. Its agents are then elsewhere, and the browser would be their way into this network.
	Named func(host string, port int) bool
	// Upstream, if set, carries what is allowed on to the sites.
	Upstream *Upstream
	// Host is asked about every connection, before the name is looked up.
	Host func(host string, port int) bool
	// Socket is asked next about a WebSocket connection, and may block. ctx ends when
	// the browser gives up or the proxy closes.
	Socket func(ctx context.Context, host string, port int) bool
	// Judged has a channel for each request to the host that was released before a time, and must not
	// be sent again. It is closed once the request has its answer.
	Judged func(host string, port int, before time.Time) []<-chan struct{}
	// Refused is told of what is refused for being internal, not of what Host or Socket refuse.
	Refused func(host string, port int, reason string)
	// Unreachable is told why a host could not be looked up or connected to, before the browser is.
	Unreachable func(host string, port int, err error)
}

func (r Rules) unreachable(host string, port uint16, err error) (reply byte) {
	if r.Unreachable != nil {
		r.Unreachable(host, int(port), err)
	}
	return replyUnreachable
}

const (
	reasonMetadata = "a governed browser may not reach a link-local or cloud metadata address"
	reasonServer   = "a governed browser may not reach Statelock's own server, except for the pages under /demo/"
	reasonPrivate  = "a server that listens beyond loopback lets its browsers reach a private or loopback address only where a policy names it; " +
		"add its origin to allowed_origins"
	reasonProxy = "a governed browser may not reach a session's proxy"
)

var defaultPorts = map[string]uint16{"http": 80, "ws": 80, "https": 443, "wss": 443}

// Internal returns why the proxy would refuse rawURL for being internal, or "" if that is
// not plain from the URL. It looks a name up only if the port is the server's. The proxy
// has the last word, so a URL that cannot be read here gives "".
func (r Rules) Internal(ctx context.Context, rawURL string) (reason string) {
	// The path is split off by hand: Chromium sends some, such as /%zz, that url.Parse rejects.
	scheme, rest, _ := strings.Cut(rawURL, "://")
	scheme = strings.ToLower(scheme)
	port, ok := defaultPorts[scheme]
	if !ok {
		return ""
	}
	authority, target := rest, "/"
	if i := strings.IndexAny(rest, `/\?#`); i >= 0 {
		authority, target = rest[:i], rest[i:]
	}
	u, err := url.Parse("//" + authority[strings.LastIndexByte(authority, '@')+1:])
	if err != nil {
		return ""
	}
	if u.Port() != "" {
		n, err := strconv.ParseUint(u.Port(), 10, 16)
		if err != nil {
			return ""
		}
		port = uint16(n)
	}

	host := strings.ToLower(u.Hostname())
	addrs := fixedAddresses(host)
	if addrs == nil && !r.AllowInternal && port == r.server().Port() {
		addrs, _ = resolve(ctx, host)
	}
	route := r.route(host, addrs, port)
	if route.demoOnly && (strings.HasPrefix(scheme, "ws") || !isDemo(target)) {
		return reasonServer
	}
	return route.refusal
}

// A route is the verdict on the addresses of one host.
type route struct {
	addrs    []netip.AddrPort // those that may be dialled
	demoOnly bool             // one of them is Statelock's own listener
	upstream bool             // the operator's proxy is given the name instead
	refusal  string           // why none is left
}

// route drops refused addresses and keeps the rest, since a name on a local network
// often has a link-local address beside its usual one.
func (r Rules) route(host string, addrs []netip.Addr, port uint16) route {
	var out route
	for _, addr := range addrs {
		to := netip.AddrPortFrom(destination(addr), port)
		switch {
		case isProxy(to):
			out.refusal = reasonProxy
		case r.AllowInternal:
			out.addrs = append(out.addrs, to)
		case slices.ContainsFunc(meanings(addr), isMetadata):
			out.refusal = reasonMetadata
		case reaches(to, r.server(), isLocal):
			out.addrs, out.demoOnly = append(out.addrs, to), true
		case r.exposed() && slices.ContainsFunc(meanings(to.Addr()), isPrivate) && r.Named != nil && !r.Named(host, int(port)):
			out.refusal = reasonPrivate
		default:
			out.addrs = append(out.addrs, to)
		}
	}
	if len(out.addrs) > 0 {
		out.refusal = ""
	}
	return out
}

func (r Rules) exposed() bool { return r.Server != nil && !r.server().Addr().IsLoopback() }

func (r Rules) server() netip.AddrPort {
	if r.Server == nil {
		return netip.AddrPort{}
	}
	text := r.Server.String()
	if strings.HasPrefix(text, ":") {
		text = "[::]" + text
	}
	server, _ := netip.ParseAddrPort(text) // Start refuses what does not parse.
	return server
}

func (r Rules) refuse(host string, port uint16, reason string) {
	if r.Refused != nil {
		r.Refused(host, int(port), reason)
	}
}

// isDemo reports whether a request target is under /demo/ however a server reads it.
func isDemo(target string) bool {
	if i := strings.IndexAny(target, "?#"); i >= 0 {
		target = target[:i]
	}
	decoded, err := url.PathUnescape(target)
	return err == nil && strings.HasPrefix(target, "/demo/") && !strings.ContainsAny(decoded, "\\;\x00") &&
		path.Clean(decoded) == strings.TrimSuffix(decoded, "/")
}
