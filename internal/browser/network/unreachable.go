package network

import (
	"errors"
	"net"
	"strconv"
	"sync"
	"syscall"
)

// proxyFailure is all that Chromium says of any connection that its proxy could not make.
const proxyFailure = "net::ERR_SOCKS_CONNECTION_FAILED"

const maxUnreachable = 1000

// unreachable remembers why the proxy last failed to reach each host.
type unreachable struct {
	mu     sync.Mutex // guards causes, which are in Chromium's words
	causes map[string]string
}

func (u *unreachable) note(host string, port int, err error) {
	cause := "net::ERR_ADDRESS_UNREACHABLE"
	if _, unnamed := errors.AsType[*net.DNSError](err); unnamed {
		cause = "net::ERR_NAME_NOT_RESOLVED"
	} else if errors.Is(err, syscall.ECONNREFUSED) {
		cause = "net::ERR_CONNECTION_REFUSED"
	} else if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		cause = "net::ERR_CONNECTION_TIMED_OUT"
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.causes == nil || len(u.causes) == maxUnreachable {
		u.causes = map[string]string{}
	}
	u.causes[net.JoinHostPort(host, strconv.Itoa(port))] = cause
}

// Cause returns the failure of a request as a browser without a proxy would give it.
func (m *Monitor) Cause(request, failure string) string {
	if failure != proxyFailure {
		return failure
	}
	m.mu.Lock()
	url := ""
	if o := m.origins[request]; o != nil {
		url = o.url
	}
	m.mu.Unlock()
	m.unreachable.mu.Lock()
	defer m.unreachable.mu.Unlock()
	if cause := m.unreachable.causes[hostOf(url)]; cause != "" {
		return cause
	}
	return failure
}
