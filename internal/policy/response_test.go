package policy

import "testing"

// Servers that cut a text in the middle of an emoji, or write Latin-1, send such JSON, and browsers read it.
func TestABrokenCharacterElsewhereSpoilsNoValue(t *testing.T) {
	for _, note := range []string{`\ud83d`, "caf\xe9"} {
		document := []byte(`{"note": "` + note + `", "amount": 160}`)
		if v := newBody(Response{Status: 200, Body: document}).read(&field{jsonPath: "amount"}); v.Text != "160" {
			t.Errorf("%q: %+v", note, v)
		}
		if _, err := ParseTask(document); err == nil {
			t.Errorf("%q was taken in a task, which must be kept as it is given", note)
		}
	}
}
