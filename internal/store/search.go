package store

import (
	"encoding/hex"
	"maps"
	"slices"
	"strings"
)

// People search for any part of a value, such as the last digits of an invoice number, and full-text search
// finds words and their starts. So the words that it is given are a value's next few bytes from each place on,
// in hex, which no tokenizer or locale changes. Unlike trigrams they are rare among numbers, and need no extension.
const (
	termBytes = 6
	// A session with more than maxTerms, which a tsvector could not hold, has anyTerm instead. Every search finds it.
	maxTerms = 50_000
	anyTerm  = "any"
	// idMark starts the term of a session's id.
	idMark = "i"
	// maxAsked bounds the terms of one search.
	maxAsked = 8
)

func term(text string) string { return hex.EncodeToString([]byte(text[:min(len(text), termBytes)])) }

func termsOf(id string, texts []string) string {
	terms := map[string]bool{idMark + term(strings.ToLower(id)): true}
	for _, text := range texts {
		for i := range len(text) {
			if terms[term(text[i:])] = true; len(terms) > maxTerms {
				return anyTerm
			}
		}
	}
	return strings.Join(slices.Collect(maps.Keys(terms)), " ")
}

// hits returns a table of the sessions that may have a text, and the value of its parameter, $1.
func (s *Store) hits(text string) (table, query string) {
	table, and, or, prefix := `(SELECT session_id FROM session_search CROSS JOIN session_values WHERE session_search MATCH $1 AND n = session_search.rowid) hits`, " AND ", " OR ", "*"
	if s.postgres {
		// The planner takes the array for a short one, and so never walks all sessions in search of the hits.
		table, and, or, prefix = `unnest(ARRAY(SELECT session_id FROM session_values WHERE terms @@ (SELECT $1::tsquery))) hits (session_id)`, " & ", " | ", ":*"
	}
	first := term(text)
	if len(text) < termBytes {
		first += prefix
	}
	terms := []string{first}
	for i := len(text) - termBytes; i > 0 && len(terms) < maxAsked; i -= termBytes / 2 {
		terms = append(terms, term(text[i:]))
	}
	return table, "(" + strings.Join(terms, and) + ")" + or + idMark + first + or + anyTerm
}
