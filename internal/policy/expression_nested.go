package policy

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/statelock/statelock/internal/policy/expr"
	"github.com/statelock/statelock/internal/policy/jsontree"
)

// What an expression may go through, or look up by a key: the task, an answer's JSON, and fields with "by".

func (a *Agent) shapeOf(name string) expr.Shape {
	local, remembered := strings.CutPrefix(name, rememberedPrefix)
	switch f := a.fieldNamed[local]; {
	case strings.HasPrefix(name, taskPrefix), strings.HasPrefix(name, "response.json"):
		return expr.Nested
	case f == nil:
		return expr.Single
	case remembered && f.keyed:
		return expr.Keyed
	case f.holdsItems():
		return expr.List
	}
	return expr.Single
}

// A jsonPlace is a place in the task or in an answer, which may hold nothing.
type jsonPlace struct {
	name string
	node *jsontree.Node
	// problem says why the whole document is missing.
	problem string
}

// jsonPlace reports false for a name that is neither's.
func (in *Input) jsonPlace(name string) (jsonPlace, bool) {
	if path, ok := strings.CutPrefix(name, taskPrefix); ok {
		return jsonPlace{name, in.scene.agent.occasion.Task.tree().At(path), ""}, true
	} else if path, ok := strings.CutPrefix(name, "response.json"); ok && in.response != nil {
		root, problem := in.response.json()
		return jsonPlace{name, root.At(path), problem}, true
	}
	return jsonPlace{}, false
}

var digitsOnly = regexp.MustCompile(`^\d+$`)

func (p jsonPlace) value() Value {
	switch {
	case p.node == nil:
		return Value{Name: p.name, Problem: p.problem}
	case !p.node.Single():
		return Value{Name: p.name, Problem: "it is a list or a map, not one value"}
	}
	// A dispatcher's "0042" names a record or an account, and 42 is another.
	names := strings.HasPrefix(p.name, taskPrefix) && !p.node.Number && digitsOnly.MatchString(p.node.Text)
	return Value{Name: p.name, Text: p.node.Text, Found: true, plain: p.node.Number, exact: names}
}

// A jsonPart is a jsonPlace as an expr.Map.
type jsonPart struct {
	*evaluation
	jsonPlace
}

func (p jsonPart) at(path string) jsonPart {
	if path != "" {
		p.name, p.node = p.name+"."+path, p.node.At(path)
	}
	return p
}

func (p jsonPart) Entry(key string) expr.Map {
	if p.node = p.node.Entry(key); nameForm.MatchString(key) {
		p.name += "." + key
	} else {
		p.name = KeyedName(p.name, key)
	}
	return p
}

func (p jsonPart) Member(path string) expr.Field {
	if p = p.at(path); p.node != nil && !p.node.Single() {
		return expr.Field{Name: p.name, Object: p}
	}
	return p.noted(p.value())
}

func (p jsonPart) Items(path string) (items []expr.Object, _ bool, err error) {
	if p = p.at(path); p.node == nil {
		return nil, false, p.noted(p.value()).Missing
	} else if p.node.Single() {
		return nil, false, fmt.Errorf("%s is one value, not a list", p.name)
	}
	for key, item := range p.node.Entries() {
		if name := KeyedName(p.name, key); p.node.IsMap {
			items = append(items, plainItem{p.evaluation, Value{Name: "a key of " + p.name, Text: key, Found: true, exact: true}})
		} else {
			items = append(items, jsonPart{p.evaluation, jsonPlace{name: name, node: item}})
		}
	}
	return items, false, nil
}

// A keyedPart is a field with "by", or with key set its value for one, as an expr.Map.
type keyedPart struct {
	*evaluation
	of  *field
	key *string
}

func (p keyedPart) Entry(key string) expr.Map {
	if p.key != nil {
		return jsonPart{p.evaluation, jsonPlace{name: KeyedName(p.recall().Name, key), problem: "a remembered value has no members"}}
	}
	p.key = &key
	return p
}

func (p keyedPart) recall() Value {
	name := KeyedName(p.of.name, *p.key)
	v := p.in.scene.recall(p.of, name)
	v.Name = rememberedPrefix + name
	return v
}

func (p keyedPart) Member(path string) expr.Field {
	switch {
	case p.key == nil || p.of.isList() && p.recall().Found:
		return expr.Field{Name: rememberedPrefix + p.of.name, Object: p}
	case path != "":
		return p.Entry(path).Member("")
	}
	return p.noted(p.recall())
}

func (p keyedPart) Items(string) (items []expr.Object, text bool, err error) {
	if p.key == nil {
		for _, name := range slices.Sorted(maps.Keys(p.in.scene.memory)) {
			if key, ok := strings.CutPrefix(name, p.of.name+"["); ok && p.in.scene.recall(p.of, name).Found {
				items = append(items, plainItem{p.evaluation, Value{Name: "a key of " + rememberedPrefix + p.of.name, Text: key[:len(key)-1], Found: true, exact: true}})
			}
		}
		return items, false, nil
	}
	v := p.recall()
	if f := p.noted(v); f.Missing != nil || !v.list {
		return nil, false, cmp.Or(f.Missing, fmt.Errorf("%s is one value, not a list", v.Name))
	}
	for text := range strings.SplitSeq(v.Text, listSeparator) {
		v.Text, v.list = text, false
		items = append(items, plainItem{p.evaluation, v})
	}
	return items, false, nil
}

// A plainItem is a key of a map, or an item of a remembered list, as an expr.Object.
type plainItem struct {
	*evaluation
	value Value
}

func (i plainItem) Member(path string) expr.Field {
	if path != "" {
		return expr.Field{Missing: fmt.Errorf("%s has no member %s", i.value.Name, path)}
	}
	return i.describe(i.value)
}

func (i plainItem) Items(string) ([]expr.Object, bool, error) {
	return nil, false, fmt.Errorf("%s is one value, not a list", i.value.Name)
}
