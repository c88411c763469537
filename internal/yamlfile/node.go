package yamlfile

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits on one file.
const (
	MaxBytes = 4 << 20
	maxDepth = 64
	// maxValues counts values with every alias expanded.
	maxValues = 1 << 20
	// maxText counts the bytes of keys and values in the same way.
	maxText = 16 << 20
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

	values, depth, text int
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
	b := builder{file: name, anchors: map[*yaml.Node]*Node{}}
	root := &Node{Pos: Pos{File: name, Line: 1, Column: 1}}
	for documents := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var doc yaml.Node
		if err := documents.Decode(&doc); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, syntaxError(file, data, err)
		}
		if len(doc.Content) == 0 || doc.Content[0].ShortTag() == "!!null" {
			continue
		}
		if root.Kind != Null {
			return nil, b.pos(&doc).Errorf("a second YAML document starts here; a file holds one")
		}
		root = b.build(doc.Content[0])
	}
	if b.overLimit {
		root = nil
	}
	return root, Join(b.errs...)
}

func syntaxError(at Pos, data []byte, err error) error {
	syntax, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return at.Errorf("invalid YAML: %v", err)
	}
	at.Line, at.Column = syntax.Mark.Line, syntax.Mark.Column
	// An editor shows neither of these, and the parser's words do not name them.
	if lines := bytes.Split(data, []byte("\n")); at.Line > 0 && at.Line <= len(lines) {
		switch line := bytes.TrimLeft(lines[at.Line-1], " "); {
		case bytes.HasPrefix(line, []byte("\t")):
			return at.Errorf("invalid YAML: indent with spaces, not tabs")
		case bytes.HasPrefix(line, []byte("\u00a0")) || bytes.Contains(data, []byte(":\u00a0")):
			return at.Errorf("invalid YAML: %s; replace the file's no-break spaces (U+00A0) with spaces", syntax.Message)
		}
	}
	if start := syntax.ContextMark; syntax.ContextMsg != "" && start.Line != 0 && start.Line != at.Line {
		return at.Errorf("invalid YAML: %s %s that starts on line %d", syntax.Message, syntax.ContextMsg, start.Line)
	}
	return at.Errorf("invalid YAML: %s", syntax.Message)
}

type builder struct {
	file string
	// anchors holds each anchored value once it is complete.
	anchors   map[*yaml.Node]*Node
	errs      []error
	overLimit bool
}

func (b *builder) pos(of *yaml.Node) Pos {
	return Pos{File: b.file, Line: of.Line, Column: of.Column}
}

func (b *builder) fail(p Pos, format string, args ...any) {
	b.errs = append(b.errs, p.Errorf(format, args...))
}

var standardTags = []string{"!!str", "!!int", "!!float", "!!bool", "!!timestamp", "!!null", "!!seq", "!!map"}

func (b *builder) build(from *yaml.Node) *Node {
	n := &Node{Pos: b.pos(from), values: 1}
	if b.overLimit {
		return n
	}
	tagged := from.Style&yaml.TaggedStyle != 0
	if tagged && !slices.Contains(standardTags, from.ShortTag()) {
		b.fail(n.Pos, "the tag %s is not supported; quote a value that starts with !", from.ShortTag())
	}
	switch from.Kind {
	case yaml.AliasNode:
		if target, ok := b.anchors[from.Alias]; ok {
			return target
		}
		b.fail(n.Pos, "the alias *%s is inside the value that it stands for", from.Value)
	case yaml.MappingNode:
		b.mapping(n, from)
	case yaml.SequenceNode:
		n.Kind = List
		for _, item := range from.Content {
			n.Items = append(n.Items, b.child(n, item))
		}
	default:
		if from.ShortTag() != "!!null" {
			n.Kind, n.Text, n.Quoted = Scalar, from.Value, from.Style != 0 && from.ShortTag() == "!!str"
			n.text = len(n.Text)
		}
	}
	if from.Anchor != "" {
		n.Anchored, b.anchors[from] = true, n
	}
	return n
}

// child builds a value inside parent and holds parent to the limits.
func (b *builder) child(parent *Node, from *yaml.Node) *Node {
	n := b.build(from)
	parent.values += n.values
	parent.text += n.text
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
	case parent.text > maxText:
		b.overLimit = true
		b.fail(parent.Pos, "more than %d MiB of text once aliases are expanded", maxText>>20)
	}
	return n
}

func (b *builder) mapping(n *Node, from *yaml.Node) {
	n.Kind = Mapping
	if from.Style&yaml.FlowStyle == 0 && len(from.Content) > 0 {
		n.Pos = b.pos(from.Content[0])
	}
	n.Pos.node = n
	seen := map[string]Pos{}
	var merged []Entry
	for pair := range slices.Chunk(from.Content, 2) {
		key, value := b.build(pair[0]), b.child(n, pair[1])
		n.text += key.text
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
		case key.Text == "<<" && !key.Quoted:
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
