// Package jsontree reads JSON whose shape is not known beforehand, and keeps every digit of its numbers.
package jsontree

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"strconv"
	"strings"

	"github.com/cockroachdb/apd/v3"
	"github.com/go-json-experiment/json/jsontext"
)

// A Node is one value. The nil Node is one that is absent or null.
type Node struct {
	// Text is that of a string or a boolean, or a number written plainly.
	Text   string
	Number bool
	// Keys has the names of a map's members, and Items those members or a list's elements.
	Keys          []string
	Items         []*Node
	IsList, IsMap bool
}

// Single reports whether the node is a string, a number or a boolean.
func (n *Node) Single() bool { return n != nil && !n.IsList && !n.IsMap }

// Parse reads a document of at most maxDepth levels. Its error follows the document's name in a sentence.
func Parse(data []byte, maxDepth int, options ...jsontext.Options) (*Node, error) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(bytes.TrimPrefix(data, []byte("\ufeff"))), options...)
	root, err := read(decoder, maxDepth)
	if err == nil {
		if _, next := decoder.ReadToken(); errors.Is(next, io.EOF) {
			return root, nil
		}
	}
	switch {
	case errors.Is(err, errTooDeep):
		return nil, fmt.Errorf("is nested more than %d levels deep", maxDepth)
	case errors.Is(err, errRange):
		return nil, err
	case errors.Is(err, jsontext.ErrDuplicateName):
		return nil, errors.New("repeats a key")
	}
	return nil, errors.New("is not JSON")
}

var (
	errTooDeep = errors.New("too deep")
	errRange   = errors.New("has a number out of range")
)

// maxExponent keeps 1e999999 from being spelt out.
const maxExponent = 400

func read(decoder *jsontext.Decoder, maxDepth int) (*Node, error) {
	token, err := decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	switch kind := token.Kind(); {
	case kind == 'n':
		return nil, nil
	case kind == '0':
		return number(token.String())
	case kind != '{' && kind != '[':
		return &Node{Text: token.String()}, nil
	case decoder.StackDepth() > maxDepth:
		return nil, errTooDeep
	}
	n := &Node{IsList: token.Kind() == '[', IsMap: token.Kind() == '{'}
	for decoder.PeekKind() != '}' && decoder.PeekKind() != ']' {
		if n.IsMap {
			if token, err = decoder.ReadToken(); err != nil {
				return nil, err
			}
			n.Keys = append(n.Keys, token.String())
		}
		item, err := read(decoder, maxDepth)
		if err != nil {
			return nil, err
		}
		n.Items = append(n.Items, item)
	}
	_, err = decoder.ReadToken()
	return n, err
}

func number(written string) (*Node, error) {
	if strings.ContainsAny(written, "eE") {
		d, _, err := apd.NewFromString(written[:min(len(written), maxExponent)])
		if err != nil || len(written) > maxExponent || max(d.Exponent, -d.Exponent) > maxExponent {
			return nil, errRange
		}
		written = d.Text('f')
	}
	return &Node{Text: written, Number: true}, nil
}

// Entries yields a map's members by name, or a list's elements by index.
func (n *Node) Entries() iter.Seq2[string, *Node] {
	return func(yield func(string, *Node) bool) {
		for i := 0; n != nil && i < len(n.Items); i++ {
			if n.IsMap && !yield(n.Keys[i], n.Items[i]) || n.IsList && !yield(strconv.Itoa(i), n.Items[i]) {
				return
			}
		}
	}
}

// Entry returns the one under a name or an index.
func (n *Node) Entry(key string) *Node {
	for name, item := range n.Entries() {
		if name == key {
			return item
		}
	}
	return nil
}

// At follows a path such as lines.0.amount. The empty path is the node itself.
func (n *Node) At(path string) *Node {
	for key := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '.' }) {
		n = n.Entry(key)
	}
	return n
}

// All follows a path in which * stands for every entry. An entry that lacks the rest gives nil, so that two such lists stay in step.
func (n *Node) All(path string) (found []*Node) {
	before, after, every := strings.Cut("."+path+".", ".*.")
	if !every {
		return []*Node{n.At(path)}
	}
	for _, item := range n.At(before).Entries() {
		found = append(found, item.All(after)...)
	}
	return found
}

// Walk yields the node and all that it holds, each under its path with prefix before it.
func (n *Node) Walk(prefix string) iter.Seq2[string, *Node] {
	return func(yield func(string, *Node) bool) {
		if n == nil || !yield(prefix, n) {
			return
		}
		for key, item := range n.Entries() {
			for path, inner := range item.Walk(prefix + "." + key) {
				if !yield(path, inner) {
					return
				}
			}
		}
	}
}
