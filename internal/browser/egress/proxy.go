// Package egress is the one way out of a session's browser: a SOCKS5 proxy on loopback
// that looks names up itself, judges the addresses, and dials only those that it judged.
package egress

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"
)

const (
	greetingTimeout = 30 * time.Second

	// The names under which the browser knows the proxy's two listeners.
	webName    = "web.statelock.invalid"
	socketName = "socket.statelock.invalid"
)

// listening holds the netip.AddrPort of every proxy's listeners in this process.
var listening sync.Map

// isProxy takes ::1 for 127.0.0.1, so that "localhost" is refused as a whole.
func isProxy(to netip.AddrPort) bool {
	if to.Addr() == loopback6 {
		to = netip.AddrPortFrom(loopback4, to.Port())
	}
	_, ok := listening.Load(to)
	return ok
}

// A Proxy serves one browser. WebSockets come to a listener of their own, since under
// TLS nothing else tells them from other requests.
type Proxy struct {
	rules        atomic.Pointer[Rules]
	web, sockets *net.TCPListener

	cancel    context.CancelFunc
	running   sync.WaitGroup
	closeOnce sync.Once
	closeErr  error
}

// Start starts a proxy, which the caller must Close.
func Start(rules Rules) (*Proxy, error) {
	p := &Proxy{}
	if err := p.Follow(rules); err != nil {
		return nil, err
	}
	local := net.TCPAddrFromAddrPort(netip.AddrPortFrom(loopback4, 0))
	config := net.ListenConfig{KeepAlive: -1} // A peer on loopback cannot vanish unnoticed.
	config.SetMultipathTCP(false)
	var listeners [2]*net.TCPListener
	for i := range listeners {
		l, err := config.Listen(context.Background(), "tcp4", local.String())
		if err != nil {
			if i > 0 {
				_ = listeners[0].Close()
			}
			return nil, fmt.Errorf("starting the browser's proxy: %w", err)
		}
		listeners[i] = l.(*net.TCPListener)
	}
	ctx, cancel := context.WithCancel(context.Background())
	p.web, p.sockets, p.cancel = listeners[0], listeners[1], cancel
	for _, l := range listeners {
		listening.Store(addressOf(l), nil)
		p.running.Go(func() { p.accept(ctx, l) })
	}
	return p, nil
}

// Follow replaces the rules for connections yet to be made.
func (p *Proxy) Follow(rules Rules) error {
	if rules.Server != nil && !rules.server().IsValid() {
		return fmt.Errorf("starting the browser's proxy: the server's address %q is not an IP address and port", rules.Server)
	}
	p.rules.Store(&rules)
	return nil
}

func addressOf(l net.Listener) netip.AddrPort {
	return netip.AddrPortFrom(loopback4, l.Addr().(*net.TCPAddr).AddrPort().Port())
}

// Args returns the flags that leave Chromium no other way out. Chromium heeds the last
// of a repeated flag, so they go after any others.
func (p *Proxy) Args() []string {
	return []string{
		// Chromium sends ws and wss to the "socks" entry before any other.
		fmt.Sprintf("--proxy-server=http=socks5://%s;https=socks5://%[1]s;socks=socks5://%s", webName, socketName),
		// Without this, loopback and link-local addresses bypass any proxy.
		"--proxy-bypass-list=<-loopback>",
		// The browser can resolve the proxy and nothing else, not even an IP address. So a
		// DNS prefetch tells nobody anything, and a context with a proxy of its own gets nowhere.
		fmt.Sprintf("--host-resolver-rules=MAP %s %s,MAP %s %s,MAP * ^NOTFOUND",
			webName, addressOf(p.web), socketName, addressOf(p.sockets)),
	}
}

// Close ends every connection. It returns once no function of the Rules is running, so
// none of those may call it.
func (p *Proxy) Close() error {
	p.closeOnce.Do(func() {
		p.cancel()
		// The ports are forgotten first: once closed, they may be another proxy's.
		listening.Delete(addressOf(p.web))
		listening.Delete(addressOf(p.sockets))
		p.closeErr = errors.Join(p.web.Close(), p.sockets.Close())
		p.running.Wait()
	})
	return p.closeErr
}

func (p *Proxy) accept(ctx context.Context, l *net.TCPListener) {
	for ctx.Err() == nil {
		browser, err := l.AcceptTCP()
		if err != nil {
			select {
			case <-ctx.Done():
			case <-time.After(50 * time.Millisecond): // Out of file descriptors, for now.
			}
			continue
		}
		p.running.Go(func() { p.serve(ctx, browser, l == p.sockets) })
	}
}

func (p *Proxy) serve(ctx context.Context, browser *net.TCPConn, socket bool) {
	defer closeWith(ctx, browser)()
	_ = browser.SetReadDeadline(time.Now().Add(greetingTimeout))
	host, port, err := readConnect(browser)
	if err != nil {
		return
	}
	_ = browser.SetReadDeadline(time.Time{})

	waiting, stop := untilHangUp(ctx, browser)
	route, code := p.judge(waiting, host, port, socket)
	var site *net.TCPConn
	if code == replyConnected && !route.demoOnly && !route.upstream {
		if site, err = dial(waiting, route.addrs); err != nil {
			code = p.rules.Load().unreachable(host, port, err)
		} else {
			defer closeWith(ctx, site)()
		}
	}
	stop()

	judged := func(before time.Time) []<-chan struct{} {
		if r := p.rules.Load(); r.Judged != nil && !socket {
			return r.Judged(host, int(port), before)
		}
		return nil
	}
	reply(browser, code)
	switch {
	case code != replyConnected:
	case route.demoOnly:
		serveDemo(ctx, browser, route.addrs, func() { p.rules.Load().refuse(host, port, reasonServer) })
	case route.upstream:
		p.rules.Load().Upstream.serve(ctx, browser, authorityOf(host, port), socket, judged)
	default:
		relay(browser, site, judged)
	}
}

// judge asks the rules before it looks the name up, since a lookup is itself a message
// to whoever owns the name.
func (p *Proxy) judge(ctx context.Context, host string, port uint16, socket bool) (route, byte) {
	r := p.rules.Load()
	if r.Host != nil && !r.Host(host, int(port)) || socket && r.Socket != nil && !r.Socket(ctx, host, int(port)) {
		return route{}, replyNotAllowed
	}
	if r.Upstream.takes(authorityOf(host, port)) {
		return r.judgeUpstream(ctx, host, port)
	}
	addrs, err := resolve(ctx, host)
	if err != nil {
		return route{}, r.unreachable(host, port, err)
	}
	route := r.route(host, addrs, port)
	if route.refusal != "" {
		r.refuse(host, port, route.refusal)
		return route, replyNotAllowed
	}
	return route, replyConnected
}

// closeWith closes conn when ctx ends or the returned function is called.
func closeWith(ctx context.Context, conn net.Conn) func() {
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	return func() {
		stop()
		_ = conn.Close()
	}
}

// untilHangUp returns a context that ends if the browser stops waiting for its reply.
// Nothing else may read from browser until stop has returned.
func untilHangUp(ctx context.Context, browser net.Conn) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer cancel()
		if n, _ := browser.Read(make([]byte, 1)); n > 0 {
			_ = browser.Close() // It spoke out of turn, and that byte is lost.
		}
	}()
	return ctx, func() {
		_ = browser.SetReadDeadline(time.Unix(1, 0))
		<-done
		_ = browser.SetReadDeadline(time.Time{})
	}
}
