package events

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/plugin"
)

var quiet = slog.New(slog.DiscardHandler)

func TestAStuckOrPanickingSubscriberHoldsNobodyUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		bus, heard := NewBus(slog.New(slog.NewTextHandler(&log, nil))), 0
		_ = bus.Subscribe("stuck", func(ctx context.Context, _ plugin.Event) { <-ctx.Done() })
		_ = bus.Subscribe("panics", func(context.Context, plugin.Event) { panic("p") }, SessionClosed)
		_ = bus.Subscribe("well", func(context.Context, plugin.Event) { heard++ }, Violation)
		start := time.Now()
		bus.Publish(SessionClosed, evidence.Identity{}, nil)
		for range 100 {
			bus.Publish(Violation, evidence.Identity{}, strings.Repeat("x", maxQueuedBytes/50))
			synctest.Wait()
		}
		if heard != 100 || time.Since(start) != 0 || bus.subscribers[0].bytes.Load() > maxQueuedBytes {
			t.Errorf("%d events were heard in %v", heard, time.Since(start))
		}
		bus.Close()
		for _, line := range []string{"subscriber=stuck", "a subscriber panicked", "has not taken"} {
			if strings.Count(log.String(), line) != 1 {
				t.Errorf("want %q once in %s", line, &log)
			}
		}
	})
}

func TestTheSignatureIsThatOfStandardWebhooks(t *testing.T) {
	// The specification's test vector.
	const secret, want = "whsec_" + "MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="
	keys, err := parseSecrets([]string{secret, secret})
	if got := sign(keys, "msg_p5jXN8AQM9LWM0D4loKWxJek", "1614265330", []byte(`{"test": 2432232314}`)); got != want+" "+want {
		t.Error(got, err)
	}
}

func TestRetries(t *testing.T) {
	for attempts, statuses := range map[int][]int{4: {503, 429, 408, 204}, 1: {400}, 2: {500, 307}, maxAttempts: {500}} {
		var ids []string
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			ids = append(ids, r.Header.Get("Webhook-Id"))
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(statuses[min(len(ids), len(statuses))-1])
		}))
		hook := webhook{address: server.URL, keys: [][]byte{{1}}, body: eventJSON, pause: time.Microsecond, log: quiet}
		hook.deliver(t.Context(), plugin.Event{ID: "e", Data: []byte("{}")})
		if server.Close(); !slices.Equal(ids, slices.Repeat([]string{"e"}, attempts)) {
			t.Errorf("%v: %q", statuses, ids)
		}
	}
}

// A busyReceiver answers 429 with each Retry-After in turn, and notes when it was called.
type busyReceiver struct {
	retryAfter []string
	calls      []time.Time
}

func (b *busyReceiver) RoundTrip(*http.Request) (*http.Response, error) {
	header := http.Header{"Retry-After": {b.retryAfter[len(b.calls)]}}
	b.calls = append(b.calls, time.Now())
	return &http.Response{StatusCode: http.StatusTooManyRequests, Header: header, Body: http.NoBody}, nil
}

func TestAReceiverCanLengthenAPauseButNotShortenIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		receiver := &busyReceiver{retryAfter: []string{"", "10", "1", "999", "999", "999", "999", "", ""}}
		receivers.Transport = receiver
		defer func() { receivers.Transport = nil }()
		var log strings.Builder
		hook := webhook{address: "http://receiver.test", body: eventJSON, pause: firstPause, log: slog.New(slog.NewTextHandler(&log, nil))}
		hook.deliver(t.Context(), plugin.Event{ID: "e", Data: []byte("{}")})

		var seconds []float64
		for i, call := range receiver.calls[1:] {
			seconds = append(seconds, call.Sub(receiver.calls[i]).Seconds())
		}
		if want := []float64{1, 10, 4, 300, 300, 300, 300, 128}; !slices.Equal(seconds, want) {
			t.Errorf("the pauses were %v, want %v", seconds, want)
		}
		// One line says that it will be sent again, and one that it was given up.
		if strings.Count(log.String(), `error="the receiver answered 429"`) != 2 {
			t.Error(log.String())
		}
	})
}

func TestTheBodyIsFrozen(t *testing.T) {
	body, err := eventJSON(plugin.Event{ID: "e", Type: Violation, Timestamp: time.Unix(0, 0).UTC(), SessionID: "s", AgentID: "a", TenantID: "t", Data: []byte(`{"rule": "r"}`)})
	if string(body) != `{"id":"e","type":"violation","timestamp":"1970-01-01T00:00:00Z","session_id":"s","agent_id":"a","tenant_id":"t","data":{"rule":"r"}}` {
		t.Error(string(body), err)
	}
}

func TestWrongSettingsStopTheStart(t *testing.T) {
	hook, secret := []string{"http://127.0.0.1/"}, []string{strings.Repeat("A", 32)}
	for _, c := range []struct {
		want     string
		settings config.Settings
	}{
		{"WEBHOOK_SECRET", config.Settings{WebhookURLs: hook}},
		{"WEBHOOK_SECRET", config.Settings{WebhookURLs: hook, WebhookSecret: []string{"whsec_c2hvcnQ="}}},
		{"WEBHOOK_URLS", config.Settings{WebhookURLs: []string{"example.test/hunter2"}, WebhookSecret: secret}},
		{`no event "violations"`, config.Settings{WebhookURLs: hook, WebhookSecret: secret, WebhookEvents: []string{"violations"}}},
	} {
		if err := NewBus(quiet).AddWebhooks(&c.settings); err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("want %s: %v", c.want, err)
		}
	}
}
