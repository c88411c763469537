package backtest

import (
	"cmp"
	"slices"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/policy/scope"
)

// request judges a line of the network log, and reports whether any policy has a say in it.
func (s *Session) request(r *evidence.RequestLine) (Judgment, bool) {
	record := s.takeRecord(r)
	stored := &evidence.Verdict{Decision: r.Decision, Reason: string(r.Reason), Rule: r.Rule, PolicyID: r.PolicyID}
	was, byPolicy := recorded(stored, record != nil && reviewed(record))
	j := Judgment{Sequence: r.Action(), Phase: policy.Pre, What: "request " + r.Method, URL: r.URL, Was: was, Now: Outcome{Verdict: Allow}}
	if record != nil && was.Verdict != Allow {
		j.Sequence = record.Context.Sequence
	}
	if !byPolicy || r.Method == "CONNECT" {
		return j, false
	}
	asset := policy.Request{Method: r.Method, URL: r.URL}.IsAsset(r.ResourceType) && r.InitiatedBy != evidence.ByAgentCode
	if v := s.Now.Origins().Reach(r.URL, asset); !v.Allowed && (!s.KeepShadow || !s.Was.Origins().Reach(r.URL, asset).Allowed) {
		j.Now = Outcome{Verdict: Block, Rule: v.Rule, Reason: v.Reason}
		return j, true
	}
	if scope.ParseURL(r.URL).Socket() {
		j.What = "WebSocket"
		if v := s.Now.WebSocket(r.URL); !v.Allowed && (!s.KeepShadow || !s.Was.AllowsWebSocket(r.URL)) {
			j.Now = Outcome{Verdict: Block, Rule: v.Rule, Reason: v.Reason}
		}
		return j, was.Verdict != Allow || j.Now.Verdict != Allow
	}
	sc := cmp.Or(s.causes[r.Action()], &scene{noMemory: true}).withRequest(r)
	sc.uncounted = s.uncounted
	counted := false
	s.use(sc).Request(policy.Request{Method: r.Method, URL: r.URL, Given: sc.given, Names: r.Names, Person: r.Person, Beacon: policy.IsBeacon(r.ResourceType)}, &sc.Observation, func(v policy.Verdict) policy.Verdict {
		// Only what is known to go out is counted.
		if j = s.conclude(j, sc); j.Now.Verdict != Allow {
			return policy.Verdict{}
		}
		counted = v.Allowed
		return v
	})
	if !counted && j.Now.Verdict != Block {
		// It may have gone out without being counted, so the totals are in doubt from here on.
		for _, f := range s.trial.Findings {
			s.uncounted[f.Condition] = s.uncounted[f.Condition] || f.Rule() == "limit" && f.Skipped == ""
		}
	}
	return j, was.Verdict != Allow || slices.ContainsFunc(j.Rules, func(r Rule) bool { return r.Result != Skipped })
}

// takeRecord returns, once, the record that goes with a line, or nil. That of a request which went was made just before it.
func (s *Session) takeRecord(r *evidence.RequestLine) *evidence.Record {
	address, blocked := r.Method+" "+r.URL, r.Decision == evidence.Block
	for i, record := range s.stopped[address] {
		if record.Verdict.Blocks() == blocked && (blocked || !record.Context.CapturedAt.After(r.RecordedAt)) {
			s.stopped[address] = slices.Delete(s.stopped[address], i, i+1)
			return record
		}
	}
	return nil
}

// answer judges the answer to the request that was judged last, and reports whether a post-condition applies to it.
func (s *Session) answer(r *evidence.RequestLine, stored *evidence.Entry) (j Judgment, applies bool) {
	sent := s.trial.Sent
	if s.trial.Sent = nil; !sent.JudgesAnswer() || stored == nil || stored.Status == 0 {
		return j, false
	}
	j = Judgment{Sequence: r.Action(), Phase: policy.Post, What: "answer to " + r.Method, URL: r.URL}
	j.Was, _ = recorded(stored.Verdict, false)
	sc := cmp.Or(s.causes[r.Action()], &scene{noMemory: true}).withRequest(r)
	if stored.Rejected && sent.ReadsBody() {
		sc.lacks = "the site turned the request down, and an answer's body is not stored"
	}
	s.use(sc)
	sent.Answer(policy.Response{Status: stored.Status, Unread: "it is not stored"})
	j = s.conclude(j, sc)
	return j, j.Rules != nil
}
