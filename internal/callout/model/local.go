package model

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"syscall"
)

// overlay is the shared address space that Tailscale and its like use.
var overlay = netip.MustParsePrefix("100.64.0.0/10")

func checkLocal(addr netip.Addr) error {
	if addr = addr.Unmap(); addr.IsLoopback() || addr.IsPrivate() || addr.IsLinkLocalUnicast() || overlay.Contains(addr) {
		return nil
	}
	return fmt.Errorf("local-only mode refuses %s, which is neither this machine nor on a private network", addr)
}

// keepLocal checks the host now, for an early error, and again at each
// connection, since a name may come to stand for another address.
func (c *Client) keepLocal(ctx context.Context, transport *http.Transport) error {
	transport.Proxy = nil // A proxy could pass the request on to anywhere.
	transport.DialContext = (&net.Dialer{Control: beforeConnect}).DialContext
	addrs, err := net.DefaultResolver.LookupNetIP(ctx, "ip", c.endpoint.Hostname())
	if err != nil {
		return fmt.Errorf("local-only mode needs an API base whose host can be found: %w", err)
	}
	for _, addr := range addrs {
		if err := checkLocal(addr); err != nil {
			return err
		}
	}
	return nil
}

func beforeConnect(_, address string, _ syscall.RawConn) error {
	to, err := netip.ParseAddrPort(address)
	if err != nil {
		return err
	}
	return isAllowed(to.Addr())
}

// isAllowed is a variable so that a test can refuse a loopback server.
var isAllowed = checkLocal
