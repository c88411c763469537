package session

import (
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/secrets"
	"github.com/statelock/statelock/internal/policy"
)

const ruleSecret = "secret_injection"

// An injection is typed text that has placeholders, and the field that was judged to take it.
type injection struct {
	text  string
	field secrets.Field
}

// keepSecrets takes the agent's secrets out of all that the session says from now on.
func (s *session) keepSecrets() {
	s.secrets = s.Secrets.Keeper(s.AgentID)
	if s.Secrets != nil {
		s.Logger = s.secrets.Logger(s.Logger)
		s.Evidence.HideWith(s.secrets.Text)
		s.agent.scrub = s.scrub
	}
}

// opaque lists the messages whose bytes are a picture or a file, which a change would only corrupt.
var opaque = map[string]bool{
	"Page.captureScreenshot": true, "Page.screencastFrame": true, "Page.printToPDF": true, "Statelock.downloadRead": true,
}

func (s *session) scrub(method string, m cdp.Message) cdp.Message {
	if m.Error != nil {
		m.Error = &cdp.Error{Code: m.Error.Code, Message: s.secrets.Text(m.Error.Message), Data: s.secrets.Payload(m.Error.Data)}
	} else if !opaque[method] {
		m.Params, m.Result = s.secrets.Payload(m.Params), s.secrets.Payload(m.Result)
	}
	return m
}

// inject makes an action type text that has placeholders. Its parameters are then only for the record.
func (a *action) inject(text string) {
	a.secret, a.text = &injection{text: text}, ""
	a.params = cdp.Encode(cdp.Object{"text": secrets.Mark, "statelock_secrets": secrets.Names(text)})
}

// judgeSecret has the last word on an action that the policy allows.
func (s *session) judgeSecret(a *action, verdict policy.Verdict) policy.Verdict {
	if a.secret == nil || !verdict.Allowed {
		return verdict
	}
	block := func(why any) policy.Verdict {
		return policy.Block(ruleSecret, fmt.Sprintf("Blocked typing a secret because %v", why))
	}
	sight, f := a.sight, a.sight.Frame()
	switch {
	case sight.Forged != "":
		return block("the agent " + sight.Forged)
	case sight.Rewired:
		return block("the agent made the field, or changed what it does")
	}
	ctx, cancel := f.Tab.Within(s.ctx, s.Settings.CaptureTimeout)
	defer cancel()
	var field secrets.Field
	if err := f.JudgedField(ctx, &field); err != nil {
		return block(fmt.Errorf("the field could not be read: %w", err))
	}
	if field.URL != sight.Documents[len(sight.Documents)-1].URL {
		return block("the page changed while it was judged")
	}
	if err := s.secrets.Check(a.secret.text, field); err != nil {
		return block(err)
	}
	a.secret.field = field
	return verdict
}

// typeSecret gives the page an injection, and returns the answer for the agent.
func (s *session) typeSecret(a *action) cdp.Message {
	text, err := s.secrets.Fill(a.secret.text, a.secret.field)
	if err != nil {
		return cdp.Message{Error: declined("the secret was not typed because " + err.Error())}
	}
	typed, err := a.sight.Frame().TypeSecret(s.ctx, text, a.method == "Input.imeSetComposition")
	if err != nil || !typed {
		return cdp.Message{Error: declined("the secret was not typed, since its field changed or lost the focus")}
	}
	return cdp.Message{Result: jsontext.Value("{}")}
}
