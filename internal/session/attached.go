package session

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/browser/cdp"
)

// hideAttachment has a message say that a target is attached only if the agent is. Statelock attaches to
// every target first, and clients such as chromedp take an attached one to be somebody else's.
func (s *session) hideAttachment(method string, payload jsontext.Value) jsontext.Value {
	var told struct {
		One jsontext.Value   `json:"targetInfo"`
		All []jsontext.Value `json:"targetInfos"`
	}
	switch method {
	case "Target.targetCreated", "Target.targetInfoChanged", "Target.getTargetInfo":
		if cdp.Decode(payload, &told) == nil {
			return cdp.With(payload, cdp.Object{"targetInfo": s.asAgentSees(told.One)})
		}
	case "Target.getTargets":
		if cdp.Decode(payload, &told) == nil {
			for i, info := range told.All {
				told.All[i] = s.asAgentSees(info)
			}
			return cdp.With(payload, cdp.Object{"targetInfos": told.All})
		}
	}
	return payload
}

func (s *session) asAgentSees(info jsontext.Value) jsontext.Value {
	var target struct {
		ID   string `json:"targetId"`
		Type string `json:"type"`
	}
	if cdp.Decode(info, &target) != nil || !followed[target.Type] {
		return info
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, ch := range s.channels {
		if ch.targetID == target.ID {
			return info
		}
	}
	return cdp.With(info, cdp.Object{"attached": false})
}
