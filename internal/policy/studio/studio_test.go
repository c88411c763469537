package studio

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/statelock/statelock/internal/callout/model"
)

const brief = `{"agent_id": "a", "checks": [{"run": 1, "step": 2, "phase": "before", "text": "looks right"}],
  "runs": [{"steps": [{"type": "click", "name": "Unchecked"}, {"type": "click", "name": "Pay"}]}]}`

func post(handler http.Handler, name, body string, change func(*http.Request)) (int, map[string]any) {
	r := httptest.NewRequest("POST", "http://localhost:8765/studio/api/"+name, strings.NewReader(body))
	if r.Header.Set("Authorization", "Bearer secret"); change != nil {
		change(r)
	}
	w := httptest.NewRecorder()
	handler.ServeHTTP(w, r)
	var answer map[string]any
	_ = json.Unmarshal(w.Body.Bytes(), &answer)
	return w.Code, answer
}

func TestOnlyTheTokensHolderIsServed(t *testing.T) {
	handler := Handler(Options{Token: "secret"})
	for want, change := range map[int]func(*http.Request){
		200: nil,
		401: func(r *http.Request) { r.Header.Del("Authorization") },
		403: func(r *http.Request) { r.Host = "rebound.example:8765" },
	} {
		if got, answer := post(handler, "draft", brief, change); got != want {
			t.Errorf("got %d %v, want %d", got, answer, want)
		}
	}
	for body, want := range map[string]int{"{": 400, "{}": 422, strings.Repeat(" ", maxBodyBytes+1): 413} {
		if got, _ := post(handler, "draft", body, nil); got != want {
			t.Errorf("%.10q: got %d, want %d", body, got, want)
		}
	}
}

func TestADraftForAnotherAgentHasAnError(t *testing.T) {
	_, answer := post(Handler(Options{Token: "secret"}), "check", `{"agent_id": "a", "yaml": "policies: [{agent_id: a}, {agent_id: b}]"}`, nil)
	if !strings.Contains(fmt.Sprint(answer["errors"]), `must have the agent_id "a"`) {
		t.Error(answer)
	}
}

func TestTheDraftInAReplyIsFound(t *testing.T) {
	const want = "policies:\n  - agent_id: a\n"
	for _, reply := range []string{
		"```json\n{}\n```\nThen:\n```yaml\n" + want + "```",
		"Here: ```YAML title=p.yaml\r\npolicies:\r\n  - agent_id: a\r\n```\r\n```sh\nstatelock # policies: checked\n```",
		"1. This:\n   ~~~\n   policies:\n     - agent_id: a\n   ~~~\n",
		"Use ```x``` here.\n```\n" + want + "```\nNot this:\n```yaml\npolicies: [...]\n```",
	} {
		if got := policyIn(reply); got != want {
			t.Errorf("%q: got %q", reply, got)
		}
	}
}

func TestAWrongValueIsNamedInPlainWords(t *testing.T) {
	_, answer := post(Handler(Options{Token: "secret"}), "replay", `{"steps": [{"width": "hunter2"}]}`, nil)
	if got := fmt.Sprint(answer); !strings.Contains(got, `wrong kind for "width"`) || strings.Contains(got, "hunter2") {
		t.Error(got)
	}
}

func TestTheModelGetsOnlyWhatWasShown(t *testing.T) {
	var received []string
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		received = append(received, string(body))
		_, _ = io.WriteString(w, "{\"choices\": [{\"message\": {\"content\": \"Here:\\n```yaml\\npolicies: []\\n```\"}}]}")
	}))
	defer provider.Close()
	client, err := model.New(t.Context(), model.Options{Model: "openai/m", APIBase: provider.URL, APIKey: "sk-key"})
	if err != nil {
		t.Fatal(err)
	}
	handler := Handler(Options{Token: "secret", Model: client})
	question := func(message string, approved any) string {
		return fmt.Sprintf(`{"brief": %s, "message": %q, "approved": "%v"}`, brief, cmp.Or(message, "Draft it"), approved)
	}
	_, shown := post(handler, "preview", question("", ""), nil)
	if status, _ := post(handler, "ask", question("Something else", shown["digest"]), nil); status != 422 || received != nil {
		t.Fatalf("a request that was not shown got %d, and the model %q", status, received)
	}
	_, answer := post(handler, "ask", question("", shown["digest"]), nil)
	if len(received) != 1 || received[0] != shown["body"] || answer["yaml"] != "policies: []\n" {
		t.Fatalf("the model got %q, and answered %v", received, answer)
	}
	for text, want := range map[string]bool{"looks right": true, `\"Pay\"`: true, "assert_compare": true, "Unchecked": false, "sk-key": false} {
		if strings.Contains(received[0], text) != want {
			t.Errorf("%s in the request: want %v", text, want)
		}
	}
}
