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
	original     []byte
	lines        []string
	bom, newline string
	root         *yaml.Node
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

func openDocument(data []byte, agentID string) (*document, error) {
	doc := &document{original: data, newline: "\n", root: new(yaml.Node)}
	text, hasBOM := strings.CutPrefix(string(data), "\ufeff")
	if hasBOM {
		doc.bom = "\ufeff"
	} else if strings.Contains(text, "\x00") {
		return nil, errors.New("the file is not UTF-8 text; save it as UTF-8")
	}
	if strings.Contains(text, "\r\n") {
		doc.newline, text = "\r\n", strings.ReplaceAll(text, "\r\n", "\n")
	}
	if err := doc.parse(text, agentID); err != nil {
		return nil, err
	}
	// Lines and comments cannot be put within brackets, so those around the operations become blocks.
	_, policies := member(doc.root.Content[0], "policies")
	around := []*yaml.Node{doc.root.Content[0], policies, doc.policy}
	if _, list := member(doc.policy, "operations"); list != nil && list.Kind == yaml.AliasNode {
		return nil, errNoPolicy
	} else if list != nil && len(list.Content) > 0 {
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
	return doc, doc.parse(string(blocks), agentID)
}

func (doc *document) parse(text, agentID string) error {
	doc.lines, doc.policies, doc.policy = strings.Split(strings.TrimSuffix(text, "\n"), "\n"), nil, nil
	if err := yaml.Unmarshal([]byte(text), doc.root); err != nil || len(doc.root.Content) == 0 {
		return cmp.Or(err, errNoPolicy)
	}
	_, policies := member(doc.root.Content[0], "policies")
	for _, p := range cmp.Or(policies, new(yaml.Node)).Content {
		if _, id := member(p, "agent_id"); id != nil && resolved(id).Value == agentID && p.Kind == yaml.MappingNode {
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

func isShared(n *yaml.Node) bool { return n != nil && (n.Anchor != "" || n.Kind == yaml.AliasNode) }

func resolved(n *yaml.Node) *yaml.Node { return cmp.Or(n.Alias, n) }

func member(mapping *yaml.Node, name string) (key, value *yaml.Node) {
	mapping = resolved(mapping)
	for i := 0; mapping.Kind == yaml.MappingNode && i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == name {
			return mapping.Content[i], mapping.Content[i+1]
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

// remark puts a comment above a list's item, unless the file has it.
func (doc *document) remark(item *yaml.Node, text string) {
	var comment, indented lines
	if comment.comment(text); !doc.hasComment(comment...) {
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
	text := append(each(doc.lines, func(line string) string { return line + "\n" }), "")
	for _, e := range slices.Backward(doc.edits) {
		line, at := []rune(text[e.line-1]), max(e.column-1, 0)
		text[e.line-1] = string(line[:at]) + e.text + string(line[at+e.replaces:])
	}
	return []byte(doc.bom + strings.ReplaceAll(strings.Join(text, ""), "\n", doc.newline))
}
