package params

import (
	"bytes"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// An Item is one element of a list, as a request of its own: Get and Items read it under the empty name, and its members under theirs.
type Item struct {
	// Key is its index or name in the list.
	Key string
	*Request
}

var errNotList = errors.New("it is one value, not a list")

// Items returns the elements of a JSON array, the values of a field that is repeated, or the rows of fields
// such as lines[0][amount]. Of a JSON object, and of a whole form or query, it returns the names. found is
// unset for what JSON lacks: a form leaves out a list that is empty.
func (r *Request) Items(source Source, name string) (items []Item, found bool, err error) {
	if r.parse(); r.bodyErr != nil {
		return nil, false, r.bodyErr
	}
	if name != "" {
		if err := r.rival(source, name, nil); err != nil {
			return nil, false, err
		}
	} else if source == Form && r.document(JSON) != nil {
		return nil, false, errors.New("the body is JSON, whose names a server may take for a form's")
	}
	var within []Param
	want := strings.TrimLeft(alike(name), "/")
	for _, p := range r.params {
		if name == "" && p.source == source || name != "" && confusable(p.name, want) {
			within = append(within, p)
		}
	}
	if source == Query || source == Form {
		items, err = formItems(source, name, within)
		return items, err == nil, err
	}
	raw := valueAt(r.document(source), name)
	// Keys with dots could pass for parts of the list, and a server would not take them so.
	if own, _ := jsonValues(raw); len(own) != len(within) {
		return nil, false, errAmbiguous
	} else if raw == nil {
		return nil, false, nil
	}
	items, err = jsonItems(source, raw)
	return items, err == nil, err
}

var errAmbiguous = errors.New("the request also gives it under a spelling that a server may take for it")

func single(source Source, key, value string) Item {
	return Item{key, &Request{parsed: true, params: []Param{{source: source, Value: value}}}}
}

func formItems(source Source, name string, within []Param) (items []Item, err error) {
	rows, list := map[string]*Request{}, PathOf(name)
	for _, p := range within {
		path := PathOf(p.name)
		rest, inside := strings.CutPrefix(path, list+".")
		key, member, _ := strings.Cut(rest, ".")
		switch {
		case name == "":
			if rows[p.name] == nil {
				items = append(items, single(source, strconv.Itoa(len(items)), p.name))
				rows[p.name] = items[len(items)-1].Request
			}
			continue
		case p.shadow || p.source != source || !inside && path != list || inside && key == "" && member != "":
			return nil, errAmbiguous
		case !inside || key == "":
			// A server keeps only one of a and a[].
			if p.name != within[0].name {
				return nil, errAmbiguous
			}
			key, member = strconv.Itoa(len(items)), ""
		case !strings.HasPrefix(PathOf(within[0].name), list+".") || strings.HasSuffix(within[0].name, "[]") && PathOf(within[0].name) == list+".":
			return nil, errAmbiguous
		}
		if rows[key] == nil {
			rows[key] = &Request{parsed: true}
			items = append(items, Item{key, rows[key]})
		}
		p.name = member
		rows[key].params = append(rows[key].params, p)
	}
	return items, nil
}

func jsonItems(source Source, raw jsontext.Value) (items []Item, err error) {
	var elements []jsontext.Value
	var members map[string]jsontext.Value
	switch {
	case raw.Kind() == '[' && json.Unmarshal(raw, &elements) == nil:
		for i, element := range elements {
			item := &Request{parsed: true}
			item.setDocument(source, element)
			items = append(items, Item{strconv.Itoa(i), item})
		}
	case raw.Kind() == '{' && json.Unmarshal(raw, &members) == nil:
		for name := range members {
			items = append(items, single(source, name, name))
		}
		slices.SortFunc(items, func(a, b Item) int { return strings.Compare(a.Key, b.Key) })
	default:
		return nil, errNotList
	}
	return items, nil
}

// document returns the JSON that a source's parameters are from, or nil.
func (r *Request) document(source Source) jsontext.Value {
	if source == GraphQL {
		return r.graphQL
	} else if !slices.ContainsFunc(r.params, func(p Param) bool { return p.source == JSON }) {
		return nil
	}
	return bytes.TrimPrefix(r.body, []byte("\ufeff"))
}

func (r *Request) setDocument(source Source, raw jsontext.Value) {
	values, err := jsonValues(raw)
	for i := range values {
		values[i].source = source
	}
	if r.params = append(slices.Clip(r.params), values...); err != nil {
		r.bodyErr = err
	}
	if source == GraphQL {
		r.graphQL = raw
	} else {
		r.body = raw
	}
}

func valueAt(raw jsontext.Value, path string) jsontext.Value {
	for key := range strings.SplitSeq(path, ".") {
		var elements []jsontext.Value
		var members map[string]jsontext.Value
		switch i, err := strconv.Atoi(key); {
		case path == "":
		case raw.Kind() == '{' && json.Unmarshal(raw, &members) == nil:
			raw = members[key]
		case err == nil && json.Unmarshal(raw, &elements) == nil && i >= 0 && i < len(elements):
			raw = elements[i]
		default:
			return nil
		}
	}
	return raw
}
