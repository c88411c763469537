package learn

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/statelock/statelock/internal/yamlfile"
)

// A document is a policy file that is added to as text, so that its comments and layout stay.
type document struct {
	original []byte
	// lines are as the parser counts them, and ends holds what ended each.
	lines, ends  []string
	bom, newline string
	root         *yaml.Node
	// anchors holds the nearest anchor at or around each node. To add there would widen whatever shares that.
	anchors map[*yaml.Node]string
	// policies holds the agent's, and policy is the one that gets new operations.
	policies []*yaml.Node
	policy   *yaml.Node

	edits []edit
	// lists holds the keys that operations are to get.
	lists []*newList
}

// An edit puts text at a line and column, which count from 1, in place of so many characters.
type edit struct {
	line, column, replaces int
	text                   string
}

type newList struct {
	in    *yaml.Node
	key   string
	items []string
}

var (
	lineEnd = regexp.MustCompile(`\r\n?|\n`)
	// The parser also counts Unicode's line ends.
	lineBreak = regexp.MustCompile(lineEnd.String() + `|[\x{85}\x{2028}\x{2029}]`)
)

func openDocument(data []byte, agentID string) (*document, error) {
	doc := &document{original: data, newline: cmp.Or(string(lineEnd.Find(data)), "\n"), root: new(yaml.Node)}
	text, hasBOM := strings.CutPrefix(string(data), "\ufeff")
	if hasBOM {
		doc.bom = "\ufeff"
	} else if strings.Contains(text, "\x00") {
		return nil, errors.New("the file is not UTF-8 text; save it as UTF-8")
	}
	if err := doc.parse(text, agentID); err != nil {
		return nil, err
	}
	// Lines and comments cannot be put within brackets, so those around the operations become blocks.
	_, policies := member(doc.root.Content[0], "policies")
	around := []*yaml.Node{doc.root.Content[0], policies, doc.policy}
	if _, list := member(doc.policy, "operations"); list != nil && len(list.Content) > 0 && doc.anchors[list] == "" {
		around = append(around, list)
	}
	if !slices.ContainsFunc(around, isFlow) {
		return doc, nil
	}
	for _, n := range around {
		n.Style &^= yaml.FlowStyle
	}
	blocks, err := yamlfile.Marshal(doc.root)
	if err != nil {
		return nil, err
	}
	return doc, doc.parse(strings.ReplaceAll(string(blocks), "\n", doc.newline), agentID)
}

func (doc *document) parse(text, agentID string) error {
	doc.lines, doc.ends = lineBreak.Split(text, -1), append(lineBreak.FindAllString(text, -1), doc.newline)
	if last := len(doc.lines) - 1; doc.lines[last] == "" {
		doc.lines = doc.lines[:last]
	}
	doc.anchors, doc.policies, doc.policy = map[*yaml.Node]string{}, nil, nil
	if err := yaml.Unmarshal([]byte(text), doc.root); err != nil || len(doc.root.Content) == 0 {
		return cmp.Or(err, errNoPolicy)
	}
	doc.noteAnchors(doc.root, "")
	_, policies := member(doc.root.Content[0], "policies")
	for _, p := range cmp.Or(policies, new(yaml.Node)).Content {
		if _, id := member(p, "agent_id"); id != nil && id.Value == agentID {
			doc.policies = append(doc.policies, p)
			if key, _ := member(p, "operations"); key != nil {
				doc.policy = p
			}
		}
	}
	if doc.policies == nil {
		return errNoPolicy
	}
	doc.policy = cmp.Or(doc.policy, doc.policies[0])
	return nil
}

func isFlow(n *yaml.Node) bool { return n.Style&yaml.FlowStyle != 0 }

func (doc *document) noteAnchors(n *yaml.Node, around string) {
	doc.anchors[n] = cmp.Or(resolved(n).Anchor, around)
	for _, child := range n.Content {
		doc.noteAnchors(child, doc.anchors[n])
	}
}

func resolved(n *yaml.Node) *yaml.Node { return cmp.Or(n.Alias, n) }

// member returns a key and its value where they are written, which may be behind an alias or a merge key.
func member(mapping *yaml.Node, name string) (key, value *yaml.Node) {
	var merged []*yaml.Node
	mapping = resolved(mapping)
	for i := 0; mapping.Kind == yaml.MappingNode && i < len(mapping.Content); i += 2 {
		switch key, value := mapping.Content[i], resolved(mapping.Content[i+1]); {
		case resolved(key).Value == name:
			return key, value
		case resolved(key).Value != "<<":
		case value.Kind == yaml.SequenceNode:
			merged = value.Content
		default:
			merged = []*yaml.Node{value}
		}
	}
	for _, source := range merged {
		if key, value := member(source, name); key != nil {
			return key, value
		}
	}
	return nil, nil
}

