package auth

import (
	"bytes"
	"errors"
	"fmt"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/statelock/statelock/internal/yamlfile"
)

// WithKey returns the keys file data with one more entry, at the end of its list. Comments,
// order and line endings stay; blank lines and indentation may not. Empty data gives a new file.
func WithKey(name string, data []byte, who Identity, hash Hash, agents ...string) ([]byte, error) {
	before, err := ParseKeys(name, data)
	if err != nil {
		return nil, err
	}
	refusal := fmt.Errorf("%s: cannot add an entry to a file with this layout; run keygen without --append and paste the entry in", name)
	edited, err := edit(data, who, hash, agents)
	// The library drops a comment in a few places, such as after an opening bracket.
	if err != nil || bytes.Count(edited, []byte("#")) < bytes.Count(data, []byte("#")) {
		return nil, refusal
	}
	// Anchors and merge keys can make one edit count twice, or hide other entries.
	after, err := ParseKeys(name, edited)
	if err != nil || len(after.byHash) != len(before.byHash)+1 || after.byHash[hash].Identity != who {
		return nil, refusal
	}
	return edited, nil
}

func edit(data []byte, who Identity, hash Hash, agents []string) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	// The library reads a comment's CRLF as two line breaks.
	doc, err := parseDocument(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), who.Role.Section())
	if err != nil {
		return nil, err
	}
	addEntry(doc.Content[0], who, hash, agents)
	edited, err := yamlfile.Marshal(doc)
	if bytes.Contains(text, []byte("\r\n")) {
		edited = bytes.ReplaceAll(edited, []byte("\n"), []byte("\r\n"))
	}
	return edited, err
}

// parseDocument returns a document that holds a mapping. A file of comments alone has no node
// for them to belong to, so it is given the section first.
func parseDocument(text []byte, section string) (*yaml.Node, error) {
	for _, text := range [][]byte{text, fmt.Appendf(nil, "%s\n%s:", bytes.TrimSpace(text), section)} {
		var doc yaml.Node
		if yaml.Unmarshal(text, &doc) == nil && len(doc.Content) == 1 && doc.Content[0].Kind == yaml.MappingNode {
			return &doc, nil
		}
	}
	return nil, errors.New("the file holds no mapping")
}

func addEntry(root *yaml.Node, who Identity, hash Hash, agents []string) {
	scalar := func(text string) *yaml.Node {
		// A file in JSON stays JSON.
		if root.Style == yaml.FlowStyle {
			return yamlfile.Quoted(text).Node()
		}
		var n yaml.Node
		_ = n.Encode(text) // Any text can be encoded. It is quoted if some reader would take it for more, as with "no".
		return &n
	}
	list := listUnder(root, scalar(who.Role.Section()))
	added := &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{
		scalar(who.Role.IDKey()), scalar(who.ID),
		scalar("tenant"), scalar(who.Tenant),
		scalar("key_sha256"), scalar(hash.String()),
	}}
	if agents != nil {
		ids := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
		for _, id := range agents {
			ids.Content = append(ids.Content, scalar(id))
		}
		added.Content = append(added.Content, scalar("for"), ids)
	}
	list.Content = append(list.Content, added)
}

// listUnder returns the list that has this key in root. One that is missing or empty is made anew.
func listUnder(root, key *yaml.Node) *yaml.Node {
	for i := 0; i < len(root.Content); i += 2 {
		if root.Content[i].Value != key.Value {
			continue
		}
		list := root.Content[i+1]
		if len(list.Content) == 0 {
			root.Content[i].LineComment += list.LineComment
			*list = yaml.Node{Kind: yaml.SequenceNode, HeadComment: list.HeadComment, FootComment: list.FootComment}
		}
		return list
	}
	list := &yaml.Node{Kind: yaml.SequenceNode}
	root.Content = append(root.Content, key, list)
	return list
}
