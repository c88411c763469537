package yamlfile

import (
	"encoding"
	"reflect"
	"slices"
)

// A Schema is a JSON Schema, ready to be encoded.
type Schema = map[string]any

// SchemaOf describes what Decode reads into a type. Keyed is asked first about each key of
// a struct, and returns nil to leave it to the key's type. A *Node takes any value.
func SchemaOf(t reflect.Type, keyed func(key string) Schema) Schema {
	// Decode takes any scalar for text, and a null for a key that is left out.
	switch {
	case t == reflect.TypeFor[*Node]():
		return Schema{}
	case t.Kind() == reflect.String || reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return Schema{"type": []string{"string", "number", "boolean", "null"}}
	case t.Kind() == reflect.Pointer:
		return SchemaOf(t.Elem(), keyed)
	case t.Kind() == reflect.Slice:
		return Schema{"type": []string{"array", "null"}, "items": SchemaOf(t.Elem(), keyed)}
	case t.Kind() == reflect.Map:
		return Schema{"type": []string{"object", "null"}, "additionalProperties": SchemaOf(t.Elem(), keyed)}
	case t.Kind() == reflect.Struct:
		return structSchema(t, keyed)
	case t.Kind() == reflect.Bool:
		return Schema{"type": []string{"boolean", "null"}}
	case reflect.Zero(t).CanInt():
		return Schema{"type": []string{"integer", "null"}}
	default:
		return Schema{"type": []string{"number", "null"}}
	}
}

func structSchema(t reflect.Type, keyed func(string) Schema) Schema {
	fields := map[string]structField{}
	collect(reflect.New(t).Elem(), Pos{}, fields)
	properties, required := Schema{}, []string{}
	for key, field := range fields {
		schema := keyed(key)
		if schema == nil {
			schema = SchemaOf(field.value.Type(), keyed)
		}
		if properties[key] = schema; field.required {
			required = append(required, key)
		}
	}
	schema := Schema{"type": []string{"object", "null"}, "properties": properties, "additionalProperties": false}
	if len(required) > 0 {
		slices.Sort(required)
		schema["type"], schema["required"] = "object", required
	}
	return schema
}
