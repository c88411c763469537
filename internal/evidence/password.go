package evidence

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// harmless lists the parameters that say nothing of what was typed. All others
// are masked, so that one added to CDP later is too. Modifiers are not harmless:
// they tell which letters are capitals.
var harmless = map[string]bool{
	"type": true, "timestamp": true, "autoRepeat": true, "commands": true,
	"x": true, "y": true, "button": true, "buttons": true, "clickCount": true,
}

// maskTyping returns the parameters of an input to a password field without
// what was typed.
func maskTyping(params jsontext.Value) jsontext.Value {
	var members map[string]any
	if err := json.Unmarshal(params, &members, lenient); err != nil || members == nil {
		return unreadable
	}
	if leavesField(members) {
		return params
	}
	for name := range members {
		if !harmless[name] {
			members[name] = secretMark
		}
	}
	members["statelock_redacted"] = "secret_input"
	masked, err := json.Marshal(members, lenient)
	if err != nil {
		return unreadable
	}
	return masked
}

// leavesField reports whether a key event is a plain Enter or Tab. Neither is
// part of a password, and the record must show what submitted a login form.
func leavesField(event map[string]any) bool {
	for _, name := range []string{"text", "unmodifiedText"} {
		switch event[name] {
		case nil, "", "\r", "\n", "\t":
		default:
			return false
		}
	}
	return event["key"] == "Enter" || event["key"] == "Tab"
}
