package server

import (
	"errors"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"syscall"
)

// Listen opens host and port. For "localhost" it opens 127.0.0.1 and, where there is
// IPv6, the same port on ::1, since clients differ in which one the name means.
func Listen(host string, port int) ([]net.Listener, error) {
	if !strings.EqualFold(host, "localhost") {
		l, err := listen(strings.Trim(host, "[]"), port)
		if err != nil {
			return nil, err
		}
		return []net.Listener{l}, nil
	}
	for attempt := 1; ; attempt++ {
		v4, err := listen("127.0.0.1", port)
		if err != nil {
			return nil, err
		}
		v6, err := listen("::1", v4.Addr().(*net.TCPAddr).Port)
		if err == nil {
			return []net.Listener{v4, v6}, nil
		}
		if !errors.Is(err, syscall.EADDRINUSE) {
			return []net.Listener{v4}, nil
		}
		// Another program would receive the keys that agents send to localhost.
		_ = v4.Close()
		if port != 0 || attempt == 10 {
			return nil, err
		}
	}
}

func listen(host string, port int) (net.Listener, error) {
	network := "tcp"
	if addr, err := netip.ParseAddr(host); err == nil && addr.Is4() {
		network = "tcp4" // Go would take 0.0.0.0 to mean IPv6 as well.
	}
	return net.Listen(network, net.JoinHostPort(host, strconv.Itoa(port)))
}
