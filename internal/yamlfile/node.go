package yamlfile

import (
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits on one file.
const (
	MaxBytes = 4 << 20
	maxDepth = 64
	// maxValues counts values with every alias expanded.
	maxValues = 1 << 20
)

// A Kind is the shape of a Node.
type Kind int

// The kinds of Node.
const (
	Null Kind = iota
	Scalar
	List
	Mapping
)

// A Node is one value, with aliases and merge keys resolved. A struct field of
// type *Node takes any value, to be decoded later.
type Node struct {
	Pos  Pos
	Kind Kind
	// Text is a scalar as written: 1.50 stays "1.50".
	Text string
	// Quoted is set when the scalar is text whatever it looks like.
	Quoted  bool
	Items   []*Node
	Entries []Entry
	// Anchored is set when the value, or one inside it, has an anchor.
	Anchored bool

	values, depth int
}

// An Entry is one key of a mapping. Pos is the place of the key.
type Entry struct {
	Key   string
	Pos   Pos
	Value *Node
}

// Cut returns a copy of a mapping without one key, and that key's value or nil.
func (n *Node) Cut(key string) (rest, value *Node) {
	i := slices.IndexFunc(n.Entries, func(e Entry) bool { return e.Key == key })
	if i < 0 {
		return n, nil
	}
	rest = new(*n)
	rest.Entries = slices.Delete(slices.Clone(n.Entries), i, i+1)
	return rest, n.Entries[i].Value
}

// Parse reads one YAML document. The node is nil when the file could not be
// read at all; with faults such as a repeated key, both results are set.
func Parse(name string, data []byte) (*Node, error) {
	file := Pos{File: name}
	if len(data) > MaxBytes {
		return nil, file.Errorf("the file is larger than %d MiB; split it", MaxBytes>>20)
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || !utf8.Valid(data) || slices.Contains(data, 0) {
		return nil, file.Errorf("the file is not UTF-8 text; save it as UTF-8")
	}
	b := builder{file: name, anchors: map[string]*Node{}}
	tokens := lexer.Tokenize(strings.ReplaceAll(string(data), "\r\n", "\n"))
	if deep := tooDeep(tokens); deep != nil {
		return nil, b.pos(deep).Errorf("nested more than %d levels deep", maxDepth)
	}
	parsed, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if syntax, ok := errors.AsType[yaml.Error](err); ok {
		return nil, b.pos(syntax.GetToken()).Errorf("invalid YAML: %s", syntax.GetMessage())
	} else if err != nil {
		return nil, file.Errorf("invalid YAML: %v", err)
	}
	root := &Node{Pos: Pos{File: name, Line: 1, Column: 1}}
	for _, doc := range parsed.Docs {
		if doc.Body == nil || doc.Body.Type() == ast.DirectiveType {
			continue
		}
		if root.Kind != Null {
			return nil, b.pos(doc.Start).Errorf("a second YAML document starts here; a file holds one")
		}
		root = b.build(doc.Body)
	}
	if b.overLimit {
		root = nil
	}
	return root, Join(b.errs...)
}

// tooDeep finds runaway nesting before the parser, which is slow on it.
func tooDeep(tokens token.Tokens) *token.Token {
	flow, dashes := 0, 0
	for _, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			flow++
		case token.SequenceEndType, token.MappingEndType:
			flow--
		case token.SequenceEntryType, token.MappingKeyType:
			dashes++
		default:
		}
		if t.Prev != nil && t.Prev.Position.Line != t.Position.Line {
			dashes = 0
		}
		if flow+dashes > maxDepth {
			return t
		}
	}
	return nil
}

type builder struct {
	file      string
	anchors   map[string]*Node
	errs      []error
	overLimit bool
}

func (b *builder) pos(t *token.Token) Pos {
	if t == nil || t.Position == nil {
		return Pos{File: b.file}
	}
	return Pos{File: b.file, Line: t.Position.Line, Column: t.Position.Column}
}

func (b *builder) fail(p Pos, format string, args ...any) {
	b.errs = append(b.errs, p.Errorf(format, args...))
}

