package studio

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/coder/websocket"
	"github.com/go-json-experiment/json"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/policy/backtest"
	"github.com/statelock/statelock/internal/policy/learn"
	"github.com/statelock/statelock/internal/policy/scope"
	"github.com/statelock/statelock/internal/policy/studio/draft"
	"github.com/statelock/statelock/internal/policy/studio/player"
)

// A Governor is a Statelock server that enforces a draft for one session.
type Governor struct {
	// Address is the WebSocket at which the session opens, and Key the agent's key.
	Address, Key string
	// Stop ends the server, and returns the folder of the session's evidence.
	Stop func() (sessionDir string, err error)
	// Remove deletes all that the server wrote.
	Remove func()
}

// replayTimeout bounds one run.
const replayTimeout = 10 * time.Minute

// A trial is one run to play under a draft. Its steps hold what was typed, and are not kept.
type trial struct {
	candidate
	Name      string        `json:"name"`
	BlockStep int           `json:"block_step"`
	Steps     []player.Step `json:"steps"`
	// A run from a HAR file has these in place of steps.
	Learned *learn.Draft `json:"learned"`
	Wrong   bool         `json:"wrong"`
}

// A result says whether the draft did to a run what it should.
type result struct {
	// Verdict is allow, block or review, or "" if the run could not be played to its end.
	Verdict  string `json:"verdict"`
	Expected bool   `json:"expected"`
	// Step is where the run stopped, or 0.
	Step   int    `json:"step"`
	Rule   string `json:"rule"`
	Reason string `json:"reason"`
	// Unlisted holds the origins that the pages wanted and allowed_origins refused.
	Unlisted []string `json:"unlisted_origins"`
	// Case is the run as an item of a file of cases.
	Case string `json:"case"`
	// Learned is what its requests come to, as far as it was played.
	Learned *learn.Draft `json:"learned"`
}

func (s *studio) replay(ctx context.Context, t *trial) (*result, error) {
	policies, err := t.load()
	if err != nil {
		return nil, errors.New("the draft has errors; fix them first")
	}
	agent, _ := policies.Agent(t.AgentID)
	if t.Learned != nil {
		return t.judgeWrites(agent)
	}
	if len(t.Steps) == 0 || len(t.Steps) > draft.MaxSteps || t.BlockStep < 0 || t.BlockStep > len(t.Steps) {
		return nil, fmt.Errorf("a run has 1 to %d steps, and is blocked at one of them or at none", draft.MaxSteps)
	}
	// One that the page has stopped may still be closing its browser.
	select {
	case s.replaying <- struct{}{}:
		defer func() { <-s.replaying }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, replayTimeout)
	defer cancel()
	governor, err := s.Govern(ctx, policies, t.AgentID)
	if err != nil {
		return nil, err
	}
	defer governor.Remove()
	out, seen, playErr := t.play(ctx, governor)
	dir, err := governor.Stop()
	if playErr != nil || err != nil {
		return nil, errors.Join(playErr, err)
	}
	var requests []*evidence.RequestLine
	for r, err := range evidence.Requests(dir) {
		if err != nil {
			return out, err
		}
		requests = append(requests, r)
		if site := scope.ParseURL(r.URL).Origin(); r.Rule == policy.RuleOrigins && !slices.Contains(out.Unlisted, site) && !strings.Contains(out.Reason, site) {
			out.Unlisted = append(out.Unlisted, site)
		}
	}
	if out.Verdict != "" {
		var errLearn error
		out.Learned, errLearn = learnFrom(requests, seen)
		out.Case, err = export(t, out, agent, dir, requests)
		err = errors.Join(err, errLearn)
	}
	return out, err
}

// play stops after the step that must be blocked, since what follows a wrong step proves nothing and may do harm.
func (t *trial) play(ctx context.Context, g *Governor) (*result, player.Seen, error) {
	p, err := player.Connect(ctx, g.Address, &websocket.DialOptions{HTTPHeader: http.Header{"Authorization": {"Bearer " + g.Key}}})
	if err != nil {
		return nil, player.Seen{}, err
	}
	defer p.Close()
	// A key's release belongs to the step in which it went down.
	number := 0
	for i, step := range t.Steps {
		if step.Type != "keyUp" || i == 0 || t.BlockStep == i+1 {
			number = i + 1
		}
		if t.BlockStep > 0 && number > t.BlockStep {
			break
		}
		if err := p.Play(ctx, step); err != nil {
			out := stopped(err)
			out.Step, out.Expected = number, out.Verdict != "" && number == t.BlockStep
			return out, p.Seen(), nil
		}
	}
	return &result{Verdict: backtest.Allow, Expected: t.BlockStep == 0}, p.Seen(), nil
}

func stopped(err error) *result {
	var violation struct {
		Rule   string `json:"rule"`
		Reason string `json:"reason"`
		Review any    `json:"review"`
	}
	refusal, _ := errors.AsType[*cdp.Error](err)
	if refusal == nil {
		return &result{Reason: err.Error()}
	}
	details, isViolation := strings.CutPrefix(refusal.Message, "STATELOCK_POLICY_VIOLATION ")
	switch {
	case !isViolation || json.Unmarshal([]byte(details), &violation) != nil:
		return &result{Reason: refusal.Message}
	case violation.Review != nil:
		// Nobody reviews a replay, so that is no news.
		return &result{Verdict: backtest.Review, Rule: violation.Rule, Reason: strings.TrimPrefix(violation.Reason, "Review expired: ")}
	default:
		return &result{Verdict: backtest.Block, Rule: violation.Rule, Reason: violation.Reason}
	}
}
