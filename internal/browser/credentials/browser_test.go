package credentials

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/statelock/statelock/internal/browser/chromium"
)

type object = map[string]any

func launch(t *testing.T, args ...string) *chromium.Browser {
	b, err := chromium.Launch(t.Context(), chromium.Options{
		Path: os.Getenv("STATELOCK_CHROMIUM_PATH"),
		Args: append(args, "--host-resolver-rules=MAP * ^NOTFOUND,EXCLUDE 127.0.0.1"),
	})
	if err != nil {
		t.Fatal(err)
	}
	hung := time.AfterFunc(time.Minute, func() { _ = b.Close() })
	t.Cleanup(func() { hung.Stop(); _ = b.Close() })
	return b
}

func TestNoSecretSurvivesARealSession(t *testing.T) {
	const secret = "hunter2"
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header()["Set-Cookie"] = []string{
			"id=" + secret + "; HttpOnly; Path=/", "elsewhere=" + secret + "; Path=/elsewhere", "theme=dark; Path=/",
			"insecure=" + secret + "; SameSite=None", "foreign=" + secret + "; Domain=other.test", "__Host-bad=" + secret,
			"unreadable=" + secret + "; Domain=é.test", // Audits quotes this one's whole line.
		}
		w.Header().Set("X-Auth-Token", secret)
		w.Header().Set("X-Plain", "visible")
		switch r.URL.Path {
		case "/login":
			http.Redirect(w, r, "/home", http.StatusFound)
		case "/socket":
			if conn, err := websocket.Accept(w, r, nil); err == nil {
				_ = conn.Close(websocket.StatusNormalClosure, "")
			}
		default:
			_, _ = io.WriteString(w, "<!doctype html><p>page")
		}
	}))
	defer site.Close()

	b := launch(t)
	in, id, session, carriers := bufio.NewReader(b), 1, "", map[string]bool{}
	check := func(method string, before, after []byte) {
		if bytes.Contains(before, []byte(secret)) {
			carriers[method] = true
		}
		if bytes.Contains(after, []byte(secret)) || !json.Valid(after) || len(after) <= 2 && len(before) > 2 {
			t.Errorf("%s became %s", method, after)
		}
		if bytes.Contains(before, []byte(`"visible"`)) && !bytes.Contains(after, []byte(`"visible"`)) {
			t.Errorf("%s lost a harmless header: %s", method, after)
		}
	}
	send := func(method string, params object) int {
		id++
		command := object{"id": id, "method": method, "params": params}
		if session != "" {
			command["sessionId"] = session
		}
		data, _ := json.Marshal(command)
		_, _ = b.Write(append(data, 0))
		return id
	}
	var raw []byte
	call := func(method string, params object) (result object) {
		for want := send(method, params); ; {
			data, err := in.ReadBytes(0)
			if err != nil {
				t.Fatal(method, err)
			}
			var m struct {
				ID                    int
				Method                string
				Params, Result, Error json.RawMessage
			}
			_ = json.Unmarshal(data[:len(data)-1], &m)
			if m.Method != "" {
				check(m.Method, m.Params, Event(m.Method, []byte(m.Params)))
			}
			if m.Method == "Fetch.requestPaused" {
				_ = json.Unmarshal(m.Params, &result)
				send("Fetch.continueRequest", object{"requestId": result["requestId"]})
			}
			if m.ID == want {
				if raw, result = m.Result, nil; json.Unmarshal(raw, &result) != nil || result["exceptionDetails"] != nil {
					t.Fatalf("%s: %s", method, data)
				}
				check(method, raw, Result(method, raw))
				return result
			}
		}
	}

	target := call("Target.createTarget", object{"url": "about:blank"})["targetId"]
	session = call("Target.attachToTarget", object{"targetId": target, "flatten": true})["sessionId"].(string)
	for _, domain := range []string{"Network", "Audits", "Page", "Runtime", "Log"} {
		call(domain+".enable", object{})
	}
	call("Fetch.enable", object{"patterns": []object{{"urlPattern": "*/api"}, {"urlPattern": "*/api", "requestStage": "Response"}}})
	call("Page.navigate", object{"url": site.URL + "/login"})
	call("Runtime.evaluate", object{"awaitPromise": true, "expression": `(async () => {
		const request = new Request("/api", {headers: {Authorization: "Bearer ` + secret + `", "x-csrf-token": "` + secret + `"}});
		await (await caches.open("c")).put(request, await fetch(request));
		await new Promise(r => new WebSocket("/socket").onclose = r);
	})()`})
	cache := call("CacheStorage.requestCacheNames", object{"securityOrigin": site.URL})["caches"].([]any)[0].(object)["cacheId"]
	call("CacheStorage.requestEntries", object{"cacheId": cache})
	call("Network.loadNetworkResource", object{"frameId": target, "url": site.URL, "options": object{"disableCache": true, "includeCredentials": true}})
	for _, method := range []string{"Storage.getCookies", "Network.getCookies", "Network.getAllCookies"} {
		call(method, object{})
		got, given, withheld, err := Cookies(raw, func(name, domain string) bool { return name == "theme" && domain == "127.0.0.1" })
		check(method, raw, got)
		if err != nil || !bytes.Contains(got, []byte("dark")) || !slices.Equal(given, []string{"theme"}) || !slices.Contains(withheld, "id") {
			t.Errorf("%s: %s %q %q %v", method, got, given, withheld, err)
		}
	}

	for _, method := range []string{
		"Network.requestWillBeSent", "Network.requestWillBeSentExtraInfo", "Network.responseReceived", "Network.responseReceivedExtraInfo",
		"Network.webSocketWillSendHandshakeRequest", "Network.webSocketHandshakeResponseReceived", "Fetch.requestPaused", "Audits.issueAdded",
		"CacheStorage.requestEntries", "Network.loadNetworkResource", "Storage.getCookies",
	} {
		if !carriers[method] {
			t.Errorf("%s held no secret to begin with; these did: %q", method, slices.Sorted(maps.Keys(carriers)))
		}
	}
}

