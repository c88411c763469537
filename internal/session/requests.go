package session

import (
	"context"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/page"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/policy"
)

// traffic is a session as its network monitor sees it.
type traffic struct{ *session }

func (t traffic) Ended() bool { return t.frozen.Load() }

// cause returns the activation that led to a request from the frame. A popup's first request comes of one in its opener.
func (s *session) cause(f *page.Frame) (activation, bool) {
	if f == nil {
		return activation{}, false
	}
	for _, tab := range []*page.Tab{f.Tab, f.Tab.Opener()} {
		s.mu.Lock()
		last, found := s.activations[tab]
		s.mu.Unlock()
		if found {
			return last, tab.Recent(last.mark, s.Settings.TrustedSubmitWindow)
		}
	}
	return activation{}, false
}

func (t traffic) Cause(f *page.Frame) int {
	if last, recent := t.cause(f); recent {
		return last.sequence
	}
	return 0
}

func (t traffic) Judge(wanted context.Context, f *page.Frame, request policy.Request) (verdict policy.Verdict) {
	var locked *policy.Observation
	var cause *activation
	if last, recent := t.cause(f); recent {
		locked, cause = &last.observation, &last
	}
	defer func() { verdict = t.shadowRequest(f, request, locked, verdict) }()
	return t.judgeRequest(wanted, f, request, cause)
}

func (t traffic) Stop(f *page.Frame, request evidence.Request, verdict policy.Verdict, declined bool) {
	if verdict.Rule == ruleAbandoned {
		return
	}
	t.stop(block{frame: f, held: true, declined: declined, Intent: evidence.Intent{
		Method: "Statelock.request", Kind: evidence.KindSynthetic, Verdict: verdict,
		Params: cdp.Encode(cdp.Object{"method": request.Method, "url": request.URL, "initiated_by": request.InitiatedBy}),
	}})
}
