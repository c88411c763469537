package review

import (
	"context"

	"github.com/coder/websocket"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/policy"
)

// A Watch shows a running session to a reviewer over a WebSocket, until either goes or ctx ends.
type Watch func(ctx context.Context, socket *websocket.Conn, reviewer Person)

// A SignIn makes a session one in which a reviewer signs in to a site for an agent, which never connects.
type SignIn struct {
	ReviewerID, URL string
	// Ended is told why the session ended, and whether the login was saved.
	Ended func(saved bool, why string)
}

// TakenOver is the cause with which a request for help is ended when a reviewer takes control.
type TakenOver struct{ ReviewerID string }

func (t TakenOver) Error() string { return t.ReviewerID + " took control" }

// AskForHelp puts an agent's request into the reviewers' queue, and waits until one takes over, which approves it, or declines.
func (s Session) AskForHelp(ctx context.Context, reason, url string, jpeg []byte) (policy.Review, error) {
	shown, err := s.evidence.Preview(evidence.Intent{State: &evidence.State{URL: url}})
	if err != nil {
		return policy.Review{}, err
	}
	reason = s.evidence.Redact(reason)
	r, err := s.desk.Hold(ctx, Review{
		SessionID: s.who.SessionID, AgentID: s.who.AgentID, TenantID: s.who.TenantID, Task: shown.Task, Help: reason, ApprovalsNeeded: 1,
		Page:   Page{URL: shown.URL, Fields: shown.Fields},
		Action: Action{Description: "get help: " + reason, Method: evidence.MethodHelp, Kind: evidence.KindProtocol, Params: shown.Params, Target: shown.Target},
		Review: policy.Review{Failures: []policy.Objection{}}, Remembered: policy.Memory{},
	}, jpeg)
	if err != nil {
		return policy.Review{}, err
	}
	return r.Review, nil
}

func (d *Desk) takeOver(ctx context.Context, waiting *Review, reviewer string) (*Review, error) {
	return d.change(ctx, waiting.TenantID, waiting.ID, func(r *Review) error {
		if r.taken = true; r.Status == policy.Pending {
			r.Votes, r.ReviewerID = []policy.Vote{{ReviewerID: reviewer, Decision: Approve, At: now()}}, &reviewer
			r.close(policy.Approved, now())
		}
		return nil
	})
}
