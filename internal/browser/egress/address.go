package egress

import (
	"net"
	"net/netip"
	"slices"
)

var (
	loopback4 = netip.MustParseAddr("127.0.0.1")
	loopback6 = netip.IPv6Loopback()

	// Metadata services that are not on a link-local address.
	metadata = []netip.Prefix{
		netip.MustParsePrefix("100.100.100.200/32"),     // Alibaba
		netip.MustParsePrefix("168.63.129.16/32"),       // Azure
		netip.MustParsePrefix("192.0.0.192/32"),         // Oracle
		netip.MustParsePrefix("fd00:c1::a9fe:a9fe/128"), // Oracle
		netip.MustParsePrefix("fd00:ec2::/64"),          // AWS, with its containers' credentials
		netip.MustParsePrefix("fd20:ce::254/128"),       // Google
		netip.MustParsePrefix("fd00:42::42/128"),        // Scaleway
		netip.MustParsePrefix("fd00:a9fe:a9fe::1/128"),  // Akamai
	}

	alsoPrivate = []netip.Prefix{
		netip.MustParsePrefix("100.64.0.0/10"), // Shared address space, which clusters and VPNs use
		netip.MustParsePrefix("198.18.0.0/15"), // Benchmarking, likewise
		netip.MustParsePrefix("fec0::/10"),     // Site-local
	}

	// IPv6 ranges that stand for IPv4 addresses, and the bytes that hold the address.
	embeddings = []struct {
		prefix netip.Prefix
		at     [4]int
	}{
		{netip.MustParsePrefix("::/96"), [4]int{12, 13, 14, 15}},           // IPv4-compatible
		{netip.MustParsePrefix("::ffff:0:0:0/96"), [4]int{12, 13, 14, 15}}, // IPv4-translated
		{netip.MustParsePrefix("2002::/16"), [4]int{2, 3, 4, 5}},           // 6to4
		{netip.MustParsePrefix("64:ff9b::/96"), [4]int{12, 13, 14, 15}},    // NAT64
		// A network's own NAT64 prefix has 96, 64, 56 or 48 bits (RFC 8215, RFC 6052).
		{netip.MustParsePrefix("64:ff9b:1::/48"), [4]int{12, 13, 14, 15}},
		{netip.MustParsePrefix("64:ff9b:1::/48"), [4]int{9, 10, 11, 12}},
		{netip.MustParsePrefix("64:ff9b:1::/48"), [4]int{7, 9, 10, 11}},
		{netip.MustParsePrefix("64:ff9b:1::/48"), [4]int{6, 7, 9, 10}},
	}
)

// destination returns where a connection to addr goes: 0.0.0.0 and :: mean this host.
func destination(addr netip.Addr) netip.Addr {
	switch addr = addr.Unmap(); addr.WithZone("") {
	case netip.IPv4Unspecified():
		return loopback4
	case netip.IPv6Unspecified():
		return loopback6
	}
	return addr
}

// meanings returns addr in plain form, and each IPv4 address that it may stand for.
func meanings(addr netip.Addr) []netip.Addr {
	addr = addr.Unmap().WithZone("")
	all, b := []netip.Addr{addr}, addr.As16()
	for _, e := range embeddings {
		if e.prefix.Contains(addr) {
			all = append(all, netip.AddrFrom4([4]byte{b[e.at[0]], b[e.at[1]], b[e.at[2]], b[e.at[3]]}))
		}
	}
	return all
}

func isMetadata(addr netip.Addr) bool {
	return addr.IsLinkLocalUnicast() || addr.IsLinkLocalMulticast() ||
		slices.ContainsFunc(metadata, func(p netip.Prefix) bool { return p.Contains(addr) })
}

func isPrivate(addr netip.Addr) bool {
	return addr.IsPrivate() || addr.IsLoopback() || slices.ContainsFunc(alsoPrivate, func(p netip.Prefix) bool { return p.Contains(addr) })
}

// reaches reports whether a connection may arrive at listener. One on a loopback address
// is taken to be on all of them, since "localhost" is served on both 127.0.0.1 and ::1.
func reaches(to, listener netip.AddrPort, isLocal func(netip.Addr) bool) bool {
	if !listener.IsValid() || to.Port() != listener.Port() {
		return false
	}
	own := listener.Addr().Unmap().WithZone("")
	return slices.ContainsFunc(meanings(destination(to.Addr())), func(addr netip.Addr) bool {
		if own.IsUnspecified() {
			return addr.IsLoopback() || isLocal(addr)
		}
		return addr == own || addr.IsLoopback() && own.IsLoopback()
	})
}

// isLocal reports whether addr is one of this host's, and says yes if that cannot be told.
func isLocal(addr netip.Addr) bool {
	all, err := net.InterfaceAddrs()
	return err != nil || slices.ContainsFunc(all, func(a net.Addr) bool {
		network, ok := a.(*net.IPNet)
		return ok && network.IP.Equal(addr.AsSlice())
	})
}
