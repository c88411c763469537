package egress

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"sync"
)

// serveDemo stands between the browser and Statelock's own listener at addrs for the life
// of one connection. It passes on requests for demo pages, and answers 403 to all others.
func serveDemo(ctx context.Context, browser net.Conn, addrs []netip.AddrPort, refused func()) {
	quiet := slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	transport := &http.Transport{
		DisableCompression: true,
		DialContext: func(context.Context, string, string) (net.Conn, error) {
			conn, err := dial(ctx, addrs)
			if err != nil {
				return nil, err
			}
			return conn, nil
		},
	}
	defer transport.CloseIdleConnections()
	forward := &httputil.ReverseProxy{
		Transport: transport,
		ErrorLog:  quiet,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = "http", addrs[0].String()
			r.Out.URL.RawQuery = r.In.URL.RawQuery // ReverseProxy drops what it cannot parse.
		},
	}

	serveHTTP(ctx, browser, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodConnect || len(r.Header["Upgrade"]) > 0 || !isDemo(r.RequestURI) {
			refused()
			http.Error(w, "Statelock: "+reasonServer+".", http.StatusForbidden)
			return
		}
		forward.ServeHTTP(w, r)
	}))
}

// serveHTTP answers the requests on one connection until it ends.
func serveHTTP(ctx context.Context, browser net.Conn, handler http.Handler) {
	listener := &oneConnection{conn: browser, addr: browser.LocalAddr()}
	listener.open.Add(1)
	server := &http.Server{
		ErrorLog:                     slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
		DisableGeneralOptionsHandler: true,
		BaseContext:                  func(net.Listener) context.Context { return ctx },
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed || state == http.StateHijacked {
				listener.open.Done()
			}
		},
		Handler: handler,
	}
	_ = server.Serve(listener)
}

// oneConnection is a listener that gives out one connection, and ends when that has.
type oneConnection struct {
	conn net.Conn
	addr net.Addr
	open sync.WaitGroup
}

func (l *oneConnection) Accept() (net.Conn, error) {
	if conn := l.conn; conn != nil {
		l.conn = nil
		return conn, nil
	}
	l.open.Wait()
	return nil, net.ErrClosed
}

func (l *oneConnection) Addr() net.Addr { return l.addr }
func (l *oneConnection) Close() error   { return nil }
