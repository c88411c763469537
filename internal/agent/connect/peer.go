package connect

import (
	"encoding/binary"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// fromUser reports whether a request comes from a program of that user's. Only Linux tells who owns a loopback connection.
func fromUser(r *http.Request, uid int) bool {
	if runtime.GOOS != "linux" {
		return true
	}
	peer, err := netip.ParseAddrPort(r.RemoteAddr)
	own, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	if err != nil || !ok {
		return false
	}
	// A table that changes while it is read may skip a line.
	for range 3 {
		if owner, found := socketOwner(peer, own.AddrPort()); found {
			return owner == strconv.Itoa(uid)
		}
	}
	return false
}

func socketOwner(local, remote netip.AddrPort) (uid string, found bool) {
	const established = "01"
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		text, _ := os.ReadFile(table) // A machine without IPv6 has no second one.
		for line := range strings.Lines(string(text)) {
			if f := strings.Fields(line); len(f) > 7 && f[3] == established && spells(f[1], local) && spells(f[2], remote) {
				return f[7], true
			}
		}
	}
	return "", false
}

// spells reports whether text is the kernel's spelling of an address, on a socket of either family.
func spells(text string, address netip.AddrPort) bool {
	host, found := strings.CutSuffix(text, fmt.Sprintf(":%04X", address.Port()))
	if !found {
		return false
	}
	ip := address.Addr().As16()
	var words []string
	for word := range slices.Chunk(ip[:], 4) {
		words = append(words, fmt.Sprintf("%08X", binary.NativeEndian.Uint32(word)))
	}
	return host == strings.Join(words, "") || address.Addr().Unmap().Is4() && host == words[3]
}
