package chromium

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"
)

// site serves page at / and notes every path that is asked for.
func site(t *testing.T, page string) (url string, asked func(path string) bool) {
	var paths sync.Map
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		paths.Store(r.URL.Path, true)
		w.Header().Set("Content-Type", "text/html")
		if r.URL.Path == "/" {
			fmt.Fprint(w, page)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, func(path string) bool { _, ok := paths.Load(path); return ok }
}

func TestCrossSiteIframeGetsItsOwnProcess(t *testing.T) {
	eachBrowser(t, func(t *testing.T, path string) {
		inner, _ := site(t, "inner")
		outer, _ := site(t, `<iframe src="`+strings.Replace(inner, "127.0.0.1", "localhost", 1)+`"></iframe>`)
		c := open(t, Options{Path: path})
		c.call("Page.navigate", map[string]any{"url": outer})
		if !eventually(func() bool { return len(c.targets("iframe")) == 1 }) {
			t.Error("the iframe is no target of its own")
		}
	})
}

func TestNoSpeculativeLoads(t *testing.T) {
	const page = `<script type=speculationrules>{"prefetch": [{"urls": ["/prefetch"]}], "prerender": [{"urls": ["/prerender"]}]}</script>`
	eachBrowser(t, func(t *testing.T, path string) {
		url, asked := site(t, page)
		c := open(t, Options{Path: path})
		c.call("Preload.enable", map[string]any{}) // It overrides some ways of turning preloading off.
		c.call("Page.navigate", map[string]any{"url": url})

		// A browser without our flags, started later, shows that the page does cause loads.
		plainURL, plainAsked := site(t, page)
		plain := script(t, `exec "`+path+`" --headless --no-sandbox --remote-debugging-pipe --user-data-dir="$HOME/plain" about:blank \
			--disable-background-networking --host-resolver-rules="MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"`)
		open(t, Options{Path: plain}).call("Page.navigate", map[string]any{"url": plainURL})
		if !eventually(func() bool { return plainAsked("/prefetch") }) {
			t.Fatal("the plain browser did not prefetch either")
		}
		time.Sleep(300 * time.Millisecond)
		if asked("/prefetch") || asked("/prerender") {
			t.Errorf("prefetched: %v, prerendered: %v", asked("/prefetch"), asked("/prerender"))
		}
		c.evaluate(`location.href = "/prerender"`)
		if !eventually(func() bool { return asked("/prerender") }) {
			t.Error("a real navigation waits for the load that never starts")
		}
	})
}

func TestEarlyHints(t *testing.T) {
	eachBrowser(t, func(t *testing.T, path string) {
		preloads := func(patience time.Duration, flags ...string) bool {
			hinted := make(chan struct{})
			arrived := sync.OnceFunc(func() { close(hinted) })
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				switch r.URL.Path {
				case "/hinted":
					arrived()
				case "/":
					w.Header().Set("Link", "</hinted>; rel=preload; as=script")
					w.WriteHeader(http.StatusEarlyHints)
					w.Header().Del("Link")
					select {
					case <-hinted:
					case <-time.After(patience):
					}
				}
			}))
			server.EnableHTTP2, server.TLS = true, &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
			server.StartTLS()
			defer server.Close()
			c := open(t, Options{Path: path, Args: append(flags, "--ignore-certificate-errors")})
			defer c.Close()
			if failure := c.call("Page.navigate", map[string]any{"url": server.URL})["errorText"]; failure != nil {
				t.Fatal(failure)
			}
			select {
			case <-hinted:
				return true
			default:
				return false
			}
		}
		// On a busy machine, a browser that has just started sometimes passes over a hint.
		for tries := 1; !preloads(3 * time.Second); tries++ {
			if t.Log("the hint was passed over"); tries == 12 {
				t.Fatal("the hint is not followed even without the flag")
			}
		}
		if preloads(2*time.Second, NoEarlyHints) {
			t.Error("the hint was followed")
		}
	})
}

func TestTheCallersListsAreAddedToOurs(t *testing.T) {
	all := strings.Join(flags(Options{Args: []string{"--disable-blink-features=AutomationControlled"}}, "dir"), " ")
	if strings.Count(all, "--disable-blink-features") != 1 || !strings.Contains(all, "PaymentRequest,AutomationControlled") {
		t.Error(all)
	}
}

func TestWebRTCOpensNoUDPPort(t *testing.T) {
	const candidates = `new Promise(done => {
		const peer = new RTCPeerConnection(), found = [];
		peer.onicecandidate = e => e.candidate ? found.push(e.candidate.protocol) : done(found.join());
		peer.createDataChannel("x");
		peer.setLocalDescription();
	})`
	eachBrowser(t, func(t *testing.T, path string) {
		if got := open(t, Options{Path: path}).evaluate(candidates); got != "" {
			t.Errorf("candidates: %v", got)
		}
	})
}
