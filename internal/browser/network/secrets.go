package network

import (
	"sync"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/secrets"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/policy"
)

const ruleSecret = "secret_injection"

// carriers holds the requests whose body was given a secret, by the id of their pause.
type carriers struct{ sync.Map }

// mayGoTo says where a redirect may take the body that a request has from its last hop. It is nil if anywhere.
func (c *carriers) mayGoTo(r *request) func(string) bool {
	if found, ok := c.Load(r.Previous); ok && r.Request.HasBody {
		return found.(func(string) bool)
	}
	return nil
}

// strays blocks a 307 or 308 that would take a secret out of its scope. Chromium sends
// the body that it was last given, and ignores a second change.
func (m *Monitor) strays(r *request) (policy.Verdict, bool) {
	if mayGoTo := m.carriers.mayGoTo(r); mayGoTo != nil && !mayGoTo(r.Request.URL) {
		return policy.Block(ruleSecret, "Blocked a redirect to "+address(r.Request.URL)+" because it would take a secret out of its scope"), true
	}
	return policy.Verdict{}, false
}

// completed returns the parameters that let an allowed request go, with secrets in place of their stand-ins.
func (m *Monitor) completed(r *request) cdp.Object {
	params := cdp.Object{"requestId": r.ID}
	if mayGoTo := m.carriers.mayGoTo(r); mayGoTo != nil {
		m.carriers.Store(r.ID, mayGoTo)
		return params
	}
	// The agent can read a stand-in, and could put it in a URL that the site echoes. Where
	// its requests look like the site's, a write that has come this far is a listed operation.
	if listed := m.Policy.Free() && evidence.IsWrite(r.Request.Method); !m.Secrets.HasStandIns() || r.by != evidence.BySite && !listed {
		return params
	}
	judged := m.forRules(r)
	sent := secrets.Request{URL: judged.URL, ContentType: r.contentType()}
	if !judged.BodyUnreadable && !judged.WithoutFiles {
		sent.Body = judged.Body
	}
	sent, mayGoTo := m.Secrets.Complete(sent)
	if sent.URL != judged.URL {
		params["url"] = sent.URL
	}
	if mayGoTo != nil {
		params["postData"] = sent.Body
		m.carriers.Store(r.ID, mayGoTo)
	}
	return params
}
