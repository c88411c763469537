package egress

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/statelock/statelock/internal/browser/chromium"
)

type object = map[string]any

// eachBrowser runs test on the preferred browser, and on a full Chromium if there is one too.
func eachBrowser(t *testing.T, test func(t *testing.T, path string)) {
	preferred, err := chromium.Find(os.Getenv("STATELOCK_CHROMIUM_PATH"))
	if err != nil {
		t.Fatal(err)
	}
	paths := []string{preferred}
	if full, err := chromium.Find("chromium"); err == nil && full != preferred {
		paths = append(paths, full)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) { test(t, path) })
	}
}

// ungoverned are the flags of a browser with no proxy, which is still kept to loopback.
var ungoverned = []string{"--host-resolver-rules=MAP * ^NOTFOUND,EXCLUDE 127.0.0.1,EXCLUDE localhost,EXCLUDE *.localhost"}

func onLoopback(host string, _ int) bool {
	return host == "127.0.0.1" || host == "::1" || strings.HasSuffix("."+host, ".localhost")
}

type browser struct {
	*chromium.Browser
	t       *testing.T
	in      *bufio.Reader
	id      int
	session string
}

func launch(t *testing.T, path string, args []string, more ...string) *browser {
	process, err := chromium.Launch(t.Context(), chromium.Options{Path: path, Args: slices.Concat(args, more, []string{"--ignore-certificate-errors"})})
	if err != nil {
		t.Fatal(err)
	}
	hung := time.AfterFunc(time.Minute, func() { _ = process.Close() })
	t.Cleanup(func() { hung.Stop(); _ = process.Close() })
	b := &browser{Browser: process, t: t, in: bufio.NewReader(process), id: 1}
	b.newPage(nil)
	return b
}

// newPage moves to a new page, in a new context if there are options for one.
func (b *browser) newPage(options object) {
	target := object{"url": "about:blank"}
	if options != nil {
		target["browserContextId"] = b.call("Target.createBrowserContext", options)["browserContextId"]
	}
	id := b.call("Target.createTarget", target)["targetId"]
	b.session = b.call("Target.attachToTarget", object{"targetId": id, "flatten": true})["sessionId"].(string)
}

func (b *browser) call(method string, params object) object {
	b.t.Helper()
	b.id++
	command := object{"id": b.id, "method": method, "params": params}
	if !strings.HasPrefix(method, "Target.") {
		command["sessionId"] = b.session
	}
	data, _ := json.Marshal(command)
	_, _ = b.Write(append(data, 0))
	for {
		data, err := b.in.ReadBytes(0)
		if err != nil {
			b.t.Fatalf("%s %v: %v\n%s", method, params, err, b.Output())
		}
		var answer struct {
			ID            int
			Result, Error object
		}
		if _ = json.Unmarshal(data[:len(data)-1], &answer); answer.ID == b.id {
			if answer.Error != nil || answer.Result["exceptionDetails"] != nil {
				b.t.Fatalf("%s: %s", method, data)
			}
			return answer.Result
		}
	}
}

// visit returns the navigation's error, if any.
func (b *browser) visit(url string) string {
	text, _ := b.call("Page.navigate", object{"url": url})["errorText"].(string)
	return text
}

func (b *browser) eval(format string, args ...any) any {
	b.t.Helper()
	return b.call("Runtime.evaluate", object{"expression": fmt.Sprintf(format, args...), "awaitPromise": true})["result"].(object)["value"]
}

func (b *browser) reaches(url string) bool {
	if strings.HasPrefix(url, "ws") {
		return b.eval(`new Promise(r => { const s = new WebSocket(%q); s.onmessage = () => r(true); s.onclose = () => r(false) })`, url) == true
	}
	return b.eval(`fetch(%q, {mode: "no-cors", cache: "no-store"}).then(() => true, () => false)`, url) == true
}

