package audit

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/policy"
)

// A Result says what became of a session's writes, for the program that gave it its task.
type Result struct {
	SessionID string `json:"session_id"`
	AgentID   string `json:"agent_id"`
	Outcome   string `json:"outcome"`
	// Ended is set once nothing more can be added.
	Ended   bool           `json:"ended"`
	Task    jsontext.Value `json:"task"`
	Problem string         `json:"problem,omitzero"`

	// Sent holds those that the site answered, and Unknown those that left and may have happened.
	Sent    []Write `json:"sent"`
	Blocked []Write `json:"blocked"`
	Unknown []Write `json:"unknown"`
}

// A Write is one request of a result.
type Write struct {
	// Operation is the first of Operations, or nil for a request that is none.
	Operation  *string   `json:"operation"`
	Operations []string  `json:"operations"`
	Method     string    `json:"method"`
	URL        string    `json:"url"`
	At         time.Time `json:"at"`
	// Result is Confirmed, Answered, Rejected, Partial or Failed for one that was sent, and else Blocked or Unknown.
	Result        string `json:"result"`
	Status        int    `json:"status,omitzero"`
	RejectedCalls []int  `json:"rejected_calls,omitzero"`
	Rule          string `json:"rule,omitzero"`
	Reason        string `json:"reason,omitzero"`
	// Values holds what rules read, by their fields' names.
	Values map[string]any `json:"values"`
}

// Partial is the result of a batch of which the site turned some calls down.
const Partial = "partial"

// add takes a request that was stored before it left, that a policy blocked, or that is a write.
func (res *Result) add(line *evidence.RequestLine, r Request) {
	blocked := r.Decision == evidence.Block
	// What is dropped, and a beacon that is not listed, were never the agent's to send.
	unlisted := blocked && (r.Rule == policy.RuleUnlisted || line.PolicyID == "")
	noise := r.Rule == policy.RuleDropped || unlisted && policy.IsBeacon(line.ResourceType) || r.Method == "OPTIONS"
	if stopped := blocked && (line.PolicyID != "" || evidence.IsWrite(r.Method)); noise || line.Number == 0 && !stopped {
		return
	}
	w := Write{
		Operations: r.Operations, Method: r.Method, URL: r.URL, At: r.At, Result: Answered,
		Status: r.Status, RejectedCalls: r.RejectedCalls, Rule: r.Rule, Reason: r.Reason, Values: r.Fields,
	}
	if len(r.Operations) > 0 {
		w.Operation = &r.Operations[0]
	}
	list := &res.Sent
	switch {
	case blocked:
		w.Result, list = Blocked, &res.Blocked
	case r.Outcome != Answered:
		w.Result, w.Reason, list = Unknown, r.Error, &res.Unknown
	case r.Rejected:
		w.Result = Rejected
	case r.PostVerdict.blocks():
		w.Result, w.Rule, w.Reason = Failed, r.PostVerdict.Rule, r.PostVerdict.Reason
	case r.RejectedCalls != nil:
		w.Result = Partial
	case r.PostVerdict != nil:
		w.Result = Confirmed
	}
	*list = append(*list, w)
}

// Result returns that of one of a tenant's sessions. One that has ended is verified, since a write that the lists lack may be sent again.
func (f *Folder) Result(tenant, id string) (Result, error) {
	s, err := f.Session(tenant, id)
	if err != nil {
		return Result{}, err
	}
	res := s.result
	res.SessionID, res.AgentID, res.Outcome, res.Problem, res.Task = s.ID, s.AgentID, s.Outcome, s.Problem, s.Task
	if res.Ended = s.Outcome != Running; !res.Ended {
		return res, nil
	}
	report, err := f.Verify(tenant, id)
	if err != nil {
		return Result{}, err
	}
	res.Problem = s.lack(f.Check(report, id))
	return res, nil
}
