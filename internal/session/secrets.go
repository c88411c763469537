package session

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/page"
	"github.com/statelock/statelock/internal/browser/secrets"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/gate"
	"github.com/statelock/statelock/internal/input"
	"github.com/statelock/statelock/internal/policy"
)

const ruleSecret = "secret_injection"

// secretInput types the agent's secrets for it, and keeps them out of all that the session says and shows.
type secretInput struct {
	*core
	keeper   *secrets.Keeper
	delivery *delivery
}

// An injection is typed text that has placeholders, and the field that was judged to take it.
type injection struct {
	text  string
	field secrets.Field
}

// opaque lists the messages whose bytes are a picture or a file, which a change would only corrupt.
var opaque = map[string]bool{
	"Page.captureScreenshot": true, "Page.screencastFrame": true, "Page.printToPDF": true, "Statelock.downloadRead": true,
}

func (s *secretInput) scrub(method string, m cdp.Message) cdp.Message {
	if m.Error != nil {
		m.Error = &cdp.Error{Code: m.Error.Code, Message: s.keeper.Text(m.Error.Message), Data: s.keeper.Payload(m.Error.Data)}
	} else if !opaque[method] {
		m.Params, m.Result = s.keeper.Payload(m.Params), s.keeper.Payload(m.Result)
	}
	return m
}

// maskPictures gives the browser what the policy says to mask, and has it mask what the evidence leaves out of text.
func (s *secretInput) maskPictures(record *evidence.Session) {
	masks := page.Masks{
		Selectors: s.Policy.Masks,
		Find:      record.Find,
		Dropped: func(err error) {
			if s.ctx.Err() == nil {
				s.Logger.Warn("left out a screenshot, since what it must not show could not be found", "error", err)
			}
		},
	}
	if s.Policy.Unredacted() != nil {
		// A page's first picture comes before its first record.
		masks.Prepare = func(ctx context.Context, f *page.Frame) {
			if seen, err := f.Observe(ctx, gate.Plan{Reads: func(url string) policy.Reads { return s.Policy.Reads(url, policy.Action{}) }}); err == nil {
				record.Spare(s.Policy.Fields(seen.Documents[len(seen.Documents)-1]))
			}
		}
	}
	s.browser.Mask(masks)
}

// inject makes an action type text that has placeholders. Its parameters are then only for the record.
func (s *secretInput) inject(a *action, text string) {
	if a.Kind != evidence.KindText {
		a.Event = input.Event{Method: input.TextMethod, Kind: evidence.KindText, Part: input.Whole, Tab: a.Tab}
	}
	a.injection, a.Secret, a.Text = &injection{text: text}, true, ""
	a.Params = cdp.Encode(cdp.Object{"text": secrets.Mark, "statelock_secrets": secrets.Names(text)})
	a.Check = func(v policy.Verdict) policy.Verdict {
		if !v.Allowable() {
			return v
		} else if err := s.findField(a.Seen, a.injection); err != nil {
			return policy.Block(ruleSecret, fmt.Sprintf("Blocked typing a secret because %v", err))
		}
		return v
	}
}

// findField gives an injection its field, or says why that may not take it.
func (s *secretInput) findField(seen *gate.Observation, into *injection) error {
	switch {
	case seen.Forged != "":
		return errors.New("the agent " + seen.Forged)
	case seen.Rewired:
		return errors.New("the agent made the field, or changed what it does")
	}
	ctx, cancel := seen.Page.Within(s.ctx, s.Settings.CaptureTimeout)
	defer cancel()
	if err := frameOf(seen).JudgedField(ctx, &into.field); err != nil {
		return fmt.Errorf("the field could not be read: %w", err)
	}
	if into.field.URL != seen.Documents[len(seen.Documents)-1].URL {
		return errors.New("the page changed while it was judged")
	}
	return s.keeper.Check(into.text, into.field)
}

// typeInto gives the page an injection, and returns the answer for the agent.
func (s *secretInput) typeInto(f *page.Frame, a *action) cdp.Message {
	text, err := s.keeper.Fill(a.injection.text, a.injection.field)
	if err != nil {
		return cdp.Message{Error: declined("the secret was not typed because " + err.Error())}
	}
	s.delivery.typed.Store(int64(a.Sequence))
	typed, err := f.TypeSecret(s.ctx, text, a.Method == "Input.imeSetComposition")
	if err != nil || !typed {
		return cdp.Message{Error: declined("the secret was not typed, since its field changed or lost the focus")}
	}
	return cdp.Message{Result: jsontext.Value("{}")}
}
