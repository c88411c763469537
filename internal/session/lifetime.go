package session

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/coder/websocket"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/secrets"
	"github.com/statelock/statelock/internal/callout/review"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/gate"
	"github.com/statelock/statelock/internal/input"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/server/auth"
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

// The causes for which Statelock ends a session that broke no rule, as the evidence, the log and the metrics name them.
const (
	causeFault          = "fault"
	causeBrowserCrashed = "browser_crashed"
	causeBrowserHung    = "browser_hung"
	causePageCrashed    = "page_crashed"
	causePageHung       = "page_hung"
	causeIdle           = "idle"
	causeTooLong        = "too_long"
	causeTooLarge       = "message_too_large"
	causeReload         = "reload"
	causeAbandoned      = "takeover_abandoned"
	causeNotReading     = "not_reading"
)

// An ending says how the agent's connection is closed, and how the log and the metrics name that.
type ending struct {
	code            websocket.StatusCode
	reason, outcome string
}

// lifetime ends a session, and tells the agent why. It is the gate's Session.
type lifetime struct {
	*core
	params   Params
	keeper   *secrets.Keeper
	agent    *agentConn
	refusals *refusals
	frozen   atomic.Bool

	once   sync.Once // sets ending, and then closes ended
	ending ending
	ended  chan struct{}
}

// end ends the session, unless something else already has.
func (l *lifetime) end(e ending) {
	l.once.Do(func() {
		l.ending = e
		close(l.ended)
	})
}

func (l *lifetime) wait() ending {
	<-l.ended
	return l.ending
}

func (l *lifetime) Frozen() bool { return l.frozen.Load() }

func (l *lifetime) Freeze() bool {
	first := !l.frozen.Swap(true)
	if first {
		l.agent.silence()
	}
	return first
}

func (l *lifetime) Refused(a *gate.Action) { l.refusals.publish(a) }

func (l *lifetime) Decided(phase string, v policy.Verdict, sequence int) {
	l.params.Telemetry.Decided(phase, v.Allowed, v.Rule, sequence)
}

func (l *lifetime) Violated(v policy.Verdict, sequence int) {
	p := l.params
	violation := Violation{
		Type: v.Phase, Rule: v.Rule, Reason: l.keeper.Text(v.Reason), PolicyID: nullable(v.PolicyID),
		AgentID: p.AgentID, SessionID: p.ID, Sequence: sequence, TenantID: p.TenantID,
	}
	if r := v.Review; r != nil {
		violation.Review = map[string]any{"review_id": r.ID, "status": r.Status, "reviewer_id": r.ReviewerID, "comment": r.Comment}
	}
	// An agent that hears of the violation may look at the evidence at once. Close logs a failure.
	_ = p.Evidence.Flush()
	l.Logger.Warn("violation", "rule", v.Rule, "policy", v.PolicyID, "sequence", sequence)
	p.OnViolation(violation)
	l.agent.failAll(&cdp.Error{Code: cdp.CodeServer, Message: marker + string(cdp.Encode(violation))})
	l.tasks.After(l.Settings.ViolationCloseDelay, func() { l.end(violation.ending()) })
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
	return ending{code, marker + string(cdp.Encode(short)), "violation"}
}

// cutOff ends a session that broke no rule. The agent and the evidence are told why; only the log is told err.
func (l *lifetime) cutOff(cause string, code websocket.StatusCode, why string, err error) {
	a := ownAction("Statelock.cutOff", policy.Verdict{Allowed: true, Reason: "Ended the session because " + why})
	a.Params = cdp.Encode(cdp.Object{"cause": cause})
	l.gate.End(a, func() {
		if err != nil {
			l.Logger.Error(why, "cause", cause, "error", err)
		} else {
			l.Logger.Warn(why, "cause", cause)
		}
		l.agent.failAll(&cdp.Error{Code: cdp.CodeServer, Message: "Statelock: " + why})
		l.end(ending{code, "Statelock: " + why, cause})
	})
}

// violate ends the session with a block that no action of the agent's led to.
func (l *lifetime) violate(method string, v policy.Verdict) {
	a := ownAction(method, v)
	l.gate.End(a, func() { l.Violated(v, a.Sequence) })
}

// note records something that happened to the session, and reports whether it could.
func (l *lifetime) note(method, what string) bool {
	return !l.gate.Closed() && l.gate.Enforce(ownAction(method, policy.Verdict{Allowed: true, Reason: strings.TrimSpace(what)})) == gate.Released
}

func ownAction(method string, v policy.Verdict) *gate.Action {
	return &gate.Action{Event: input.Event{Method: method, Kind: evidence.KindProtocol}, Verdict: v}
}

func (l *lifetime) Fault(what string, cause error) {
	l.cutOff(causeFault, websocket.StatusInternalError, what, cause)
}

// panicked ends the session even if it is frozen, since the goroutine may have been the one to end it.
func (l *lifetime) panicked(err error) {
	const why = "the server met a fault; its log has the cause"
	defer l.end(ending{websocket.StatusInternalError, "Statelock: " + why, causeFault})
	l.Logger.Error("a goroutine of the session failed", "error", err)
	l.Fault(why, nil)
}

func (l *lifetime) agentLeft(err error) {
	if errors.Is(err, errTooLarge) {
		l.cutOff(causeTooLarge, websocket.StatusMessageTooBig,
			fmt.Sprintf("the agent sent a message of more than %d bytes (STATELOCK_MAX_MESSAGE_BYTES)", l.Settings.MaxMessageBytes), nil)
	} else {
		l.end(ending{code: websocket.StatusNormalClosure, outcome: "closed"})
	}
}

// interrupt ends a session that the server has called off, for a reviewer, a revoked key, a reload or because it is stopping.
func (l *lifetime) interrupt(cause error) {
	if order, ok := errors.AsType[*review.EndOrder](cause); ok {
		l.violate("Statelock.endSession", policy.Block("ended_by_reviewer", order.Error()))
	} else if errors.Is(cause, auth.ErrRevoked) {
		l.violate("Statelock.endSession", policy.Block("key_revoked", "Ended the session because its key has been revoked"))
	} else if errors.Is(cause, policy.ErrReloaded) {
		l.cutOff(causeReload, websocket.StatusServiceRestart, cause.Error(), nil)
	} else {
		l.end(ending{websocket.StatusGoingAway, "Statelock is shutting down", "shutdown"})
	}
	l.gate.Close()
	l.wait()
}
