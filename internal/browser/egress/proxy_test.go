package egress

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/net/proxy"
)

type notes struct {
	mu  sync.Mutex
	all []string
}

func (n *notes) add(s string) { n.mu.Lock(); defer n.mu.Unlock(); n.all = append(n.all, s) }
func (n *notes) take() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	all := n.all
	n.all = nil
	return all
}

func start(t testing.TB, rules Rules) *Proxy {
	p, err := Start(rules)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = p.Close() })
	return p
}

func connect(ctx context.Context, through net.Listener, host string, to net.Addr) (net.Conn, error) {
	dialer, _ := proxy.SOCKS5("tcp", through.Addr().String(), nil, nil)
	conn, err := dialer.(proxy.ContextDialer).DialContext(ctx, "tcp", net.JoinHostPort(host, fmt.Sprint(to.(*net.TCPAddr).Port)))
	if err == nil {
		_ = conn.SetDeadline(time.Now().Add(time.Minute))
	}
	return conn, err
}

func mustConnect(t testing.TB, through net.Listener, host string, to net.Addr) net.Conn {
	t.Helper()
	conn, err := connect(t.Context(), through, host, to)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func listen(t testing.TB, serve func(*net.TCPConn)) net.Listener {
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	go func() {
		for conn, err := l.AcceptTCP(); err == nil; conn, err = l.AcceptTCP() {
			go func() { defer conn.Close(); serve(conn) }()
		}
	}()
	return l
}

func echo(conn *net.TCPConn) { _, _ = io.Copy(struct{ io.Writer }{conn}, struct{ io.Reader }{conn}) }

func TestBytesArriveWhole(t *testing.T) {
	p, site := start(t, Rules{}), listen(t, echo)
	for _, size := range []int{1, 4095, 4096, 4097, 64 << 10, 3 << 20} {
		sent, got := make([]byte, size), make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
		conn := mustConnect(t, p.web, "localhost", site.Addr())
		go func() { _, _ = conn.Write(sent) }()
		if _, err := io.ReadFull(conn, got); err != nil || !bytes.Equal(got, sent) {
			t.Errorf("%d bytes came back changed: %v", size, err)
		}
	}
}

func TestAnEndAndAResetStayDistinct(t *testing.T) {
	p := start(t, Rules{})
	for _, want := range []error{nil, syscall.ECONNRESET} {
		site := listen(t, func(conn *net.TCPConn) {
			_, _ = conn.Read(make([]byte, 1))
			if want != nil {
				_ = conn.SetLinger(0)
			}
		})
		conn := mustConnect(t, p.web, "127.0.0.1", site.Addr())
		_, _ = conn.Write([]byte{0})
		if _, err := io.ReadAll(conn); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestDialFallsBack(t *testing.T) {
	dead, live := listen(t, echo), listen(t, echo)
	_ = dead.Close()
	conn, err := dial(t.Context(), []netip.AddrPort{addressOf(dead), addressOf(dead), addressOf(live)})
	if err != nil || conn.RemoteAddr().String() != live.Addr().String() {
		t.Fatal(conn, err)
	}
	_ = conn.Close()
	if _, err := dial(t.Context(), []netip.AddrPort{addressOf(dead), addressOf(dead)}); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Error(err)
	}
}

func TestOnlyDemoPagesOfTheServer(t *testing.T) {
	var seen, refused notes
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		seen.add(r.Host + r.RequestURI + " " + string(body))
	}))
	defer server.Close()
	at := server.Listener.Addr()
	rules := Rules{Server: at, Refused: func(_ string, _ int, reason string) { refused.add(reason) }}
	p := start(t, rules)
	send := func(conn net.Conn, line, header string) int {
		_, _ = fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: h\r\nContent-Length: 2\r\n%s\r\nhi", line, header)
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			t.Fatal(line, err)
		}
		defer response.Body.Close()
		return response.StatusCode
	}
	for _, host := range []string{"127.0.0.1", "localhost", "App.Localhost.", "0.0.0.0", "::ffff:127.0.0.1"} {
		// All on one connection: a demo page must not open it for what follows.
		conn := mustConnect(t, p.web, host, at)
		for _, c := range [][2]string{
			{"GET /reviews"}, {"POST /demo/../reviews"}, {"GET /demo/%2e%2e/reviews"}, {"GET http://h/reviews"}, {"OPTIONS *"},
			{"GET /demo/", "Connection: Upgrade\r\nUpgrade: websocket\r\n"},
		} {
			if status := send(conn, "POST /demo/erp?a=1;b=%zz", ""); status != 200 {
				t.Errorf("%s: a demo page gave %d", host, status)
			}
			if status := send(conn, c[0], c[1]); status != 403 {
				t.Errorf("%s: %q gave %d", host, c, status)
			}
			if got := seen.take(); !slices.Equal(got, []string{"h/demo/erp?a=1;b=%zz hi"}) {
				t.Errorf("%s: %q: the server saw %q", host, c, got)
			}
			if got := refused.take(); !slices.Equal(got, []string{reasonServer}) {
				t.Errorf("%s: %q: refusals %q", host, c, got)
			}
		}
	}
	rules.AllowInternal = true
	send(mustConnect(t, start(t, rules).web, "localhost", at), "GET /reviews", "")
	if got := seen.take(); !slices.Equal(got, []string{"h/reviews hi"}) {
		t.Errorf("with AllowInternal the server saw %q", got)
	}
}

