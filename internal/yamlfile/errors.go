package yamlfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A Pos is a place in a file. Lines and columns count from 1.
type Pos struct {
	File         string
	Line, Column int

	node *Node
}

// String returns file:line:column, or the file alone when the line is unknown.
func (p Pos) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column)
}

// Key returns the place of one key of the mapping at p, or p if it has none.
func (p Pos) Key(name string) Pos {
	if e, ok := p.entry(name); ok {
		return e.Pos
	}
	return p
}

// Has reports whether the mapping at p has the key, even with a null value.
func (p Pos) Has(name string) bool {
	_, ok := p.entry(name)
	return ok
}

// Item returns the place of item i of the list under a key of the mapping at p.
func (p Pos) Item(name string, i int) Pos {
	if e, ok := p.entry(name); ok && i < len(e.Value.Items) {
		return e.Value.Items[i].Pos
	}
	return p.Key(name)
}

func (p Pos) entry(name string) (Entry, bool) {
	if p.node != nil {
		for _, e := range p.node.Entries {
			if e.Key == name {
				return e, true
			}
		}
	}
	return Entry{}, false
}

// Errorf returns an error that starts with the place.
func (p Pos) Errorf(format string, args ...any) error {
	p.node = nil
	message := fmt.Sprintf(format, args...)
	// What is too long is a value that it quotes, and the advice follows that.
	if len(message) > maxMessage {
		message = strings.ToValidUTF8(message[:maxMessage/2]+"…"+message[len(message)-maxMessage/2:], "")
	}
	return Errors{{Pos: p, Message: message}}
}

// How much is said of one file. The wrong file altogether can have a million faults.
const (
	maxMessage = 2000
	maxShown   = 100
)

// A Fault is one thing that is wrong at one place.
type Fault struct {
	Pos     Pos
	Message string
}

// Errors lists faults, and prints one a line.
type Errors []Fault

// Shown returns as many faults as a person would read, and then one that counts the rest.
func (e Errors) Shown() Errors {
	if len(e) <= maxShown+1 {
		return e
	}
	return append(e[:maxShown:maxShown], Fault{e[maxShown].Pos, fmt.Sprintf("%d more from here on are not shown", len(e)-maxShown)})
}

func (e Errors) Error() string {
	var lines []string
	for _, f := range e.Shown() {
		if place := f.Pos.String(); place != "" {
			f.Message = place + ": " + f.Message
		}
		lines = append(lines, f.Message)
	}
	return strings.Join(lines, "\n")
}

// Join merges errors into one Errors, sorted by place and without repeats.
// It returns nil when all are nil.
func Join(errs ...error) error {
	var all Errors
	for _, err := range errs {
		if list, ok := err.(Errors); ok { //nolint:errorlint // A wrapper's own words would be lost.
			all = append(all, list...)
		} else if err != nil {
			all = append(all, Fault{Message: err.Error()})
		}
	}
	if len(all) == 0 {
		return nil
	}
	slices.SortFunc(all, func(a, b Fault) int {
		return cmp.Or(cmp.Compare(a.Pos.File, b.Pos.File), cmp.Compare(a.Pos.Line, b.Pos.Line),
			cmp.Compare(a.Pos.Column, b.Pos.Column), cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(all)
}

// Unknown returns the error for a word that is not among the known ones. It
// offers the nearest known word, or else lists them. What is a noun: "key".
func (p Pos) Unknown(what, word string, known []string) error {
	if len(known) == 0 {
		return p.Errorf("unknown %s %q; none is expected here", what, word)
	}
	known = slices.Sorted(slices.Values(known))
	if near := Nearest(word, known); near != "" {
		return p.Errorf("unknown %s %q; did you mean %q?", what, word, near)
	}
	return p.Errorf("unknown %s %q; expected one of: %s", what, word, strings.Join(known, ", "))
}

// Nearest picks the word that shares the longest subsequence with word, which
// finds both slips of the finger and words left out.
func Nearest(word string, known []string) string {
	// No known word is this long, and the work grows with the length.
	if word = strings.ToLower(word); len(word) > 200 {
		return ""
	}
	best, bestScore := "", 0.66
	for _, k := range known {
		if score := Likeness(word, k); score > bestScore {
			best, bestScore = k, score
		}
	}
	return best
}

// Likeness is the part of two words, from 0 to 1, that lies in their longest common subsequence.
func Likeness(a, b string) float64 {
	row := make([]int, len(b)+1)
	for i := range len(a) {
		diagonal := 0
		for j := range len(b) {
			above := row[j+1]
			if a[i] == b[j] {
				row[j+1] = diagonal + 1
			} else {
				row[j+1] = max(above, row[j])
			}
			diagonal = above
		}
	}
	return 2 * float64(row[len(b)]) / float64(len(a)+len(b))
}