func (b *builder) build(from ast.Node) *Node {
	n := &Node{values: 1}
	if from == nil || b.overLimit {
		return n
	}
	n.Pos = b.pos(from.GetToken())
	switch from := from.(type) {
	case *ast.NullNode:
	case *ast.AnchorNode:
		n = b.build(from.Value)
		n.Anchored = true
		b.anchors[from.Name.GetToken().Value] = n
	case *ast.AliasNode:
		name := from.Value.GetToken().Value
		if target, ok := b.anchors[name]; ok {
			return target
		}
		b.fail(n.Pos, "no anchor &%s is complete before this alias; quote a value that starts with *", name)
	case *ast.TagNode:
		return b.tagged(from)
	case *ast.MappingKeyNode:
		return b.build(from.Value)
	case *ast.MappingNode:
		b.mapping(n, from.Values, from.IsFlowStyle)
	case *ast.MappingValueNode:
		b.mapping(n, []*ast.MappingValueNode{from}, false)
	case *ast.SequenceNode:
		n.Kind = List
		for _, item := range from.Values {
			n.Items = append(n.Items, b.child(n, item))
		}
	case *ast.LiteralNode:
		n.Kind, n.Text, n.Quoted = Scalar, from.Value.Value, true
	case *ast.StringNode:
		n.Kind, n.Text = Scalar, from.Value
		n.Quoted = from.Token.Type == token.SingleQuoteType || from.Token.Type == token.DoubleQuoteType
	default:
		n.Kind, n.Text = Scalar, from.GetToken().Value
	}
	return n
}

func (b *builder) tagged(from *ast.TagNode) *Node {
	n := *b.build(from.Value)
	switch tag := from.Start.Value; tag {
	case "!!str":
		n.Quoted = true
	case "!!int", "!!float", "!!bool", "!!timestamp", "!!null", "!!seq", "!!map":
	default:
		b.fail(b.pos(from.Start), "the tag %s is not supported; quote a value that starts with !", tag)
	}
	return &n
}

// child builds a value inside parent and holds parent to the limits.
func (b *builder) child(parent *Node, from ast.Node) *Node {
	n := b.build(from)
	parent.values += n.values
	parent.Anchored = parent.Anchored || n.Anchored
	parent.depth = max(parent.depth, n.depth+1)
	switch {
	case b.overLimit:
	case parent.depth > maxDepth:
		b.overLimit = true
		b.fail(parent.Pos, "nested more than %d levels deep", maxDepth)
	case parent.values > maxValues:
		b.overLimit = true
		b.fail(parent.Pos, "more than %d values once aliases are expanded", maxValues)
	}
	return n
}

func (b *builder) mapping(n *Node, pairs []*ast.MappingValueNode, flow bool) {
	n.Kind = Mapping
	if !flow && len(pairs) > 0 {
		n.Pos = b.pos(pairs[0].Key.GetToken())
	}
	n.Pos.node = n
	seen := map[string]Pos{}
	var merged []Entry
	for _, pair := range pairs {
		key, value := b.build(pair.Key), b.child(n, pair.Value)
		first, repeated := seen[key.Text]
		switch {
		case b.overLimit:
			return
		case key.Kind != Scalar:
			b.fail(key.Pos, "a key must be text")
			continue
		case repeated:
			b.fail(key.Pos, "repeated key %q; it is first given on line %d", key.Text, first.Line)
			continue
		case pair.Key.IsMergeKey():
			merged = b.merge(key.Pos, value)
		default:
			n.Entries = append(n.Entries, Entry{Key: key.Text, Pos: key.Pos, Value: value})
		}
		seen[key.Text] = key.Pos
	}
	// The mapping's own keys win, then those of the earlier source.
	for _, e := range merged {
		if _, ok := seen[e.Key]; !ok {
			seen[e.Key] = e.Pos
			n.Entries = append(n.Entries, e)
		}
	}
}

func (b *builder) merge(at Pos, value *Node) []Entry {
	sources := value.Items
	if value.Kind != List {
		sources = []*Node{value}
	}
	var entries []Entry
	for _, source := range sources {
		if source.Kind != Mapping {
			b.fail(at, "<< takes a mapping or a list of mappings")
		}
		entries = append(entries, source.Entries...)
	}
	return entries
}