// TestTheWholeProtocol builds every event and result that the browser defines, with a
// secret wherever there is a header or a cookie. It fails when Chromium adds a new place.
func TestTheWholeProtocol(t *testing.T) {
	type schema struct {
		ID, Name, Type, Domain           string
		Ref                              string `json:"$ref"`
		Items                            *schema
		Properties, Parameters, Returns  []schema
		Domains, Types, Events, Commands []schema
	}
	b := launch(t, "--remote-debugging-port=0")
	var port string
	for deadline := time.Now().Add(20 * time.Second); port == "" && time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		data, _ := os.ReadFile(filepath.Join(b.Dir(), "profile", "DevToolsActivePort"))
		port, _, _ = strings.Cut(string(data), "\n")
	}
	if port == "" {
		t.Fatal("the browser named no port: ", b.Output())
	}
	response, err := http.Get("http://127.0.0.1:" + port + "/json/protocol")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	var protocol schema
	if err := json.NewDecoder(response.Body).Decode(&protocol); err != nil {
		t.Fatal(err)
	}
	types := map[string]schema{}
	for _, d := range protocol.Domains {
		for _, s := range d.Types {
			types[d.Domain+"."+s.ID] = s
		}
	}

	rawText := regexp.MustCompile(`(?i)(headers?text|cookieline|signaturebase)$`)
	var build func(domain string, s schema, within []string) any
	build = func(domain string, s schema, within []string) any {
		ref := s.Ref
		if ref != "" && !strings.Contains(ref, ".") {
			ref = domain + "." + ref
		}
		switch {
		case ref == "Network.Headers":
			return object{"Cookie": "SECRET"}
		case ref == "Network.Cookie" || ref == "Fetch.HeaderEntry" || ref == "CacheStorage.Header":
			return object{"name": "Cookie", "value": "SECRET"}
		case ref == "Preload.PrerenderMismatchedHeaders":
			return object{"headerName": "Cookie", "initialValue": "SECRET"}
		case rawText.MatchString(s.Name):
			return "SECRET"
		case ref != "" && !slices.Contains(within, ref):
			domain, _, _ = strings.Cut(ref, ".")
			return build(domain, types[ref], append(within, ref))
		case s.Items != nil:
			return []any{build(domain, *s.Items, within)}
		}
		members := object{}
		for _, p := range s.Properties {
			members[p.Name] = build(domain, p, within)
		}
		return members
	}
	carriers := 0
	for _, d := range protocol.Domains {
		for i, s := range slices.Concat(d.Events, d.Commands) {
			filter, members := Event, s.Parameters
			if i >= len(d.Events) {
				filter, members = Result, s.Returns
			}
			before, _ := json.Marshal(build(d.Domain, schema{Properties: members}, nil))
			if !bytes.Contains(before, []byte("SECRET")) {
				continue
			}
			carriers++
			if after := filter(d.Domain+"."+s.Name, before); bytes.Contains(after, []byte("SECRET")) || len(after) <= 2 {
				t.Errorf("%s.%s became %s", d.Domain, s.Name, after)
			}
		}
	}
	if carriers < 15 {
		t.Errorf("only %d messages can hold a secret", carriers)
	}
}