func TestNoProxyReachesAProxy(t *testing.T) {
	var refused notes
	p, other := start(t, Rules{Refused: func(_ string, _ int, reason string) { refused.add(reason) }}), start(t, Rules{})
	for _, to := range []net.Listener{p.web, p.sockets, other.web, other.sockets} {
		for _, host := range []string{"127.0.0.1", "0.0.0.0", "localhost"} {
			if _, err := connect(t.Context(), p.web, host, to.Addr()); err == nil {
				t.Errorf("%s reached %s", host, to.Addr())
			}
			if got := refused.take(); !slices.Equal(got, []string{reasonProxy}) {
				t.Errorf("%s: refusals %q", host, got)
			}
		}
	}
	_ = other.Close()
	if isProxy(addressOf(other.web)) {
		t.Error("a closed proxy's port stays refused")
	}
}

func TestAWaitingSocketIsReleased(t *testing.T) {
	site := listen(t, echo)
	asked, released := make(chan bool), make(chan bool, 2)
	p := start(t, Rules{Socket: func(ctx context.Context, _ string, _ int) bool {
		asked <- true
		<-ctx.Done()
		released <- true
		return false
	}})
	ctx, hangUp := context.WithCancel(t.Context())
	go func() { _, _ = connect(ctx, p.sockets, "localhost", site.Addr()) }()
	<-asked
	hangUp()
	<-released

	go func() { _, _ = connect(t.Context(), p.sockets, "localhost", site.Addr()) }()
	<-asked
	_ = p.Close()
	if len(released) != 1 {
		t.Error("Close returned while Socket was running")
	}
}

func TestCloseEndsConnections(t *testing.T) {
	ended := make(chan bool)
	site, server := listen(t, func(conn *net.TCPConn) { echo(conn); close(ended) }), listen(t, echo)
	p := start(t, Rules{Server: server.Addr()})
	conns := []net.Conn{mustConnect(t, p.web, "localhost", site.Addr()), mustConnect(t, p.web, "localhost", server.Addr())}
	if err := errors.Join(p.Close(), p.Close()); err != nil {
		t.Fatal(err)
	}
	<-ended
	for _, conn := range conns {
		if _, err := io.ReadAll(conn); err != nil && !errors.Is(err, syscall.ECONNRESET) {
			t.Error(err)
		}
	}
}

func TestBadGreetings(t *testing.T) {
	read := func(in string) (string, uint16, error) {
		return readConnect(struct {
			io.Reader
			io.Writer
		}{strings.NewReader(in), io.Discard})
	}
	good := "\x05\x01\x00\x05\x01\x00\x03\xff" + strings.Repeat("A", 255) + "\x01\xbb"
	if host, port, err := read(good); host != strings.Repeat("a", 255) || port != 443 || err != nil {
		t.Error(host, port, err)
	}
	bad := []string{"GET / HTTP/1.1\r\n\r\n", "\x05\x01\x02" + good[3:], "\x05\x01\x00\x05\x03" + good[5:], "\x05\x01\x00\x05\x01\x00\x09" + good[7:]}
	for n := range len(good) {
		bad = append(bad, good[:n])
	}
	for _, in := range bad {
		if _, _, err := read(in); err == nil {
			t.Errorf("accepted %q", in)
		}
	}
}

func TestStartNeedsAnAddressThatItCanGuard(t *testing.T) {
	if _, err := Start(Rules{Server: &net.UnixAddr{Name: "/x"}}); err == nil {
		t.Error("no error")
	}
}

// BenchmarkProxy shows each cost beside that of a direct connection.
func BenchmarkProxy(b *testing.B) {
	p, site := start(b, Rules{}), listen(b, echo)
	for _, work := range []struct {
		name  string
		size  int
		fresh bool
	}{{"connect", 1, true}, {"roundtrip", 512, false}, {"bulk", 64 << 10, false}} {
		for _, way := range []string{"direct", "proxy"} {
			b.Run(work.name+"/"+way, func(b *testing.B) {
				var conn net.Conn
				var err error
				data := make([]byte, work.size)
				for b.Loop() {
					if conn == nil && way == "direct" {
						conn, err = net.Dial("tcp", site.Addr().String())
					} else if conn == nil {
						conn, err = connect(b.Context(), p.web, "127.0.0.1", site.Addr())
					}
					if err != nil {
						b.Fatal(err)
					}
					_, _ = conn.Write(data)
					_, err = io.ReadFull(conn, data)
					if work.fresh {
						_, conn = conn.Close(), nil
					}
				}
			})
		}
	}
}
