package perception

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/cockroachdb/apd/v3"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A reading is a model's answer, once it has been checked.
type reading struct {
	Passed    bool                      `json:"passed"`
	Reason    string                    `json:"reason"`
	Extracted map[string]jsontext.Value `json:"extracted"`
}

// Schema returns the JSON Schema of an answer. Servers that enforce one write the members in
// its order, so the verdict comes last: the model reads the values before it judges them.
func Schema(extract map[string]string) jsontext.Value {
	const verdict = `"reason":{"type":"string"},"passed":{"type":"boolean"}`
	if len(extract) == 0 {
		// Gemini refuses the schema of an object that has no members.
		return jsontext.Value(`{"type":"object","properties":{` + verdict + `},"required":["reason","passed"],"additionalProperties":false}`)
	}
	properties := map[string]any{}
	for name, kind := range extract {
		properties[name] = map[string]string{"type": kind}
	}
	extracted, _ := json.Marshal(map[string]any{
		"type": "object", "properties": properties, "required": slices.Sorted(maps.Keys(extract)), "additionalProperties": false,
	}, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	return fmt.Appendf(nil, `{"type":"object","properties":{"extracted":%s,%s},"required":["extracted","reason","passed"],"additionalProperties":false}`, extracted, verdict)
}

// fenced matches a reply that is one Markdown code block, as models write JSON where
// the provider ignores response_format. Anthropic's does.
var fenced = regexp.MustCompile("(?s)^```(?:json)?\\s(.*)```$")

func parse(text string, extract map[string]string) (reading, error) {
	data := []byte(fenced.ReplaceAllString(strings.TrimSpace(text), "$1"))
	var members map[string]jsontext.Value
	var r reading
	err := errors.New("it is not one JSON object")
	if json.Unmarshal(data, &members) == nil {
		types := map[string]string{"passed": "boolean", "reason": "string"}
		if len(extract) > 0 || members["extracted"] != nil {
			types["extracted"] = "object"
		}
		err = checkMembers(members, types)
	}
	if err == nil {
		err = errors.Join(json.Unmarshal(data, &r), checkMembers(r.Extracted, extract))
	}
	if err != nil {
		return reading{}, fmt.Errorf("the model's answer is invalid: %w", err)
	}
	return r, nil
}

var kinds = map[string]string{"string": `"`, "number": "0", "integer": "0", "boolean": "tf", "object": "{"}

func checkMembers(members map[string]jsontext.Value, types map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(types)) {
		value, kind := members[name], types[name]
		switch {
		case value == nil:
			return fmt.Errorf("it lacks %q", name)
		case !strings.ContainsRune(kinds[kind], rune(value.Kind())), kind == "integer" && bytes.ContainsAny(value, ".eE"):
			return fmt.Errorf("%q is not of type %s", name, kind)
		}
	}
	if len(members) > len(types) {
		return errors.New("it has a member that was not asked for")
	}
	return nil
}

// maxExponent keeps 1e99999 from being written out.
const maxExponent = 40

// texts returns the extracted values as text. Numbers keep every digit.
func (r reading) texts() map[string]string {
	texts := map[string]string{}
	for name, value := range r.Extracted {
		text := string(value)
		if value.Kind() == '"' {
			_ = json.Unmarshal(value, &text) // It has been read once.
		} else if d, _, err := apd.NewFromString(text); err == nil && max(d.Exponent, -d.Exponent) <= maxExponent {
			text = d.Text('f')
		}
		texts[name] = text
	}
	return texts
}
