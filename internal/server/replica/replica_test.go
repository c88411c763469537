package replica

import (
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/statelock/statelock/internal/evidence/signed"
	"github.com/statelock/statelock/internal/server/auth"
	"github.com/statelock/statelock/internal/store"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var reviewer = auth.Identity{Role: auth.Reviewer, ID: "sam", Tenant: "acme"}

type testReplica struct {
	*Peers
	web  *httptest.Server
	self store.Replica
}

// start runs a replica that holds the session of its name, and says who it is and whom it answers.
func start(t *testing.T, database, name string, key *signed.Key, secure bool) *testReplica {
	db := must(store.Open(t.Context(), database))
	p := &testReplica{Peers: NewPeers(db, key, slog.New(slog.DiscardHandler))}
	p.web = httptest.NewUnstartedServer(p.Admit(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if p.Forward(w, r, reviewer, r.URL.Path[1:]) {
			return
		}
		caller, _ := Caller(r)
		greeting := fmt.Sprintf("%s for %s with %q", name, caller.ID, r.Header.Get("Authorization"))
		if r.Header.Get("Upgrade") == "" {
			fmt.Fprint(w, greeting)
			return
		}
		conn := must(websocket.Accept(w, r, nil))
		defer func() { _ = conn.CloseNow() }()
		kind, message, _ := conn.Read(r.Context())
		_ = conn.Write(r.Context(), kind, fmt.Appendf(message, " %s", greeting))
	})))
	if p.self = (store.Replica{ID: db.ID(), Name: name, Log: name}); secure {
		p.web.StartTLS()
		p.self.Certificate = Fingerprint(p.web.Certificate().Raw)
	} else {
		p.web.Start()
	}
	t.Cleanup(func() { p.web.Close(); _ = db.Close() })
	p.self.URL = p.web.URL
	must(0, db.Join(t.Context(), p.self, time.Now()))
	must(db.Serve(t.Context(), name, "", true))
	must(0, db.BeginSession(t.Context(), store.Session{ID: name, TenantID: "acme", Log: name}))
	return p
}

func (p *testReplica) get(path string, change ...func(*http.Request)) string {
	request := must(http.NewRequest("GET", p.web.URL+path, nil))
	request.Header.Set("Authorization", "Bearer key")
	for _, apply := range change {
		apply(request)
	}
	response, err := p.web.Client().Do(request)
	must(0, err)
	defer response.Body.Close()
	return fmt.Sprint(response.StatusCode, " ", string(must(io.ReadAll(response.Body))))
}

func TestRequestsReachTheHolderAndOnlyFromReplicas(t *testing.T) {
	database, key := "sqlite:"+filepath.Join(t.TempDir(), "state.db"), must(signed.NewKey(""))
	near, far, secure := start(t, database, "near", key, false), start(t, database, "far", key, false), start(t, database, "secure", key, true)
	stranger, gone := start(t, database, "stranger", must(signed.NewKey("")), false), start(t, database, "gone", key, false)
	gone.web.Close()
	for path, want := range map[string]string{
		"/near": `200 near for  with "Bearer key"`, "/unknown": "200 near", "/far": `200 far for sam with ""`, "/secure": "200 secure for sam",
		"/stranger": "503 ", "/gone": "503 ",
	} {
		if got := near.get(path); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}

	for _, holder := range []string{"far", "secure"} {
		conn, _, err := websocket.Dial(t.Context(), near.web.URL+"/"+holder, nil)
		must(0, err)
		must(0, conn.Write(t.Context(), websocket.MessageText, []byte("hello")))
		if _, got, err := conn.Read(t.Context()); !strings.HasPrefix(string(got), "hello "+holder+" for sam") {
			t.Errorf("a WebSocket to %s: %s, %v", holder, got, err)
		}
		_ = conn.CloseNow()
	}

	for want, change := range map[string]func(*http.Request){
		"200 far":      func(r *http.Request) { near.sign(r, far.self.ID, reviewer) },
		"421":          func(r *http.Request) { near.sign(r, secure.self.ID, reviewer) },
		"403":          func(r *http.Request) { stranger.sign(r, far.self.ID, reviewer) },
		"403 ":         func(r *http.Request) { near.sign(r, far.self.ID, reviewer); r.URL.RawQuery = "more" },
		`403 {"detail`: func(r *http.Request) { r.Header.Set(header, "") },
	} {
		if got := far.get("/far", change); !strings.HasPrefix(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}

	moved, renewed := gone.self, secure.self
	moved.URL, renewed.Certificate = far.web.URL, "other"
	near.Close()
	for want, to := range map[string]store.Replica{"<nil>": far.self, "same signing key": stranger.self, "something else": moved, "certificate": renewed} {
		if got := fmt.Sprint(near.Ping(t.Context(), to)); !strings.Contains(got, want) {
			t.Errorf("a ping: got %s, want %s", got, want)
		}
	}
}

func TestAReplicaAnnouncesAnAddressThatOthersCanUse(t *testing.T) {
	for _, c := range [][3]string{
		{"0.0.0.0", "10.0.0.7", "http://10.0.0.7:8010"}, {"::", "fd00::7", "http://[fd00::7]:8010"}, {"0.0.0.0", "", "http://127.0.0.1:8010"},
		{"0.0.0.0", "::1", "http://127.0.0.1:8010"}, {"10.1.0.7", "10.0.0.7", "http://10.1.0.7:8010"},
	} {
		if got := Address("http", &net.TCPAddr{IP: net.ParseIP(c[0]), Port: 8010}, net.ParseIP(c[1])); got != c[2] {
			t.Errorf("%q: %s", c, got)
		}
	}
}
