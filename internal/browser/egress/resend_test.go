package egress

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"
)

// The end-to-end tests cover HTTP/1.1. Their site cannot speak HTTP/2.
func TestAJudgedRequestIsNotSentAgainOverHTTP2(t *testing.T) {
	type key struct{}
	for name, drop := range map[string]func(*tls.Conn) error{
		"with an alert": (*tls.Conn).Close,
		"without":       func(c *tls.Conn) error { return c.NetConn().Close() },
	} {
		t.Run(name, func(t *testing.T) {
			eachBrowser(t, func(t *testing.T, path string) {
				var payments atomic.Int32
				server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
					if r.Method == http.MethodPost && r.ProtoMajor == 2 {
						payments.Add(1)
						_ = drop(r.Context().Value(key{}).(*tls.Conn))
					}
				}))
				server.Config.ConnContext = func(ctx context.Context, c net.Conn) context.Context { return context.WithValue(ctx, key{}, c) }
				server.EnableHTTP2 = true
				server.StartTLS()
				defer server.Close()
				pay := func(rules Rules) int32 {
					rules.Host = onLoopback
					b := launch(t, path, start(t, rules).Args())
					b.visit(server.URL)
					b.eval(`fetch(%q, {method: "POST", body: "500"}).catch(() => {})`, server.URL)
					return payments.Swap(0)
				}
				unanswered := func(string, int, time.Time) []<-chan struct{} { return []<-chan struct{}{nil} }
				if unjudged, judged := pay(Rules{}), pay(Rules{Judged: unanswered}); unjudged < 2 || judged != 1 {
					t.Errorf("the site got an unjudged request %d times, and a judged one %d", unjudged, judged)
				}
			})
		})
	}
}