// site serves a page or a WebSocket at every path, and notes the paths.
func site(t *testing.T, seen *notes, secure bool) (port int) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/favicon.ico" {
			seen.add(r.URL.Path)
		}
		if r.Header.Get("Upgrade") == "" {
			_, _ = io.WriteString(w, "<!doctype html><p>page")
		} else if conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{InsecureSkipVerify: true}); err == nil {
			_ = conn.Write(r.Context(), websocket.MessageText, []byte("hello"))
			_ = conn.Close(websocket.StatusNormalClosure, "")
		}
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	if server.EnableHTTP2 = secure; secure {
		server.StartTLS()
	} else {
		server.Start()
	}
	t.Cleanup(server.Close)
	return server.Listener.Addr().(*net.TCPAddr).Port
}

func TestEveryConnectionIsJudged(t *testing.T) {
	eachBrowser(t, func(t *testing.T, path string) {
		var seen, sockets notes
		plain, secure := site(t, &seen, false), site(t, &seen, true)
		p := start(t, Rules{
			Host: func(host string, port int) bool { return onLoopback(host, port) && host != "denied.localhost" },
			Socket: func(_ context.Context, host string, port int) bool {
				sockets.add(fmt.Sprint(host, ":", port))
				return host != "web.localhost"
			},
		})
		check := func(b *browser, governed bool) {
			if failure := b.visit(fmt.Sprint("http://127.0.0.1:", plain)); failure != "" {
				t.Fatal(failure)
			}
			seen.take()
			// A WebSocket comes after a request to the same host, whose connection it must not share.
			for _, scheme := range []string{"http", "https", "ws", "wss"} {
				port, socket := plain, scheme[0] == 'w'
				if scheme == "https" || scheme == "wss" {
					port = secure
				}
				for _, host := range []string{"127.0.0.1", "localhost", "web.localhost", "denied.localhost"} {
					url := fmt.Sprintf("%s://%s:%d/x", scheme, host, port)
					want := !governed || host != "denied.localhost" && (!socket || host != "web.localhost")
					if got, paths := b.reaches(url), seen.take(); got != want || (len(paths) > 0) != want {
						t.Errorf("%s (governed: %v): the page got through: %v; the site saw %q", url, governed, got, paths)
					}
					var asked []string
					if governed && socket && host != "denied.localhost" {
						asked = []string{fmt.Sprint(host, ":", port)}
					}
					if got := slices.Compact(sockets.take()); !slices.Equal(got, asked) {
						t.Errorf("%s: Socket was asked about %q, want %q", url, got, asked)
					}
				}
			}
		}
		check(launch(t, path, ungoverned), false)
		b := launch(t, path, p.Args())
		check(b, true)
		b.newPage(object{})
		check(b, true)
	})
}

func TestTheBrowserHasNoOtherWayOut(t *testing.T) {
	eachBrowser(t, func(t *testing.T, path string) {
		var seen, asked notes
		port := site(t, &seen, false)
		p := start(t, Rules{Host: func(host string, _ int) bool { asked.add(host); return false }})
		for _, args := range [][]string{ungoverned, p.Args()} {
			b, want := launch(t, path, args), slices.Equal(args, ungoverned)
			// The first two leave the lookup to the browser, which shows that it can make none.
			for _, options := range []object{
				{"proxyServer": "direct://"},
				{"proxyServer": "http://localhost:1", "proxyBypassList": "*"},
				{"proxyServer": fmt.Sprint("http://127.0.0.1:", port), "proxyBypassList": "<-loopback>"},
				{},
			} {
				b.newPage(options)
				for _, host := range []string{"127.0.0.1", "a.localhost"} {
					failure := b.visit(fmt.Sprintf("http://%s:%d/x", host, port))
					if got := slices.Contains(seen.take(), "/x"); got != want {
						t.Errorf("%v, %s: reached the site: %v, want %v (%s)", options, host, got, want, failure)
					}
				}
			}
			if !want {
				b.visit(fmt.Sprintf("http://[0:0::1]:%d/", port))
				if hosts := asked.take(); !slices.Contains(hosts, "::1") {
					t.Errorf("Host was asked about %q", hosts)
				}
				_ = p.Close()
				if b.visit(fmt.Sprint("http://127.0.0.1:", port)) == "" || len(seen.take()) > 0 {
					t.Error("without its proxy, the browser went direct")
				}
			}
		}
	})
}

