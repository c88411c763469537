package audit

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/store"
)

// maxSearched bounds the values of one session that the index keeps. The shortest are kept, since people search for ids and amounts.
const maxSearched = 4 << 20

func ruleTag(rule string) string { return "rule " + rule }

// row returns a summary as the database keeps it. Its JSON is the API's, so members may be added but not renamed.
func (s Summary) row(log string, entry int64) store.Summary {
	row := store.Summary{Entry: entry, Final: s.Outcome != Running && !s.Elsewhere, Session: store.Session{
		ID: s.ID, TenantID: s.TenantID, AgentID: s.AgentID, StartedAt: s.StartedAt, EndedAt: s.EndedAt, Outcome: s.Outcome, Log: log,
	}}
	for kind, has := range s.kinds() {
		if has {
			row.Tags = append(row.Tags, kind)
		}
	}
	for _, rule := range s.Rules {
		row.Tags = append(row.Tags, ruleTag(rule))
	}
	room, kept := maxSearched, map[value]bool{}
	for _, v := range slices.SortedStableFunc(slices.Values(s.values), func(a, b value) int { return cmp.Compare(len(a.text), len(b.text)) }) {
		room -= len(v.name) + len(v.text)
		kept[v] = room >= 0
	}
	var values [][3]string
	for _, v := range s.values {
		if kept[v] {
			values, row.Texts = append(values, [3]string{v.name, v.text, strconv.Itoa(v.step)}), append(row.Texts, indexed(v.text))
		}
	}
	row.JSON, row.Values = marshal(s), marshal(values)
	return row
}

func marshal(v any) string {
	data, _ := json.Marshal(v, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) // It was all read from JSON.
	return string(data)
}

// summaryOf is the reverse of row. The row's own columns come first, since they are there before any summary is.
func summaryOf(row store.Summary) (s Summary) {
	if json.Unmarshal([]byte(row.JSON), &s, jsontext.AllowDuplicateNames(true)) != nil && row.Rule != "" {
		s.Rules = []string{row.Rule}
	}
	s.Header, s.EndedAt, s.Outcome = listingOf(row).Header, row.EndedAt, row.Outcome
	s.Elsewhere = !row.Final && row.Outcome != Running && row.Outcome != Missing
	var values [][3]string
	_ = json.Unmarshal([]byte(row.Values), &values) // Only a search has them.
	for _, v := range values {
		step, _ := strconv.Atoi(v[2]) // It was written as a number.
		s.values = append(s.values, value{v[0], v[1], step})
	}
	return s
}

func listingOf(row store.Summary) listing {
	return listing{Header: Header{row.ID, row.AgentID, row.TenantID, row.StartedAt}, removed: row.Outcome == Removed}
}

// narrowing returns what the database can do of a filter. [Filter.matches] has the last word.
func (f Filter) narrowing() store.Filter {
	q := f.query
	narrow := store.Filter{TenantID: q.Tenant, AgentID: q.Agent, Outcome: q.Outcome, Search: indexed(q.Search), Since: f.since, Before: f.until}
	if _, isKind := (Summary{}).kinds()[q.Outcome]; isKind {
		narrow.Outcome, narrow.Tag = "", q.Outcome
	}
	if q.Rule != "" {
		narrow.Tag = ruleTag(q.Rule)
	}
	return narrow
}
