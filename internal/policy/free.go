package policy

import (
	"slices"
	"strings"

	"github.com/statelock/statelock/internal/policy/scope"
)

// With agent_code: free the page is the agent's to write, so only requests are held to anything.

const agentCodeFree = "free"

// Free reports whether the agent's code may do whatever it likes in the page.
func (a *Agent) Free() bool { return a.free }

// GuardBlock is Block for what only the guard forbids.
func GuardBlock(rule, reason string) Verdict { return Block(rule, reason+". "+FreeWouldAllow) }

// FreeWouldAllow ends the reason for what only the guard forbids.
const FreeWouldAllow = `A policy with "operations" and "agent_code: free" would allow it`

// checkFree is called for a policy that says free, once all of its agent's are read. judge is the agent, or the policy's shadow.
func (l *loader) checkFree(a, judge *Agent, p *policy) {
	at, beside := p.at.Key("agent_code"), append(slices.Clone(a.policies), p)
	for _, key := range []string{"operations", "allowed_origins"} {
		if !slices.ContainsFunc(beside, func(other *policy) bool { return other.at.Has(key) }) {
			l.fail(at, `"agent_code: free" needs %q, since only requests are then held to anything`, key)
		}
	}
	for _, key := range []string{"allow_synthetic_events", "untrusted_form_submissions"} {
		if p.at.Has(key) {
			l.fail(p.at.Key(key), `%q is for the guard, which "agent_code: free" turns off; remove it`, key)
		}
	}
	for _, c := range judge.requestRules {
		if what := c.readFromPage(a); c.policy == p && what != "" {
			l.fail(c.entry.Pos, `with "agent_code: free" the agent can write the page, so a rule on a request cannot read %s; `+
				`take the value from "task", or from a field with "response"`, what)
		}
	}
	others := a.where(func(other *policy) bool { return !other.shadow && other.agentCode != agentCodeFree })
	if others == nil {
		judge.free = true
	} else if !p.shadow {
		l.fail(at, `the agent's enforced policies must agree on "agent_code: free"; add it to the one at %s`, others[0].at)
	}
}

// readFromPage says what of a page a rule reads, or returns "".
func (c *condition) readFromPage(a *Agent) string {
	if i := slices.IndexFunc(c.fields, a.comesFromPage); i >= 0 {
		return "the page's field " + c.fields[i]
	}
	switch c.rule.(type) {
	case *custom:
		// It is offered nothing of the page.
		return ""
	case *prohibitClickText:
		return "the page's target"
	case *visualAssert:
		return "a picture of the page"
	}
	if c.readsText {
		return "the page's text"
	}
	return ""
}

// comesFromPage reports whether a rule's name for a field is that of one which a page shows, now or earlier.
func (a *Agent) comesFromPage(name string) bool {
	name, _, _ = strings.Cut(strings.TrimPrefix(name, rememberedPrefix), "[")
	f := a.fieldNamed[name]
	return !strings.Contains(name, ".") && (f == nil || f.sources == nil)
}

// unforgeable leaves out of a request's scene what the agent can write.
func (a *Agent) unforgeable(locked Observation, mem Memory) (Observation, Memory) {
	if !a.free {
		return locked, mem
	} else if !slices.ContainsFunc(a.fields, func(f *field) bool { return f.remember && f.sources == nil }) {
		return Observation{}, mem
	}
	kept := Memory{}
	for name, value := range mem {
		if !a.comesFromPage(rememberedPrefix + name) {
			kept[name] = value
		}
	}
	return Observation{}, kept
}

// RestrictsUploads reports whether the files in each request must pass restrict_uploads. Agent code can put any there.
func (a *Agent) RestrictsUploads() bool {
	return a.free && slices.ContainsFunc(a.Latest().policies, func(p *policy) bool {
		return slices.ContainsFunc(p.pre, func(c *condition) bool { _, is := c.rule.(*restrictUploads); return is })
	})
}

// mayUploadTo reports whether a request to url may be a policy's upload, whichever page sent it.
// It may unless the policy is for one site, and url on another that has a policy of its own.
func (a *Agent) mayUploadTo(p *policy, url string) bool {
	onSite := func(p *policy) bool { return p.scope.Absolute() && p.scope.SharesOrigin(scope.ParseURL(url)) }
	return a.free && (!p.scope.Absolute() || onSite(p) || !slices.ContainsFunc(a.policies, onSite))
}

func (w *warner) free() {
	if !w.Free() {
		return
	}
	for _, at := range w.access.socketsAt {
		w.warn(at, `with "agent_code: free" the agent can send any write over this WebSocket, and no rule judges it`)
	}
	for _, p := range w.policies {
		for _, c := range slices.Concat(p.pre, p.post) {
			if _, onRequests := c.rule.(*restrictUploads); !onRequests && c.trigger.request == nil {
				w.warn(c.entry.Pos, `with "agent_code: free" this rule catches honest mistakes, and does not bind an agent that uses its own code`)
			}
		}
	}
}
