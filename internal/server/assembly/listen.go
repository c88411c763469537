package assembly

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"syscall"

	"github.com/statelock/statelock/internal/server"
)

// Listen opens the address that a command's --host and --port name.
func Listen(host string, port int) ([]net.Listener, error) {
	listeners, err := server.Listen(host, port)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%w; stop the program that has the port, or choose another with --port", err)
	}
	return listeners, err
}

func isLoopback(host string) bool {
	addr, _ := netip.ParseAddr(strings.Trim(host, "[]"))
	return addr.IsLoopback() || strings.EqualFold(host, "localhost")
}

// trySandbox stops a server at its start, and not at each session, if its browser cannot run.
func (s *Server) trySandbox() error {
	browser, err := s.opts.Browsers.Launch(context.Background())
	if err != nil {
		return fmt.Errorf("a server that listens beyond loopback runs Chromium only in its sandbox, unless STATELOCK_CHROMIUM_SANDBOX=false is set: %w", err)
	}
	return browser.Close()
}

// secure puts TLS on the listeners if the settings ask for it, and returns their scheme.
func secure(listeners []net.Listener, config *tls.Config) (scheme string) {
	if config == nil {
		return "http"
	}
	for i, l := range listeners {
		listeners[i] = tls.NewListener(l, config)
	}
	return "https"
}
