package egress

import (
	"bufio"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"
)

const (
	// lookupPatience bounds a lookup for a host that the upstream proxy will look up anyway.
	// A network with such a proxy often has no DNS for outside names.
	lookupPatience = time.Second
	tlsHandshake   = 0x16
)

// An Upstream is the operator's HTTP proxy, through which allowed connections go on.
type Upstream struct {
	url    *url.URL
	choose func(*url.URL) (*url.URL, error)
	log    *slog.Logger
}

// NewUpstream takes the proxy's address, and the hosts that are reached without it as
// NO_PROXY lists them. Its error does not repeat the address, which may hold a password.
func NewUpstream(address string, except []string, log *slog.Logger) (*Upstream, error) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" || u.Hostname() == "" || strings.Trim(u.Path, "/") != "" {
		return nil, errors.New("must be like http://proxy.example.com:3128, or http://USER:PASSWORD@proxy.example.com:3128")
	}
	u.Host = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "80"))
	config := httpproxy.Config{HTTPProxy: address, NoProxy: strings.Join(except, ",")}
	return &Upstream{url: u, choose: config.ProxyFunc(), log: log}, nil
}

// Dial connects to the proxy itself.
func (u *Upstream) Dial(ctx context.Context) (net.Conn, error) {
	return (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", u.url.Host)
}

func (u *Upstream) takes(authority string) bool {
	if u == nil {
		return false
	}
	proxy, _ := u.choose(&url.URL{Scheme: "http", Host: authority})
	return proxy != nil
}

// serve carries one of the browser's connections. Proxies commonly tunnel only to port
// 443, so plain HTTP is sent request by request. The first byte tells which it is.
func (u *Upstream) serve(ctx context.Context, browser *net.TCPConn, authority string, socket bool, judged func(time.Time) []<-chan struct{}) {
	first := make([]byte, 1)
	if _, err := io.ReadFull(browser, first); err != nil {
		return
	}
	if !socket && first[0] != tlsHandshake {
		u.forward(ctx, resumed{browser, io.MultiReader(strings.NewReader(string(first)), browser)}, authority)
		return
	}
	conn, err := u.Dial(ctx)
	if err == nil {
		defer closeWith(ctx, conn)()
		err = u.tunnel(conn, authority)
	}
	if err != nil {
		u.failed(ctx, authority, err)
	} else if _, err := conn.Write(first); err == nil {
		relay(browser, conn.(*net.TCPConn), judged)
	}
}

func (u *Upstream) tunnel(conn net.Conn, authority string) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: authority}, Host: authority, Header: http.Header{}}
	if user := u.url.User; user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	_ = conn.SetDeadline(time.Now().Add(dialTimeout))
	if err := request.Write(conn); err != nil {
		return err
	}
	// The browser speaks first in the tunnel, so the buffer can swallow nothing of the site's.
	response, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, 64<<10)), request) //nolint:bodyclose // Its body is the tunnel.
	if err != nil {
		return err
	} else if response.StatusCode/100 != 2 {
		return errors.New("it answered " + response.Status)
	}
	return conn.SetDeadline(time.Time{})
}

func (u *Upstream) forward(ctx context.Context, browser net.Conn, authority string) {
	transport := &http.Transport{Proxy: http.ProxyURL(u.url), DisableCompression: true}
	defer transport.CloseIdleConnections()
	serveHTTP(ctx, browser, &httputil.ReverseProxy{
		Transport:     transport,
		FlushInterval: -1,
		ErrorLog:      slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
		Rewrite: func(r *httputil.ProxyRequest) {
			// The proxy goes where the Host header says, so that must be what was judged.
			r.Out.Host = strings.TrimSuffix(authority, ":80")
			r.Out.URL.Scheme, r.Out.URL.Host, r.Out.URL.RawQuery = "http", authority, r.In.URL.RawQuery
		},
		ModifyResponse: func(response *http.Response) error {
			if response.StatusCode == http.StatusProxyAuthRequired {
				return errors.New("it answered " + response.Status)
			}
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			u.failed(r.Context(), authority, err)
			// An answer of ours would be recorded as the site's.
			if r.Method != http.MethodGet && r.Method != http.MethodHead {
				if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
					_, _ = io.WriteString(conn, unreadableAnswer)
					_ = conn.Close()
					return
				}
			}
			http.Error(w, "Statelock: the upstream proxy failed; the server's log has the cause.", http.StatusBadGateway)
		},
	})
}

func (u *Upstream) failed(ctx context.Context, authority string, err error) {
	if ctx.Err() == nil {
		u.log.Warn("the upstream proxy failed (STATELOCK_CHROMIUM_PROXY)", "to", authority, "error", err)
	}
}

// judgeUpstream is judge for a host that the upstream proxy is given by name. That proxy
// may pick any of the host's addresses, so one that is refused refuses all.
func (r Rules) judgeUpstream(ctx context.Context, host string, port uint16) (route, byte) {
	ctx, cancel := context.WithTimeout(ctx, lookupPatience)
	defer cancel()
	addrs, _ := resolve(ctx, host)
	for i := range addrs {
		if one := r.route(host, addrs[i:i+1], port); one.refusal != "" {
			r.refuse(host, port, one.refusal)
			return one, replyNotAllowed
		}
	}
	route := r.route(host, addrs, port)
	route.upstream = !route.demoOnly
	return route, replyConnected
}

func authorityOf(host string, port uint16) string { return net.JoinHostPort(host, fmt.Sprint(port)) }

// resumed is a connection with what was read from it put back.
type resumed struct {
	net.Conn
	reader io.Reader
}

func (r resumed) Read(p []byte) (int, error) { return r.reader.Read(p) }