// lastLine returns that of a node: the last that is no comment before whatever follows it.
func (doc *document) lastLine(of *yaml.Node) int {
	next, passed := len(doc.lines)+1, false
	var walk func(n *yaml.Node)
	walk = func(n *yaml.Node) {
		if passed {
			next = min(next, n.Line)
		} else if passed = n == of; !passed {
			for _, child := range n.Content {
				walk(child)
			}
		}
	}
	walk(doc.root)
	last := max(next-1, of.Line)
	for ; last > of.Line && emptyLine.MatchString(doc.lines[last-1]); last-- {
	}
	return last
}

var emptyLine = regexp.MustCompile(`^(\s*(#.*|-\s*)?|\.\.\.)$`)

func (doc *document) insertAfter(n *yaml.Node, column int, more lines) {
	var indented lines
	indented.nest(strings.Repeat(" ", column-1), more)
	doc.edits = append(doc.edits, edit{line: doc.lastLine(n) + 1, text: indented.String()})
}

func (doc *document) remark(item *yaml.Node, text string) {
	var comment lines
	comment.comment(text)
	doc.insertAbove(item, comment)
}

// insertAbove puts a comment above a list's item, unless the file has it.
func (doc *document) insertAbove(item *yaml.Node, comment lines) {
	if !doc.hasComment(comment...) {
		var indented lines
		line := doc.lines[item.Line-1]
		indented.nest(line[:len(line)-len(strings.TrimLeft(line, " "))], comment)
		doc.edits = append(doc.edits, edit{line: item.Line, text: indented.String()})
	}
}

func (doc *document) hasComment(wanted ...string) bool {
	bare := func(all []string) string {
		return "\n" + strings.Join(each(all, func(line string) string { return strings.TrimLeft(line, "# ") }), "\n") + "\n"
	}
	return strings.Contains(bare(doc.lines), bare(wanted))
}

// extend adds items to a list.
func (doc *document) extend(list *yaml.Node, items ...string) {
	if !isFlow(list) {
		doc.insertAfter(list, list.Column, each(items, func(item string) string { return "- " + item }))
		return
	}
	// Only where it opens is known.
	text := strings.Join(items, ", ")
	if len(list.Content) > 0 || slices.ContainsFunc(doc.edits, func(e edit) bool { return e.line == list.Line && e.column == list.Column+1 }) {
		text += ", "
	}
	doc.edits = slices.Insert(doc.edits, 0, edit{line: list.Line, column: list.Column + 1, text: text})
}

// addList gives an operation a key that it lacks, or adds to that.
func (doc *document) addList(op *yaml.Node, key, item string) {
	if i := slices.IndexFunc(doc.lists, func(l *newList) bool { return l.in == op && l.key == key }); i >= 0 {
		doc.lists[i].items = append(doc.lists[i].items, item)
		return
	}
	doc.lists = append(doc.lists, &newList{op, key, []string{item}})
}

var emptyList = regexp.MustCompile(`^\[\s*\]|^(null|~)`)

func (doc *document) removeEmptyList(list *yaml.Node) {
	line := []rune(doc.lines[list.Line-1])
	if found := emptyList.FindString(string(line[min(list.Column-1, len(line)):])); found != "" {
		doc.edits = append(doc.edits, edit{line: list.Line, column: list.Column - 1, replaces: len(found) + 1})
	}
}

func (doc *document) unchanged() bool { return doc.edits == nil && doc.lists == nil }

func (doc *document) bytes() []byte {
	if doc.unchanged() {
		return doc.original
	}
	// An operation's own key comes before the operations that follow it.
	others := doc.edits
	doc.edits = nil
	for _, l := range doc.lists {
		if key := l.key + ": [" + strings.Join(l.items, ", ") + "]"; isFlow(l.in) {
			doc.edits = append(doc.edits, edit{line: l.in.Line, column: l.in.Column + 1, text: key + ", "})
		} else {
			doc.insertAfter(l.in, l.in.Column, lines{key})
		}
	}
	doc.edits = append(doc.edits, others...)
	// From the end, so that the places of the others hold. At one place, what is indented most belongs to the line before.
	indent := func(e edit) int { return len(e.text) - len(strings.TrimLeft(e.text, " ")) }
	slices.SortStableFunc(doc.edits, func(a, b edit) int {
		return cmp.Or(a.line-b.line, a.column-b.column, indent(b)-indent(a))
	})
	text := make([]string, len(doc.lines)+1)
	for i, line := range doc.lines {
		text[i] = line + doc.ends[i]
	}
	for _, e := range slices.Backward(doc.edits) {
		line, at := []rune(text[e.line-1]), max(e.column-1, 0)
		text[e.line-1] = string(line[:at]) + strings.ReplaceAll(e.text, "\n", doc.newline) + string(line[at+e.replaces:])
	}
	return []byte(doc.bom + strings.Join(text, ""))
}
