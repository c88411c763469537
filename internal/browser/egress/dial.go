package egress

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"strings"
	"time"
)

const (
	dialTimeout = 30 * time.Second
	// headStart is how long one address is tried alone before the next joins in (RFC 8305).
	headStart = 250 * time.Millisecond
)

// fixedAddresses returns the addresses of a host that needs no lookup, or nil.
func fixedAddresses(host string) []netip.Addr {
	if addr, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{addr}
	}
	if name := strings.TrimSuffix(host, "."); name == "localhost" || strings.HasSuffix(name, ".localhost") {
		return []netip.Addr{loopback4, loopback6}
	}
	return nil
}

func resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	if addrs := fixedAddresses(host); addrs != nil {
		return addrs, nil
	}
	addrs, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	return alternate(addrs), err
}

// alternate takes IPv4 and IPv6 in turn, so that a family without a route costs one head start.
func alternate(addrs []netip.Addr) []netip.Addr {
	var first, second, all []netip.Addr
	for _, addr := range addrs {
		if addr.Unmap().Is4() == addrs[0].Unmap().Is4() {
			first = append(first, addr)
		} else {
			second = append(second, addr)
		}
	}
	for len(first)+len(second) > 0 {
		if len(first) > 0 {
			all, first = append(all, first[0]), first[1:]
		}
		first, second = second, first
	}
	return all
}

// dial connects to whichever of addrs answers first. net.Dialer can race only the
// addresses of a lookup of its own, which need not be the ones that were judged.
func dial(ctx context.Context, addrs []netip.AddrPort) (*net.TCPConn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	var dialer net.Dialer
	if len(addrs) == 1 {
		return dialer.DialTCP(ctx, "tcp", netip.AddrPort{}, addrs[0])
	}

	type attempt struct {
		conn *net.TCPConn
		err  error
	}
	attempts, returned := make(chan attempt), make(chan struct{})
	defer close(returned)
	err := errors.New("no address")
	for running := 0; running > 0 || len(addrs) > 0; {
		var next <-chan time.Time
		if len(addrs) > 0 {
			go func(addr netip.AddrPort) {
				conn, err := dialer.DialTCP(ctx, "tcp", netip.AddrPort{}, addr)
				select {
				case attempts <- attempt{conn, err}:
				case <-returned:
					if err == nil {
						_ = conn.Close()
					}
				}
			}(addrs[0])
			addrs, running, next = addrs[1:], running+1, time.After(headStart)
		}
		select {
		case a := <-attempts:
			if a.err == nil {
				return a.conn, nil
			}
			running, err = running-1, a.err
		case <-next:
		}
	}
	return nil, err
}
