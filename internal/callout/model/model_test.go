package model

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

const hello = `{"choices": [{"finish_reason": "stop", "message": {"content": "hello"}}], "message": {"content": "hello"}}`

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestEndpoints(t *testing.T) {
	for opts, want := range map[Options]string{
		{Model: "gemini/g", APIKey: "k"}:                               "https://generativelanguage.googleapis.com/v1beta/openai/chat/completions",
		{Model: "openai/g", APIKey: "k"}:                               "https://api.openai.com/v1/chat/completions",
		{Model: "anthropic/c", APIKey: "k"}:                            "https://api.anthropic.com/v1/chat/completions",
		{Model: "azure/d", APIBase: "https://r.example/"}:              "https://r.example/openai/v1/chat/completions",
		{Model: "ollama_chat/q:7b"}:                                    "http://localhost:11434/api/chat",
		{Model: "lm_studio/q"}:                                         "http://localhost:1234/v1/chat/completions",
		{Model: "hosted_vllm/Q/q", APIBase: "http://u:p@gpu:8000/v1/"}: "http://gpu:8000/v1/chat/completions",

		{Model: "bedrock/x"}:                      "through a LiteLLM proxy",
		{Model: "gpt"}:                            "PREFIX/NAME",
		{Model: "gemini/g"}:                       "need an API key",
		{Model: "hosted_vllm/q"}:                  "need an API base",
		{Model: "ollama/q", APIBase: "gpu:11434"}: "must be an address",
		{Model: "gemini/g", LocalOnly: true}:      "needs a self-hosted model",

		{Model: "ollama/q", APIBase: "http://192.0.2.1", LocalOnly: true}: "refuses 192.0.2.1",

		{Model: "ollama/qwen3-vl:235b-cloud", LocalOnly: true}:                       "runs in its cloud",
		{Model: "openai/gemma4:Cloud", APIBase: "http://localhost", LocalOnly: true}: "runs in its cloud",
		{Model: "ollama/point-cloud:7b", LocalOnly: true}:                            "http://localhost:11434",
		{Model: "ollama/gemma4:cloud"}:                                               "http://localhost:11434",
	} {
		var got string
		if c, err := New(t.Context(), opts); err != nil {
			got = err.Error()
		} else {
			got = c.Endpoint()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%+v: got %q, want %q", opts, got, want)
		}
	}
}

func TestChatSendsWhatBodyShows(t *testing.T) {
	var body []byte
	var header http.Header
	base := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ = io.ReadAll(r.Body)
		header = r.Header
		_, _ = io.WriteString(w, hello)
	})
	request := Request{Messages: []Message{{Role: "user", Text: "hi", JPEG: []byte("j")}}, Schema: []byte(`{}`), Temperature: new(0.0)}
	const want = `{"messages":[{"content":[{"text":"hi","type":"text"},{"image_url":{"url":"data:image/jpeg;base64,ag=="},"type":"image_url"}],"role":"user"}],` +
		`"model":"a/b","response_format":{"json_schema":{"name":"answer","schema":{},"strict":true},"type":"json_schema"},"temperature":0}`
	for prefix, keyed := range map[string][2]string{"openai": {"Authorization", "Bearer k"}, "azure": {"Api-Key", "k"}} {
		c, _ := New(t.Context(), Options{Model: prefix + "/a/b", APIBase: base, APIKey: "k"})
		reply, err := c.Chat(t.Context(), request)
		shown, _ := c.Body(request)
		if reply != "hello" || err != nil || string(body) != want || string(shown) != want || header.Get(keyed[0]) != keyed[1] {
			t.Errorf("%s: got %q, %v for %s with %v", prefix, reply, err, body, header)
		}
	}
}

// The answers are those of Ollama 0.24.
func TestOllamaIsToldNotToCutARequest(t *testing.T) {
	const want = `{"format":{},"messages":[{"content":"hi","images":["ag=="],"role":"user"}],"model":"m","options":{"temperature":0},` +
		`"shift":false,"stream":false,"truncate":false}`
	for answer, outcome := range map[string]string{
		`{"message":{"role":"assistant","content":"hello"},"done":true,"done_reason":"stop"}`: "hello",
		`{"message":{"role":"assistant","content":"hel"},"done":true,"done_reason":"length"}`: "cut off",
		`{"error":"the input length exceeds the context length"}`:                             "raise OLLAMA_CONTEXT_LENGTH",
	} {
		base := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if body, _ := io.ReadAll(r.Body); r.URL.Path != "/api/chat" || string(body) != want {
				t.Errorf("%s got %s", r.URL, body)
			}
			if strings.Contains(answer, "error") {
				w.WriteHeader(http.StatusBadRequest)
			}
			_, _ = io.WriteString(w, answer)
		})
		c, _ := New(t.Context(), Options{Model: "ollama/m", APIBase: base + "/v1"})
		got, err := c.Chat(t.Context(), Request{Messages: []Message{{Role: "user", Text: "hi", JPEG: []byte("j")}}, Schema: []byte(`{}`), Temperature: new(0.0)})
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, outcome) {
			t.Errorf("got %q, want %q", got, outcome)
		}
	}
}

func TestARefusalSaysHowLongToWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for header, want := range map[string]time.Duration{
			"7": 7 * time.Second, time.Now().UTC().Add(time.Minute).Format(http.TimeFormat): time.Minute,
			"": 0, "-1": 0, "soon": 0, time.Now().UTC().Add(-time.Minute).Format(http.TimeFormat): 0,
		} {
			if got := newRefusal(&http.Response{StatusCode: 429, Header: http.Header{"Retry-After": {header}}}, nil).Wait; got != want {
				t.Errorf("%q: %v", header, got)
			}
		}
	})
}

func TestFailuresNeverQuoteTheProvider(t *testing.T) {
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") })
	says := func(status int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", elsewhere)
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
		}
	}
	for want, handler := range map[string]http.HandlerFunc{
		"answered 401 (invalid_api_key); check the API key": says(401, `{"error": {"message": "bad key sk-1", "code": "invalid_api_key"}}`),
		"answered 307":          says(307, ""),
		"not a chat completion": says(200, "<html>sk-1"),
		"cut off":               says(200, strings.Replace(hello, "stop", "length", 1)),
		"larger than 1 MiB":     says(200, strings.Repeat(" ", 2<<20)),
		"did not answer in time": func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.ReadAll(r.Body)
			<-r.Context().Done()
		},
	} {
		opts := Options{Model: "openai/m", APIBase: serve(t, handler), APIKey: "sk-1"}
		if strings.Contains(want, "time") {
			opts.Timeout = 50 * time.Millisecond
		}
		c, _ := New(t.Context(), opts)
		if _, err := c.Chat(t.Context(), Request{}); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "sk-1") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestLocalAddresses(t *testing.T) {
	for addr, local := range map[string]bool{
		"127.0.0.1": true, "::1": true, "10.1.2.3": true, "172.17.0.2": true, "::ffff:192.168.0.1": true, "fd00::1": true, "fe80::1": true,
		"100.100.1.1": true, "100.128.0.1": false, "192.0.2.1": false, "::ffff:192.0.2.1": false, "2001:db8::1": false, "0.0.0.0": false,
	} {
		if err := checkLocal(netip.MustParseAddr(addr)); (err == nil) != local {
			t.Errorf("%s: %v", addr, err)
		}
	}
}

func TestLocalOnlyIsCheckedAtEveryConnection(t *testing.T) {
	calls := 0
	base := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/api/show" {
			calls++
		}
		w.Header().Set("Connection", "close")
		_, _ = io.WriteString(w, hello)
	})
	c, err := New(t.Context(), Options{Model: "ollama/m", APIBase: base, LocalOnly: true})
	if err != nil {
		t.Fatal(err)
	}
	_, first := c.Chat(t.Context(), Request{})
	moved := errors.New("no longer local")
	isAllowed = func(netip.Addr) error { return moved }
	defer func() { isAllowed = checkLocal }()
	if _, second := c.Chat(t.Context(), Request{}); first != nil || !errors.Is(second, moved) || calls != 1 {
		t.Errorf("first %v, second %v, %d calls", first, second, calls)
	}
}

func TestLocalOnlySendsNothingToAModelThatOllamaRunsElsewhere(t *testing.T) {
	const remote = `{"remote_model": "qwen3-vl:235b", "remote_host": "https://ollama.com:443"}`
	for _, c := range []struct {
		model, show, want string
		localOnly         bool
	}{
		{"ollama/copy", remote, "runs in its cloud", true},
		{"openai/copy", remote, "runs in its cloud", true},
		{"ollama/copy", "", "must learn from /api/show", true},
		{"ollama/copy", "<html>", "must learn from /api/show", true},
		{"ollama/copy", `{"modelfile": "FROM x"}`, "hello", true},
		{"hosted_vllm/copy", "", "hello", true},
		{"ollama/copy", remote, "hello", false},
	} {
		sent := false
		base := serve(t, func(w http.ResponseWriter, r *http.Request) {
			switch body, _ := io.ReadAll(r.Body); {
			case r.URL.Path == "/llm/v1/chat/completions", r.URL.Path == "/llm/api/chat":
				sent = true
				_, _ = io.WriteString(w, hello)
			case r.URL.Path == "/llm/api/show" && string(body) == `{"model":"copy"}` && c.show != "":
				_, _ = io.WriteString(w, c.show)
			default:
				http.NotFound(w, r)
			}
		})
		client, _ := New(t.Context(), Options{Model: c.model, APIBase: base + "/llm/v1", LocalOnly: c.localOnly})
		got, err := client.Chat(t.Context(), Request{})
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) || sent != (c.want == "hello") {
			t.Errorf("%+v: got %q, sent %v", c, got, sent)
		}
	}
}
