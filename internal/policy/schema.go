package policy

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/statelock/statelock/internal/yamlfile"
)

// A survey is what the loader was seen to accept: the type that it decodes each
// part into, by what messages call the part, and the values of each key that has a fixed set.
type survey struct {
	types   map[string]reflect.Type
	choices map[string][]string
}

// probe leads the loader through every part of a file.
const probe = `policies:
  - agent_id: a
    operations: [{name: o, request: {method: POST, url: "https://a.example/"}}]
    fields: [{name: f, selector: p, response: {url: "https://a.example/"}}]
    pre_conditions: [{trigger: {request: {}}, deny: {on_fail: review, approvals: 1, approvers: [g]}}]`

// Schema returns the JSON Schema of a policy file. It is made by watching the
// loader, so a new key or rule needs no entry here.
func Schema() yamlfile.Schema {
	seen := &survey{map[string]reflect.Type{}, map[string][]string{"op": slices.Sorted(maps.Keys(orders)), "when": visualOccasions}}
	l := newLoader()
	l.survey = seen
	l.file(File{Data: []byte(probe)})

	ref := func(name string) yamlfile.Schema { return yamlfile.Schema{"$ref": "#/definitions/" + name} }
	listOf := func(name string) yamlfile.Schema {
		return yamlfile.Schema{"type": []string{"array", "null"}, "items": ref(name)}
	}
	// The loader decodes these keys in a second step, so their types do not show what they hold.
	nested := map[string]yamlfile.Schema{
		"policies": listOf("policy"), "operations": listOf("operation"), "fields": listOf("field"), "pre_conditions": listOf("condition"), "post_conditions": listOf("condition"),
		"response": {"anyOf": []yamlfile.Schema{ref("response"), listOf("response")}},
		"request":  ref("request"), "version": {"enum": []any{1, "1"}},
	}
	chosen := func(key string) yamlfile.Schema {
		if known := seen.choices[key]; known != nil {
			return yamlfile.Schema{"enum": known}
		}
		return nil
	}
	part := func(what string) yamlfile.Schema {
		return yamlfile.SchemaOf(seen.types[what], func(key string) yamlfile.Schema {
			if schema := nested[key]; schema != nil {
				return schema
			}
			return chosen(key)
		})
	}

	entry, oneRule := yamlfile.Schema{"trigger": part(`"trigger"`)}, []yamlfile.Schema{}
	for _, name := range RuleNames() {
		options := yamlfile.SchemaOf(reflect.TypeOf(optionsOf(rules[name]())), chosen)
		if properties, ok := options["properties"].(yamlfile.Schema); ok {
			seen.addCommonOptions(properties, chosen)
		}
		entry[name], oneRule = options, append(oneRule, yamlfile.Schema{"required": []string{name}})
	}
	operation := yamlfile.SchemaOf(seen.types["an operation"], func(key string) yamlfile.Schema {
		return map[string]yamlfile.Schema{"request": part("an operation's request"), "for": chosen("for")}[key]
	})
	file := part("the file")
	// Other keys may hold anchors.
	file["additionalProperties"] = true
	file["$schema"], file["title"] = "http://json-schema.org/draft-07/schema#", "Statelock policy file"
	file["definitions"] = yamlfile.Schema{
		"policy": part("a policy"), "operation": operation, "field": part("a field"), "request": part(`"request"`),
		"response":  yamlfile.SchemaOf(seen.types["a response"], func(string) yamlfile.Schema { return nil }),
		"condition": yamlfile.Schema{"type": "object", "properties": entry, "additionalProperties": false, "oneOf": oneRule},
	}
	return file
}

// addCommonOptions adds the options that every rule takes, which the loader decodes one by one.
func (s *survey) addCommonOptions(properties yamlfile.Schema, chosen func(string) yamlfile.Schema) {
	for what, t := range s.types {
		if key := strings.Trim(what, `"`); key != what && t.Kind() != reflect.Struct {
			if properties[key] = chosen(key); s.choices[key] == nil {
				properties[key] = yamlfile.SchemaOf(t, chosen)
			}
		}
	}
}

// RuleNames returns the names of all rules, in order.
func RuleNames() []string { return slices.Sorted(maps.Keys(rules)) }
