package policy

import (
	"slices"
	"strconv"
	"strings"

	"github.com/cockroachdb/apd/v3"

	"github.com/statelock/statelock/internal/policy/text"
)

// unique lets each value of a field, or of several together, through once, over all of an agent's sessions.
type unique struct {
	Field  string   `yaml:"field"`
	Fields []string `yaml:"fields"`
	Name   string   `yaml:"name"`

	control string
}

func (r *unique) Prepare(s *Setup) {
	s.PreOnly()
	option := "fields"
	if (r.Field == "") == (len(r.Fields) == 0) {
		s.Errorf("fields", `unique needs "field", or "fields" for values that are unique only together`)
	} else if r.Field != "" {
		option, r.Fields = "field", []string{r.Field}
	}
	for _, name := range r.Fields {
		s.Identifier(option, name)
	}
	if t := s.condition.trigger; s.triggerOK && t.request == nil && !t.onInput() {
		s.Errorf("", "unique needs a trigger that says what uses a value up, such as trigger: {click_text: [Pay]}")
	}
	// Their order in the policy must not make a value new, and values of another number of fields cannot be compared.
	slices.Sort(r.Fields)
	if r.control = s.control(r.Name, strings.Join(r.Fields, ", ")); len(r.Fields) > 1 {
		suffix := " in " + strconv.Itoa(len(r.Fields)) + " fields"
		r.control = strings.TrimSuffix(r.control, suffix) + suffix
	}
}

func (r *unique) Check(in *Input) *Failure {
	var keys, letters, parts, texts []string
	for _, name := range r.Fields {
		v := in.Field(name)
		id, failure := identify(v)
		if failure != nil {
			return failure
		}
		// One field's key is looked up by itself, which leaves its letters to catch what the key does not.
		if len(r.Fields) == 1 {
			id.letters = text.Letters(v.Text)
		} else if id.money {
			id.letters = id.key
		}
		keys, letters, parts, texts = append(keys, id.key), append(letters, id.letters), append(parts, id.parts), append(texts, v.Text)
	}
	whole := Value{Name: strings.Join(r.Fields, " with "), Text: strings.Join(texts, " / "), Found: true}
	in.claim(Claim{Control: r.control, Key: strings.Join(keys, "\n"), Letters: strings.Join(letters, "\n"), Parts: strings.Join(parts, "\n")}, whole)
	return nil
}

// An identity is a value in the forms of a [Claim], so that another spelling of it does not pass for a new one.
type identity struct {
	key, letters, parts string
	// money is set if it has one or two decimals. Among other fields its point then counts: 42.50 is not 425.
	money bool
}

func identify(v Value) (identity, *Failure) {
	if failure := missing(v); failure != nil {
		return identity{}, failure
	} else if text.Letters(v.Text) == "" {
		return identity{}, blocked("%s has no letter or digit, so it identifies nothing", v)
	}
	id := identity{key: text.Key(v.Text), parts: text.Parts(v.Text)}
	v.plain, v.bare = true, false
	if a, err := v.Amount(); err == nil {
		reduced, _ := new(apd.Decimal).Reduce(a.Number)
		if a.Bare {
			id.key = reduced.Text('f')
		}
		// The zeros after a point count: 42.05 is not 42.5.
		if id.money = reduced.Exponent == -1 || reduced.Exponent == -2; a.Bare || reduced.Exponent < 0 {
			id.parts = strings.ReplaceAll(id.key, ".", "-")
		}
	}
	id.letters = text.Letters(id.key)
	return id, nil
}
