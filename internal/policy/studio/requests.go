package studio

import (
	"fmt"
	"slices"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/policy/backtest"
	"github.com/statelock/statelock/internal/policy/learn"
	"github.com/statelock/statelock/internal/policy/params"
	"github.com/statelock/statelock/internal/policy/studio/player"
)

// learnFrom takes a replay's requests from its evidence, which has them all, and their values from the player.
func learnFrom(requests []*evidence.RequestLine, seen player.Seen) (*learn.Draft, error) {
	run := learn.NewRun(nil)
	run.Entered(seen.Typed, seen.Picked)
	for _, line := range requests {
		exchanges := learn.Exchanges(line)
		if i := slices.IndexFunc(seen.Writes, func(w player.Write) bool { return w.Method == line.Method && w.URL == line.URL }); i >= 0 && exchanges != nil {
			w := seen.Writes[i]
			seen.Writes = slices.Delete(seen.Writes, i, i+1)
			if _, err := params.New(w.URL, w.Headers, []byte(w.Body), false).Names(); err == nil && w.Body != "" {
				exchanges = exchanges[:1]
				exchanges[0].Headers, exchanges[0].Body, exchanges[0].BodyUnreadable = w.Headers, []byte(w.Body), false
			}
		}
		for _, e := range exchanges {
			// The author says what the run should do, so a draft that is in its way is no reason to doubt it.
			e.Blocked = e.Blocked && line.Rule == policy.RuleOrigins
			if err := run.Add(e); err != nil {
				return nil, err
			}
		}
	}
	return run.Draft()
}

// judgeWrites stands in for the replay of a HAR file, which cannot be played. It tries the kinds of its writes on the operations.
func (t *trial) judgeWrites(agent *policy.Agent) (*result, error) {
	learned, err := learn.Join(t.Learned)
	if err != nil {
		return nil, err
	}
	unlisted := learned.Unlisted(agent)
	if unlisted == nil {
		out := &result{Verdict: backtest.Allow, Expected: !t.Wrong, Reason: "Its writes are listed. No rule was tried, since a HAR file is not played."}
		if !agent.HasOperations() {
			out.Reason = "The draft has no operations, and a HAR file is not played."
		} else if !t.Wrong {
			out.Case = learned.CasesUnder(agent)
		}
		return out, nil
	}
	out := &result{Verdict: backtest.Block, Expected: t.Wrong, Rule: policy.RuleUnlisted, Reason: "No operation lists " + unlisted[0].What}
	if t.Wrong {
		out.Case = fmt.Sprintf("  - name: %q\n    request: %s\n    expect: block\n    rule: %s\n", t.Name, unlisted[0].Request, policy.RuleUnlisted)
	}
	return out, nil
}
