package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/statelock/statelock/client"
)

type answer struct {
	status int
	body   string
}

// serve answers every request with *next, and notes the last one in *got.
func serve(t *testing.T) (next *answer, got *string) {
	next, got = &answer{200, `{"session_id": "s1", "agent_id": "clerk", "ws_url": "ws://x/slt_token", "expires_at": "2030-01-01T00:00:00.000000+00:00"}`}, new(string)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		*got = fmt.Sprintf("%s %s %s %s", r.Method, r.URL, r.Header.Get("Authorization"), body)
		w.WriteHeader(next.status)
		_, _ = io.WriteString(w, next.body)
	}))
	t.Cleanup(server.Close)
	t.Setenv("STATELOCK_URL", server.URL+"/")
	t.Setenv("STATELOCK_API_KEY", "slk_key\r\n")
	return next, got
}

func TestCreateSession(t *testing.T) {
	next, got := serve(t)
	session, err := client.Client{}.CreateSession(t.Context(), client.SessionOptions{TTL: 1500 * time.Millisecond, SavedSession: "a", SaveSession: true})
	if err != nil || session.WSURL != "ws://x/slt_token" || session.ExpiresAt.Year() != 2030 {
		t.Fatal(session, err)
	}
	if want := `POST /sessions Bearer slk_key {"ttl_seconds":2,"saved_session_name":"a","save_session":true}`; *got != want {
		t.Errorf("sent %s", *got)
	}
	var logged strings.Builder
	slog.New(slog.NewJSONHandler(&logged, nil)).Info("got", "session", session)
	if printed := fmt.Sprintf("%v %+v %s", session, *session, &logged); strings.Contains(printed, "slk_") || strings.Contains(printed, "slt_") {
		t.Errorf("printed as %s", printed)
	}

	*next = answer{403, `{"detail": "no policy"}`}
	_, err = client.Client{}.CreateSession(t.Context(), client.SessionOptions{})
	if refusal, ok := errors.AsType[*client.Error](err); !ok || *refusal != (client.Error{Status: 403, Detail: "no policy"}) {
		t.Error(err)
	}
}

func TestExplain(t *testing.T) {
	next, _ := serve(t)
	session, err := client.Client{}.CreateSession(t.Context(), client.SessionOptions{})
	if err != nil {
		t.Fatal(err)
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for _, c := range []struct {
		answer
		want string
	}{
		{answer{200, `{"agent_id": "clerk", "violation_type": "pre_condition", "rule": "deny", "reason": "No", "policy_id": null}`}, "[pre_condition/deny] No"},
		{answer{404, `{"detail": "No violation recorded for session"}`}, "EOF"},
		{answer{401, `{"detail": "Authentication required"}`}, "EOF\nlooking for a violation: the server refused (401)"},
		// A gateway's own 404 says nothing of the session.
		{answer{404, "nginx"}, "EOF\nlooking for a violation: "},
	} {
		*next = c.answer
		got := session.Explain(ended, io.EOF).Error()
		if !strings.HasPrefix(got, c.want) || strings.Count(got, "\n") != strings.Count(c.want, "\n") {
			t.Errorf("after %v: %s", c.answer, got)
		}
	}
	if err := session.Explain(ended, nil); err != nil {
		t.Error(err)
	}
}

type caller string

func (c caller) Call(_ context.Context, _ string, _, result any) error {
	return json.Unmarshal([]byte(c), result)
}

func TestRefusals(t *testing.T) {
	next, _ := serve(t)
	session, err := client.Client{}.CreateSession(t.Context(), client.SessionOptions{})
	if err != nil {
		t.Fatal(err)
	}
	*next = answer{404, `{"detail": "No violation recorded for session"}`}
	cause := errors.New("clicking: Statelock: [limit] Too much")
	if told, ok := errors.AsType[*client.Refusal](session.Explain(t.Context(), cause)); !ok || told.Rule != "limit" || told.Reason != "Too much" || !errors.Is(told, cause) {
		t.Errorf("got %+v", told)
	}
	all, err := client.Refusals(t.Context(), caller(`{"refusals": [{"rule": "deny", "policy_id": null, "url": null, "at": "2030-01-01T00:00:00Z"}]}`))
	if err != nil || len(all) != 1 || all[0].Rule != "deny" || all[0].At.Year() != 2030 {
		t.Error(all, err)
	}
}

type browserWith string

func (b browserWith) Call(_ context.Context, _ string, _, result any) error {
	return json.Unmarshal([]byte(b), result)
}

func TestTask(t *testing.T) {
	task := struct{ Invoice string }{"none"}
	for _, c := range [][2]string{{`{"task": null}`, "none"}, {`{"task": {"invoice": "7"}}`, "7"}} {
		if err := client.Task(t.Context(), browserWith(c[0]), &task); err != nil || task.Invoice != c[1] {
			t.Errorf("%s: %v, %v", c[0], task, err)
		}
	}
}

func TestAResultWithAProblemIsAnError(t *testing.T) {
	next, got := serve(t)
	*next = answer{200, `{"agent_id": "clerk", "ended": true, "sent": [], "problem": "The evidence is gone"}`}
	if _, err := (client.Client{}).Result(t.Context(), "s1", time.Minute); err == nil || !strings.HasPrefix(*got, "GET /sessions/s1/result?wait=25 ") {
		t.Errorf("%v after %s", err, *got)
	}
}