func TestTheBrowserSeesOnlyTheDemo(t *testing.T) {
	eachBrowser(t, func(t *testing.T, path string) {
		var seen notes
		port, dead := site(t, &seen, false), listen(t, echo)
		for allow, want := range map[bool][]string{false: {"/demo/bank"}, true: {"/demo/bank", "/reviews", "/demo/socket", "/sessions"}} {
			p := start(t, Rules{Server: &net.TCPAddr{Port: port}, AllowInternal: allow, Host: onLoopback})
			b := launch(t, path, p.Args())
			b.visit(fmt.Sprintf("http://localhost:%d/demo/bank", port))
			b.reaches("/reviews")
			b.reaches(fmt.Sprintf("ws://localhost:%d/demo/socket", port))
			b.visit(fmt.Sprintf("http://a.localhost:%d/sessions", port))
			if got := seen.take(); !slices.Equal(got, want) {
				t.Errorf("AllowInternal %v: the server saw %q, want %q", allow, got, want)
			}
			_ = dead.Close()
			if failure := b.visit("http://" + dead.Addr().String()); failure != "net::ERR_SOCKS_CONNECTION_FAILED" {
				t.Errorf("a dead site gave %q", failure)
			}
		}
	})
}

// Chromium limits the connections through one proxy, where it would limit those to one host.
func TestManyOpenConnections(t *testing.T) {
	eachBrowser(t, func(t *testing.T, path string) {
		const count = 100
		var arrived sync.WaitGroup
		arrived.Add(count)
		all := make(chan bool)
		go func() { arrived.Wait(); close(all) }()
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/poll" {
				arrived.Done()
				select {
				case <-all:
				case <-r.Context().Done():
				}
			}
			_, _ = io.WriteString(w, "page")
		}))
		t.Cleanup(server.Close)
		b := launch(t, path, start(t, Rules{Host: onLoopback}).Args())
		b.visit(server.URL)
		if b.eval(`Promise.all(Array.from({length: %d}, (_, i) =>
			fetch("http://h" + i + ".localhost:" + location.port + "/poll", {mode: "no-cors", signal: AbortSignal.timeout(15000)})
		)).then(() => true, () => false)`, count) != true {
			t.Errorf("%d requests could not be open at once", count)
		}
	})
}

func TestNoUDP(t *testing.T) {
	eachBrowser(t, func(t *testing.T, path string) {
		page := fmt.Sprint("http://127.0.0.1:", site(t, new(notes), false))
		governed := launch(t, path, start(t, Rules{Host: onLoopback}).Args())
		// The last flag keeps WebRTC from announcing itself to the local network.
		free := launch(t, path, ungoverned, "--force-webrtc-ip-handling-policy=default", "--webrtc-ip-handling-policy=default",
			"--enable-quic", "--disable-features=WebRtcHideLocalIpsWithMdns")
		// Each script resolves once the browser has given up.
		for name, script := range map[string]string{
			"WebTransport": `new WebTransport("https://%s/").ready.catch(() => {})`,
			"WebRTC": `new Promise(async r => {
				const c = window.peer = new RTCPeerConnection({iceServers: [{urls: "stun:%s"}, {urls: "turn:%[1]s", username: "u", credential: "p"}]});
				c.onicegatheringstatechange = () => c.iceGatheringState === "complete" && r();
				setTimeout(r, 2000);
				c.createDataChannel("x");
				await c.setLocalDescription();
			})`,
		} {
			for _, b := range []*browser{free, governed} {
				udp, err := net.ListenPacket("udp", "127.0.0.1:0")
				if err != nil {
					t.Fatal(err)
				}
				var got atomic.Bool
				done := make(chan bool)
				go func() { n, _, _ := udp.ReadFrom(make([]byte, 2048)); got.Store(n > 0); close(done) }()
				b.visit(page)
				if b == free {
					b.eval("void "+script, udp.LocalAddr())
					_ = udp.SetReadDeadline(time.Now().Add(15 * time.Second))
				} else {
					b.eval(script, udp.LocalAddr())
					_ = udp.SetReadDeadline(time.Now().Add(200 * time.Millisecond))
				}
				<-done
				_ = udp.Close()
				if got.Load() != (b == free) {
					t.Errorf("%s (governed: %v): a packet arrived: %v", name, b == governed, got.Load())
				}
			}
		}
	})
}
