package custom

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/statelock/statelock/internal/policy"
)

func TestOnlyAClearYesFromAServicePasses(t *testing.T) {
	var asked string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch say := r.URL.Query().Get("say"); say {
		case "500":
			http.Error(w, `{"passed":true}`, http.StatusInternalServerError)
		case "307":
			http.Redirect(w, r, `/?say={"passed":true}`, http.StatusTemporaryRedirect)
		case "long":
			_, _ = io.WriteString(w, `{"passed":true,"reason":"`+strings.Repeat("x", maxServiceAnswer)+`"}`)
		case "late":
			<-r.Context().Done()
		default:
			asked = string(body)
			_, _ = io.WriteString(w, say)
		}
	}))
	defer server.Close()
	ask := func(say string, timeout time.Duration) policy.Answer {
		call := &policy.Call{Service: &policy.Service{URL: server.URL + "/?say=" + say}, Timeout: timeout, Facts: policy.Facts{
			Rule: "http_assert", PolicyID: "p", Phase: "pre", URL: "https://erp.test/", Fields: map[string]string{"id": "7"},
		}}
		by := policy.Actor{SessionID: "s", AgentID: "a", TenantID: "t", Sequence: 3, Method: "m", Kind: "mouse", Params: map[string]any{"text": "typed"}}
		return Ask(t.Context(), call, by, slog.New(slog.DiscardHandler))
	}

	const frozen = `{"version":1,"rule":"http_assert","policy_id":"p","phase":"pre","url":"https://erp.test/","title":"","fields":{"id":"7"},` +
		`"target_element":null,"request":null,"session_id":"s","agent_id":"a","tenant_id":"t","sequence":3,"method":"m","action_kind":"mouse","activation":false}`
	if a := ask(`{"passed":true}`, time.Minute); !a.Passed || a.Fault != "" || asked != frozen {
		t.Errorf("%+v for %s", a, asked)
	}
	if a := ask(`{"passed":false,"reason":"No"}`, time.Minute); a.Passed || a.Reason != "No" || a.Fault != "" {
		t.Errorf("%+v", a)
	}
	for _, say := range []string{"", "true", "{}", `{"passed":"true"}`, `{"Passed":true}`, `{"passed":false,"passed":true}`, "500", "307", "long"} {
		if a := ask(say, time.Minute); a.Passed || !strings.Contains(a.Fault, "its service") {
			t.Errorf("%s: %+v", say, a)
		}
	}
	if a := ask("late", 20*time.Millisecond); a.Passed || a.Fault != "it did not answer within 20ms" {
		t.Errorf("%+v", a)
	}
	server.Close()
	if a := ask("", time.Minute); a.Fault != "its service cannot be reached" {
		t.Errorf("%+v", a)
	}
}
