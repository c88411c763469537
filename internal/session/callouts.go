package session

import (
	"context"
	"log/slog"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/secrets"
	"github.com/statelock/statelock/internal/callout/custom"
	"github.com/statelock/statelock/internal/callout/perception"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/policy"
)

// callouts puts rules' questions to services, custom rules and the vision model. It is the gate's Callouts.
type callouts struct {
	who     evidence.Identity
	secrets *secrets.Keeper
	// model is nil if none is configured.
	model  *perception.Judge
	logger *slog.Logger
}

func (c *callouts) Ask(ctx context.Context, call policy.Call, by policy.Actor, jpeg []byte) policy.Answer {
	if call.Visual != nil && c.model == nil {
		return policy.Answer{Fault: "no model is configured; set STATELOCK_PERCEPTION_MODEL"}
	} else if call.Visual != nil {
		return c.model.Ask(ctx, call.Visual, jpeg)
	}
	// A page may repeat an injected secret, which no rule has a use for. What the agent itself
	// typed as a password stays: by typing a payee's name there, it could hide that from a rule.
	var facts policy.Facts
	var params map[string]any
	if cdp.Decode(c.secrets.Data(cdp.Encode(call.Facts)), &facts) != nil || by.Params != nil && cdp.Decode(c.secrets.Data(cdp.Encode(by.Params)), &params) != nil {
		return policy.Answer{Fault: "the page's values could not be passed to it"}
	}
	// A page chooses the names of a request's parameters.
	call.Facts, call.Facts.Fields = facts, make(map[string]string, len(facts.Fields))
	for name, value := range facts.Fields {
		call.Facts.Fields[c.secrets.Text(name)] = value
	}
	by.SessionID, by.AgentID, by.TenantID, by.Params = c.who.SessionID, c.who.AgentID, c.who.TenantID, params
	return custom.Ask(ctx, &call, by, c.logger)
}
