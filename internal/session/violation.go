package session

import (
	"context"
	"time"

	"github.com/coder/websocket"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/network"
	"github.com/statelock/statelock/internal/browser/page"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/policy"
)

const (
	marker = "STATELOCK_POLICY_VIOLATION "

	closePre  websocket.StatusCode = 4403
	closePost websocket.StatusCode = 4412
)

// A Violation is the block that ended a session, as agents are told of it.
type Violation struct {
	Type   policy.Phase `json:"violation_type"`
	Rule   string       `json:"rule"`
	Reason string       `json:"reason"`
	// PolicyID is nil for a check that is built into Statelock.
	PolicyID  *string `json:"policy_id"`
	AgentID   string  `json:"agent_id"`
	SessionID string  `json:"session_id"`
	Sequence  int     `json:"sequence"`
	TenantID  string  `json:"tenant_id"`
	Review    any     `json:"review"`
}

// A block is something that may not happen, with what its record needs.
type block struct {
	evidence.Intent
	// command is the agent's command, if one waits for the answer.
	command *command
	// answered is set when the caller will tell the agent of a refusal.
	answered bool
	// frame is where it was to happen, if anywhere.
	frame *page.Frame
	// declined has the session go on, whatever on_violation says.
	declined bool
	// held is set when the page or a request waits for the caller, so that the page may not answer yet.
	held bool
}

// stop records a block and tells the agent. Unless the policy says to refuse, the session ends.
func (s *session) stop(b block) {
	url := ""
	if b.frame != nil {
		url = b.frame.Addresses()[0]
	}
	// Clients decorate their first, blank page with pictures. It is enough that those do not load.
	b.declined = b.declined || url == "about:blank" && b.frame.IsTop() && b.Verdict.Rule == network.RuleAgentCode
	goesOn := b.declined || b.Verdict.Rule == ruleRepeat || s.Policy.Refuses(b.Verdict, url)
	switch {
	case goesOn && s.frozen.Load(), !goesOn && !s.freeze():
		return
	case goesOn && b.command == nil && !b.answered && !b.declined:
		s.noteRefusal(b.Verdict)
	}
	report := func() {
		picture := s.picture(&b)
		sequence, err := s.write(b.Intent, true)
		if picture != nil {
			s.Evidence.Screenshot(sequence, evidence.Before, picture)
		}
		switch {
		case !goesOn:
			s.violated(b.Verdict, sequence)
		case err != nil:
			s.unrecorded(sequence, err)
		default:
			s.Logger.Warn("refused", "rule", b.Verdict.Rule, "sequence", sequence)
			if b.command != nil {
				s.agent.answer(b.command, cdp.Message{Error: refusal(b.Verdict)})
			}
		}
	}
	if b.held {
		s.unfinished.start(report)
	} else {
		defer s.unfinished.begin()()
		report()
	}
}

// freeze stops the session, and reports whether it was running.
func (s *session) freeze() bool {
	first := !s.frozen.Swap(true)
	if first {
		s.agent.silence()
	}
	return first
}

// picturePatience bounds the wait for a screenshot. A page that is hidden or busy may never give one.
const picturePatience = time.Second

// picture returns a screenshot of a block's page, and fills in what its record lacks of the page.
func (s *session) picture(b *block) []byte {
	if b.frame == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(s.ctx, picturePatience)
	defer cancel()
	picture := b.frame.Tab.Picture("")
	if b.State == nil || b.State.Text == nil {
		sight, err := b.frame.Observe(ctx, page.Plan{Reads: func(url string) policy.Reads {
			reads := s.Policy.Reads(url, policy.Action{})
			reads.Text = true
			return reads
		}})
		switch {
		case err == nil && b.State == nil:
			b.State = s.state(sight)
		case err == nil:
			b.State.Text = sight.Documents[0].Text
		case b.State == nil:
			b.State = &evidence.State{URL: b.frame.URL(), TargetID: b.frame.Tab.ID, CaptureError: err.Error()}
		}
	}
	return picture.Wait(ctx)
}

// violated ends a frozen session with a violation.
func (s *session) violated(v policy.Verdict, sequence int) {
	violation := Violation{
		Type: v.Phase, Rule: v.Rule, Reason: s.secrets.Text(v.Reason), AgentID: s.AgentID, SessionID: s.ID, Sequence: sequence, TenantID: s.TenantID,
		Review: reviewOf(v),
	}
	if v.PolicyID != "" {
		violation.PolicyID = &v.PolicyID
	}
	// An agent that hears of the violation may look at the evidence at once. Close logs a failure.
	_ = s.Evidence.Flush()
	s.Logger.Warn("violation", "rule", v.Rule, "policy", v.PolicyID, "sequence", sequence)
	s.OnViolation(violation)
	s.agent.failAll(&cdp.Error{Code: cdp.CodeServer, Message: marker + string(cdp.Encode(violation))})
	time.AfterFunc(s.Settings.ViolationCloseDelay, func() { s.end(violation.ending()) })
}

func (v Violation) ending() ending {
	short := struct {
		Type     string `json:"t"`
		Rule     string `json:"r,omitempty"`
		Session  string `json:"s"`
		Sequence int    `json:"n"`
	}{"pre", v.Rule, v.SessionID, v.Sequence}
	code := closePre
	if v.Type == policy.Post {
		code, short.Type = closePost, "post"
	}
	if len(marker)+len(cdp.Encode(short)) > maxCloseReason {
		short.Rule = ""
	}
	return ending{code, marker + string(cdp.Encode(short))}
}
