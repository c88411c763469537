package events

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v7"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/callout/review"
	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/plugin"
)

const (
	// The pause doubles, so that the attempts span about four minutes.
	maxAttempts = 9
	firstPause  = time.Second
	maxPause    = 5 * time.Minute
	minKeyBytes = 24
)

var receivers = &http.Client{
	Timeout:       15 * time.Second,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// A webhook posts events to one address.
type webhook struct {
	address string
	// name is for the log. It leaves out the path, which is often the credential.
	name  string
	keys  [][]byte
	body  func(plugin.Event) ([]byte, error)
	pause time.Duration
	log   *slog.Logger
}

// AddWebhooks subscribes the webhooks and the Slack channel that the settings name.
func (b *Bus) AddWebhooks(s *config.Settings) error {
	add := func(setting, address string, hook webhook, wanted ...string) error {
		u, err := webAddress(setting, address)
		if err != nil {
			return err
		}
		hook.address, hook.name, hook.pause, hook.log = address, "webhook at "+u.Host, firstPause, b.log
		if err := b.Subscribe(hook.name, hook.deliver, wanted...); err != nil {
			return fmt.Errorf("STATELOCK_WEBHOOK_EVENTS: %w", err)
		}
		return nil
	}
	for _, address := range s.WebhookURLs {
		keys, err := parseSecrets(s.WebhookSecret)
		if err == nil {
			err = add("WEBHOOK_URLS", address, webhook{keys: keys, body: eventJSON}, s.WebhookEvents...)
		}
		if err != nil {
			return err
		}
	}
	if s.SlackWebhookURL == "" {
		return nil
	}
	message := func(e plugin.Event) ([]byte, error) { return slackMessage(e, s.PublicURL) }
	return add("SLACK_WEBHOOK_URL", s.SlackWebhookURL, webhook{body: message}, review.EventRequested)
}

func webAddress(setting, address string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, fmt.Errorf("STATELOCK_%s: an address must start with https:// or http:// and a host", setting)
	}
	return u, nil
}

func eventJSON(e plugin.Event) ([]byte, error) {
	return json.Marshal(e, jsontext.AllowInvalidUTF8(true))
}

func parseSecrets(secrets []string) (keys [][]byte, err error) {
	wrong := errors.New("STATELOCK_WEBHOOK_SECRET must be whsec_ and at least 24 random bytes in base64; make one with `echo whsec_$(openssl rand -base64 32)`")
	for _, secret := range secrets {
		key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
		if err != nil || len(key) < minKeyBytes {
			return nil, wrong
		}
		keys = append(keys, key)
	}
	if keys == nil {
		return nil, wrong
	}
	return keys, nil
}

// sign follows the Standard Webhooks specification, for which most languages have a verifier.
func sign(keys [][]byte, id, timestamp string, body []byte) string {
	signatures := make([]string, len(keys))
	for i, key := range keys {
		mac := hmac.New(sha256.New, key)
		fmt.Fprintf(mac, "%s.%s.%s", id, timestamp, body)
		signatures[i] = "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
	}
	return strings.Join(signatures, " ")
}

func (w *webhook) deliver(ctx context.Context, e plugin.Event) {
	body, err := w.body(e)
	if body != nil {
		err = w.send(ctx, e.ID, body)
	}
	if err != nil {
		w.log.Error("gave up on an event", "subscriber", w.name, "id", e.ID, "event", e.Type, "error", err)
	}
}

// send posts until the receiver takes the event, and returns the last error if it never will.
// Events that a stopping server cuts off are the bus's to report.
func (w *webhook) send(ctx context.Context, id string, body []byte) error {
	wait := &pauses{ExponentialBackOff: backoff.ExponentialBackOff{InitialInterval: w.pause, Multiplier: 2, MaxInterval: maxPause}}
	attempt := func() (_ struct{}, err error) {
		wait.asked, err = w.post(ctx, id, body)
		return struct{}{}, err
	}
	var once sync.Once
	warn := func(err error, _ time.Duration) {
		once.Do(func() {
			w.log.Warn("cannot deliver an event; it will be sent again", "subscriber", w.name, "id", id, "error", err)
		})
	}
	_, err := backoff.Retry(ctx, attempt, backoff.WithBackOff(wait), backoff.WithMaxTries(maxAttempts), backoff.WithMaxElapsedTime(0), backoff.WithNotify(warn))
	if errors.Is(err, backoff.ErrPermanent) || errors.Is(err, backoff.ErrExhausted) {
		return backoff.AsRetryError(err).LastErr
	}
	return nil
}

// pauses lets a receiver lengthen a pause, but not shorten it. With backoff.RetryAfter,
// one that asks for a second each time would use up the attempts in eight.
type pauses struct {
	backoff.ExponentialBackOff
	asked time.Duration
}

func (p *pauses) NextBackOff() time.Duration {
	return min(max(p.ExponentialBackOff.NextBackOff(), p.asked), maxPause)
}

// post makes one attempt. It reports how long the receiver asks to be left alone, and its
// error is permanent if no other attempt could succeed.
func (w *webhook) post(ctx context.Context, id string, body []byte) (after time.Duration, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.address, bytes.NewReader(body))
	if err != nil {
		return 0, backoff.Permanent(err)
	}
	request.Header.Set("Content-Type", "application/json")
	if w.keys != nil {
		now := strconv.FormatInt(time.Now().Unix(), 10)
		request.Header.Set("Webhook-Id", id)
		request.Header.Set("Webhook-Timestamp", now)
		request.Header.Set("Webhook-Signature", sign(w.keys, id, now, body))
	}
	response, err := receivers.Do(request)
	if err != nil {
		return 0, errors.Unwrap(err) // The outer error quotes the address.
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 4<<10) // So that the connection is kept.
	status := response.StatusCode
	if status/100 == 2 {
		return 0, nil
	}
	err = fmt.Errorf("the receiver answered %d", status)
	if status < 500 && status != http.StatusRequestTimeout && status != http.StatusTooManyRequests {
		return 0, backoff.Permanent(err)
	}
	seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16)
	return time.Duration(seconds) * time.Second, err
}
