package learn

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// suggestions returns, commented out, the rules for the values that were traced.
func (d *Draft) suggestions() (all lines) {
	var task, names []string
	var fields, rules lines
	unique := func(base string) string {
		name := base
		for n := 2; slices.Contains(names, name); n++ {
			name = fmt.Sprint(base, "_", n)
		}
		names = append(names, name)
		return name
	}
	for _, op := range d.Operations {
		for _, t := range op.Traces {
			value := "task." + t.Member
			switch {
			case op.Off || op.Drop:
				continue
			case t.Member == "user":
				rules.comment("The agent could otherwise sign in to any account.")
			case t.From == nil:
				rules.comment("This amount was not traced to an answer, so let whoever hands out the work say what it is.")
			default:
				name := unique(strings.Join(with(wordsOf(cmp.Or(t.By, "shown")), t.amountName()), "_"))
				if t.KeyPath != "" {
					t.By = unique(name + "_key")
					fields = append(fields, t.field(t.By, Place{JSON: t.KeyPath}, "")...)
				}
				fields, value = append(fields, t.field(name, t.Place, t.By)...), "remembered."+name
				if t.Key == "" {
					rules.comment(`This amount was the site's. Nothing ties it to one record, so the last that the agent saw decides: add "by".`)
				} else {
					value += "[" + t.Key + "]"
					rules.comment("This amount was the one that the site gave for the record.")
				}
			}
			if t.From == nil {
				task = with(task, t.Member)
			}
			rules.add("- trigger: {operation: %s}", scalar(op.Name))
			rules.add("  assert: {expr: %s}", scalar(t.Field+" == "+value))
		}
	}
	if rules == nil {
		return nil
	}
	var keys lines
	if task != nil {
		keys.list("task", each(task, scalar))
	}
	if fields != nil {
		keys.add("fields:")
		keys.nest("  ", fields)
	}
	keys.add("pre_conditions:")
	keys.nest("  ", rules)
	all.add("")
	all.comment(`Suggested rules. To use them, take the first "# " off each line below.`)
	all.nest("# ", keys)
	return all
}

func (t Trace) amountName() string { return cmp.Or(lastWord(t.Field), "amount") }

func (t Trace) field(name string, place Place, by string) lines {
	op := t.From
	response := []string{"url: " + scalar(op.URL)}
	if !slices.Equal(op.Methods, []string{"GET"}) {
		response = append(response, "method: "+oneOrList(op.Methods))
	}
	if when := op.when(); when != "" {
		response = append(response, "when: "+scalar(when))
	}
	if query := op.items(op.Query, oneOrList); query != nil {
		response = append(response, "query: ["+strings.Join(query, ", ")+"]")
	}
	if parameters := op.items(op.Parameters, flow); parameters != nil {
		response = append(response, "parameters: ["+strings.Join(parameters, ", ")+"]")
	}
	l := lines{"- name: " + name, "  response: {" + strings.Join(response, ", ") + "}"}
	for _, key := range []pair{{"json", place.JSON}, {"selector", place.Selector}, {"attribute", place.Attribute}, {"locale", place.Locale}, {"by", by}} {
		if key.value != "" {
			l.add("  %s: %s", key.name, scalar(key.value))
		}
	}
	return l
}
