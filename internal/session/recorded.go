package session

import (
	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/policy"
)

// ActionOf says what a recorded Input command would do, as the gate saw it before
// it looked at the page. PageDecides is set when it is an activation only on some elements.
func ActionOf(method string, params []byte) (act policy.Action, pageDecides bool) {
	var p inputParams
	_ = cdp.Decode(params, &p) // What was typed into a password field is stored as text, whatever its type.
	a := newAction(method, p)
	return a.Action, a.Key == " " || a.aim.AccessKey != ""
}
