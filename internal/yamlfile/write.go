package yamlfile

import (
	"strings"

	"go.yaml.in/yaml/v4"
)

// Marshal writes a value, or a *yaml.Node, in the layout of the files in the docs.
func Marshal(value any) ([]byte, error) {
	return yaml.Dump(value, yaml.WithCompactSeqIndent(false), yaml.WithLineWidth(-1), yaml.WithQuotePreference(yaml.QuoteDouble))
}

// Quoted is text that is always written in double quotes, as a page's or a person's words should be.
type Quoted string

// Node returns q as a scalar.
func (q Quoted) Node() *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: strings.ToValidUTF8(string(q), "\ufffd")}
}

// MarshalYAML implements yaml.Marshaler.
func (q Quoted) MarshalYAML() (any, error) { return q.Node(), nil }
