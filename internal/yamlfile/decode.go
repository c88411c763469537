// Package yamlfile reads YAML files strictly into Go structs, and reports every
// fault with its place. Begin with Decode.
package yamlfile

import (
	"encoding"
	"fmt"
	"maps"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Decode reads the file's one document into the value that into points to. It
// fills in all that it can, and returns every fault as one Errors.
//
// A struct field is read from the key in its `yaml:"key"` tag, and any other
// key is a fault. `yaml:"key,required"` must be given and not null, and
// `yaml:",inline"` adds a struct's keys to those of its parent. A field of type
// Pos tagged `yaml:"-"` receives the place of the mapping. A null leaves a field
// as it was. Fields may be strings, booleans, numbers, time.Time (UTC unless a
// zone is written), encoding.TextUnmarshaler, *Node, and pointers, slices,
// string-keyed maps and structs of these.
func Decode(name string, data []byte, into any) error {
	root, err := Parse(name, data)
	if root == nil {
		return err
	}
	return Join(err, root.Decode("the file", into))
}

// Decode is like the package's Decode for one value. Messages call it what.
func (n *Node) Decode(what string, into any) error {
	return decode(n, what, reflect.ValueOf(into).Elem())
}

func decode(n *Node, what string, v reflect.Value) error {
	if v.Type() == reflect.TypeFor[*Node]() {
		v.Set(reflect.ValueOf(n))
		return nil
	}
	_, text := v.Addr().Interface().(encoding.TextUnmarshaler)
	switch {
	case v.Kind() == reflect.Struct && !text:
		return decodeStruct(n, what, v)
	case n.Kind == Null:
		return nil
	case text:
		return decodeText(n, what, v)
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return decode(n, what, v.Elem())
	case v.Kind() == reflect.Slice:
		return decodeList(n, what, v)
	case v.Kind() == reflect.Map:
		return decodeMap(n, what, v)
	default:
		return decodeScalar(n, what, v)
	}
}

// mismatch does not quote the value, which may be a secret in the wrong place.
func mismatch(n *Node, what, want string) error {
	return n.Pos.Errorf("%s must be %s", what, want)
}

type structField struct {
	value    reflect.Value
	required bool
}

func collect(v reflect.Value, at Pos, into map[string]structField) {
	for i := range v.NumField() {
		name, option, _ := strings.Cut(v.Type().Field(i).Tag.Get("yaml"), ",")
		switch field := v.Field(i); {
		case option == "inline":
			collect(field, at, into)
		case name == "-" && field.Type() == reflect.TypeFor[Pos]():
			field.Set(reflect.ValueOf(at))
		case name != "" && name != "-":
			into[name] = structField{field, option == "required"}
		}
	}
}

func decodeStruct(n *Node, what string, v reflect.Value) error {
	fields := map[string]structField{}
	collect(v, n.Pos, fields)
	if n.Kind != Mapping && n.Kind != Null {
		return mismatch(n, what, "a mapping of keys to values")
	}
	var errs []error
	for _, e := range n.Entries {
		switch field, ok := fields[e.Key]; {
		case !ok:
			errs = append(errs, e.Pos.Unknown("key", e.Key, slices.Collect(maps.Keys(fields))))
		case e.Value.Kind == Null && field.required:
			errs = append(errs, e.Pos.Errorf("%q needs a value", e.Key))
		case e.Value.Kind != Null:
			errs = append(errs, decode(e.Value, strconv.Quote(e.Key), field.value))
		}
	}
	for name, field := range fields {
		if field.required && !n.Pos.Has(name) {
			errs = append(errs, n.Pos.Errorf("missing key %q", name))
		}
	}
	return Join(errs...)
}

func decodeList(n *Node, what string, v reflect.Value) error {
	if n.Kind != List {
		return mismatch(n, what, "a list, such as [a, b]")
	}
	v.Set(reflect.MakeSlice(v.Type(), len(n.Items), len(n.Items)))
	errs := make([]error, len(n.Items))
	for i, item := range n.Items {
		errs[i] = decode(item, "an item of "+what, v.Index(i))
		if item.Kind == Null {
			errs[i] = item.Pos.Errorf("an item of %s is empty; quote a value that starts with #", what)
		}
	}
	return Join(errs...)
}

func decodeMap(n *Node, what string, v reflect.Value) error {
	if n.Kind != Mapping {
		return mismatch(n, what, "a mapping of keys to values")
	}
	v.Set(reflect.MakeMap(v.Type()))
	var errs []error
	for _, e := range n.Entries {
		value := reflect.New(v.Type().Elem()).Elem()
		errs = append(errs, decode(e.Value, strconv.Quote(e.Key), value))
		v.SetMapIndex(reflect.ValueOf(e.Key).Convert(v.Type().Key()), value)
	}
	return Join(errs...)
}

func decodeText(n *Node, what string, v reflect.Value) error {
	if n.Kind != Scalar {
		return mismatch(n, what, "a single value")
	}
	switch into := v.Addr().Interface().(type) {
	case *time.Time:
		t, ok := timestamp(n.Text)
		if !ok {
			return mismatch(n, what, "a date or time, such as 2030-01-31 or 2030-01-31T12:00:00Z")
		}
		*into = t
	case encoding.TextUnmarshaler:
		if err := into.UnmarshalText([]byte(n.Text)); err != nil {
			return n.Pos.Errorf("%s: %v", what, err)
		}
	}
	return nil
}

func decodeScalar(n *Node, what string, v reflect.Value) error {
	digits := strings.ReplaceAll(n.Text, "_", "")
	switch {
	case v.Kind() == reflect.String:
		if n.Kind != Scalar {
			return mismatch(n, what, "text; quote a value that starts with [ or { or holds a colon")
		}
		v.SetString(n.Text)
	case v.Kind() == reflect.Bool:
		switch strings.ToLower(n.Text) {
		case "true", "yes", "on":
			v.SetBool(true)
		case "false", "no", "off":
			v.SetBool(false)
		default:
			return mismatch(n, what, "true or false")
		}
	case v.CanInt():
		i, err := strconv.ParseInt(digits, 0, v.Type().Bits())
		if err != nil {
			return mismatch(n, what, "a whole number")
		}
		v.SetInt(i)
	case v.CanFloat():
		f, err := strconv.ParseFloat(digits, v.Type().Bits())
		if err != nil || math.IsNaN(f) || math.IsInf(f, 0) {
			return mismatch(n, what, "a number")
		}
		v.SetFloat(f)
	default:
		return n.Pos.Errorf("%s cannot be read into a Go %s", what, v.Type())
	}
	return nil
}

// timestampForm is YAML 1.1's timestamp, with the seconds optional as in ISO 8601.
var timestampForm = regexp.MustCompile(`^(\d{4}-\d\d?-\d\d?)` +
	`(?:(?:[Tt]|\s+)(\d\d?:\d\d)(?::(\d\d(?:\.\d+)?))?\s*(?:[Zz]|([-+])(\d\d?)(?::?(\d\d))?)?)?$`)

func timestamp(text string) (time.Time, bool) {
	m := timestampForm.FindStringSubmatch(text)
	if m == nil {
		return time.Time{}, false
	}
	if m[2] == "" {
		m[2] = "0:00"
	}
	if m[4] == "" {
		m[4] = "+"
	}
	t, err := time.Parse("2006-1-2 15:04:05 -07:00",
		fmt.Sprintf("%s %s:%02s %s%02s:%02s", m[1], m[2], m[3], m[4], m[5], m[6]))
	return t.UTC(), err == nil
}
