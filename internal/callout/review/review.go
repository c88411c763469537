// Package review is where actions wait for people. A session hands one to [Desk.Hold],
// and a reviewer's [Desk.Decide], on any replica, ends the wait. All state is in the store.
package review

import (
	"errors"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/store"
)

// The decisions of a reviewer.
const (
	Approve = "approve"
	Deny    = "deny"
)

// A Review is what reviewers are shown, and what they decided. Its JSON is both
// the API's and the store's, so members may be added but not renamed.
type Review struct {
	policy.Review

	SessionID string `json:"session_id"`
	AgentID   string `json:"agent_id"`
	TenantID  string `json:"tenant_id"`
	Sequence  int    `json:"sequence"`

	// Help is the agent's reason, if it asks for a person to take over. No action then waits.
	Help string `json:"help,omitzero"`
	// Person is set if the action is that of a reviewer who had taken control. They cannot approve it.
	Person *Person `json:"person,omitzero"`

	Action     Action         `json:"action"`
	Page       Page           `json:"page"`
	Remembered policy.Memory  `json:"remembered"`
	Task       jsontext.Value `json:"task,omitzero"`

	HasScreenshot   bool `json:"has_screenshot"`
	ApprovalsNeeded int  `json:"approvals_needed"`
	// Needs is set if a rule names the groups that must approve.
	Needs []Need `json:"needs,omitempty"`
	// Result is set once the session has acted on the decision.
	Result *Result `json:"result"`

	// Cancellation says who or what ended the session of a cancelled review, if that is why.
	Cancellation string `json:"cancellation,omitzero"`

	// taken is set once the session's replica has read the decision.
	taken bool
}

// An Action is what waits: an input, or a request.
type Action struct {
	Description string         `json:"description"`
	Method      string         `json:"method"`
	Kind        string         `json:"action_kind"`
	Params      jsontext.Value `json:"params"`
	Target      jsontext.Value `json:"target_element"`
}

// A Page is where the action was to happen.
type Page struct {
	URL    string            `json:"url"`
	Title  string            `json:"title"`
	Fields map[string]string `json:"fields"`
	// Row is the text of the table row or list item around the target.
	Row string `json:"row,omitzero"`
	// Viewport is the area that the screenshot shows, and Outline the target's place in it.
	Viewport *Box `json:"viewport"`
	Outline  *Box `json:"outline"`
	// EditedByAgent is set when the screenshot may show what the agent's code put there.
	EditedByAgent bool `json:"edited_by_agent"`
}

// A Box is a rectangle in CSS pixels.
type Box struct {
	X      float64 `json:"x"`
	Y      float64 `json:"y"`
	Width  float64 `json:"width"`
	Height float64 `json:"height"`
}

// A Result says what became of the action. An approved one is still blocked if the page has changed.
type Result struct {
	Released bool   `json:"released"`
	Reason   string `json:"reason"`
	// Blocked says why a request of a released action was not sent, and Failed what was wrong with its outcome.
	Blocked string `json:"request_blocked,omitzero"`
	Failed  string `json:"failed,omitzero"`
}

// ErrConflict reports a decision that comes too late, or twice.
var ErrConflict = errors.New("the review does not take this decision")

type conflict string

func (c conflict) Error() string { return string(c) }
func (conflict) Unwrap() error   { return ErrConflict }

func (r *Review) vote(v policy.Vote) error {
	switch {
	case r.Status != policy.Pending:
		return conflict("Review is already " + r.Status)
	case !v.At.Before(r.ExpiresAt):
		return conflict("Review is already " + policy.Expired)
	case v.Decision == Approve && r.Help != "":
		return conflict("A request for help is answered by taking control, in the live view")
	case v.Decision == Approve:
		if err := r.mayApprove(v); err != nil {
			return err
		}
	}
	r.Votes = append(r.Votes, v)
	switch {
	case v.Decision != Approve:
		r.close(policy.Denied, v.At)
	case len(r.lacking()) == 0:
		r.close(policy.Approved, v.At)
	default:
		return nil
	}
	r.ReviewerID = &v.ReviewerID
	if v.Comment != "" {
		r.Comment = &v.Comment
	}
	return nil
}

func (r *Review) close(status string, at time.Time) { r.Status, r.DecidedAt = status, &at }

// settled reports whether the review is over. An approval is not, until the session has it.
func (r *Review) settled() bool {
	return r.Status != policy.Pending && (r.Status != policy.Approved || r.taken)
}

// awaited reports whether the session has yet to act on the review.
func (r *Review) awaited() bool {
	return r.Status == policy.Pending || r.Status == policy.Approved && r.Result == nil
}

// abandon cancels a review whose session is gone.
func (r *Review) abandon() {
	if r.Status == policy.Approved {
		r.Result = &Result{Reason: replicaGone}
	}
	r.close(policy.Cancelled, now())
}

func (r *Review) row() (store.Review, error) {
	data, err := json.Marshal(r, jsontext.AllowInvalidUTF8(true))
	return store.Review{ID: r.ID, TenantID: r.TenantID, Status: r.Status, RequestedAt: r.RequestedAt, JSON: data, Awaited: r.awaited(), Taken: r.taken}, err
}

func fromRow(row store.Review) (*Review, error) {
	r := &Review{taken: row.Taken}
	return r, json.Unmarshal(row.JSON, r)
}
