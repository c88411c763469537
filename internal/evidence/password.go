package evidence

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/evidence/scrub"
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
	var members map[string]jsontext.Value
	if err := json.Unmarshal(params, &members, lenient); err != nil || members == nil {
		return unreadable
	}
	if leavesField(params) {
		return params
	}
	for name := range members {
		if !harmless[name] {
			members[name] = jsontext.Value(`"` + scrub.Secret + `"`)
		}
	}
	members["statelock_redacted"] = jsontext.Value(`"secret_input"`)
	masked, err := json.Marshal(members, lenient)
	if err != nil {
		return unreadable
	}
	return masked
}

// leavesField reports whether a key event is a plain Enter or Tab. Neither is
// part of a password, and the record must show what submitted a login form.
func leavesField(params jsontext.Value) bool {
	var event struct {
		Key        string `json:"key"`
		Text       string `json:"text"`
		Unmodified string `json:"unmodifiedText"`
	}
	typesNothing := func(text string) bool { return text == "" || text == "\r" || text == "\n" || text == "\t" }
	return json.Unmarshal(params, &event, lenient) == nil && (event.Key == "Enter" || event.Key == "Tab") &&
		typesNothing(event.Text) && typesNothing(event.Unmodified)
}
