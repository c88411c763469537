package page

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/logins"
)

// Chromium keeps a virtual authenticator for each tab, so Statelock copies what one learns to the others.

// counterEpoch is when a passkey's count of signatures would have been 0, at one a second.
var counterEpoch = time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)

// KeepPasskeys gives every tab, from now on, an authenticator that holds these and takes more.
func (b *Browser) KeepPasskeys(ctx context.Context, saved []logins.Passkey) error {
	b.mu.Lock()
	b.passkeys = map[string]logins.Passkey{}
	for _, key := range saved {
		// A site takes a count that has not grown for a sign of theft, and not every session saves its own.
		key.Count = max(key.Count, int(time.Since(counterEpoch).Seconds()))
		b.passkeys[key.ID] = key
	}
	adding := 0
	for _, t := range b.bySession {
		if t.Type == "page" {
			adding++
			t.addAuthenticator(func() { adding-- })
		}
	}
	b.mu.Unlock()
	return b.await(ctx, func() bool { return adding == 0 })
}

// Passkeys returns those that the tabs now hold.
func (b *Browser) Passkeys() []logins.Passkey {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Collect(maps.Values(b.passkeys))
}

// addAuthenticator calls done, under mu, once the tab has been sent every passkey.
func (t *Target) addAuthenticator(done func()) {
	t.send("WebAuthn.enable", cdp.Object{"enableUI": false})
	t.Send("WebAuthn.addVirtualAuthenticator", cdp.Object{"options": cdp.Object{
		"protocol": "ctap2", "transport": "internal", "hasResidentKey": true, "hasUserVerification": true, "isUserVerified": true,
	}}, func(m cdp.Message) {
		var added struct {
			ID string `json:"authenticatorId"`
		}
		t.browser.mu.Lock()
		defer t.browser.mu.Unlock()
		// It fails in a tab that has closed.
		if m.Error == nil && cdp.Decode(m.Result, &added) == nil {
			t.authenticator = added.ID
			for _, key := range t.browser.passkeys {
				t.addPasskey(key)
			}
		}
		done()
		t.browser.wake()
	})
}

func (t *Target) addPasskey(key logins.Passkey) {
	t.send("WebAuthn.addCredential", cdp.Object{"authenticatorId": t.authenticator, "credential": key})
}

// removePasskey takes out a stale copy. Chromium reports that as it does a site's removal, before it answers.
func (t *Target) removePasskey(id string) {
	t.removing++
	t.Send("WebAuthn.removeCredential", cdp.Object{"authenticatorId": t.authenticator, "credentialId": id}, func(cdp.Message) {
		t.browser.mu.Lock()
		defer t.browser.mu.Unlock()
		t.removing--
	})
}

func (t *Target) passkeyEvent(m cdp.Message) {
	var e struct {
		Deleted string         `json:"credentialId"`
		Key     logins.Passkey `json:"credential"`
	}
	b := t.browser
	if cdp.Decode(m.Params, &e) != nil || t.authenticator == "" || e.Deleted != "" && t.removing > 0 {
		return
	}
	var gone []string
	for id, old := range b.passkeys {
		// An account has one discoverable passkey, so a new one replaces the last.
		if id == e.Deleted || id == e.Key.ID || e.Key.Discoverable && old.Discoverable && old.Site == e.Key.Site && old.User == e.Key.User {
			gone = append(gone, id)
			delete(b.passkeys, id)
		}
	}
	if e.Key.ID != "" {
		b.passkeys[e.Key.ID] = e.Key
	}
	for _, other := range b.bySession {
		if other == t || other.authenticator == "" {
			continue
		}
		for _, id := range gone {
			other.removePasskey(id)
		}
		if e.Key.ID != "" {
			other.addPasskey(e.Key)
		}
	}
}
