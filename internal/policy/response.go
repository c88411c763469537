package policy

import (
	"bytes"
	"errors"
	"fmt"
	"mime"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/andybalholm/cascadia"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/statelock/statelock/internal/policy/jsontree"
)

// A Response is what a site's server answered.
type Response struct {
	// Status is 0 if no answer came.
	Status      int
	ContentType string
	Body        []byte
	// Unread says, if so, why Body is not the answer's.
	Unread string
	// Unmeasured is set if nothing but Body itself can show that it was not cut short.
	Unmeasured bool
}

// MaxResponseBytes is the size of the largest answer that is read.
const MaxResponseBytes = 8 << 20

// TooLarge is the Unread of a larger one.
var TooLarge = fmt.Sprintf("it is larger than %d MiB", MaxResponseBytes>>20)

const (
	maxResponseDepth = 200
	maxItems         = 10_000
)

// These problems are of a value that a readable answer surely lacks, so has() can speak of it.
const (
	notInAnswer = "the site's answer did not have it"
	notInHTML   = "its selector matched nothing in the HTML as served"
)

// A body is a response's, which is parsed once and only when asked.
type body struct {
	// problem says why nothing can be read of it.
	problem string
	tree    func() (*jsontree.Node, error)
	page    func() (*html.Node, error)
}

func newBody(r Response) *body {
	b := &body{
		tree: sync.OnceValues(func() (*jsontree.Node, error) {
			return jsontree.Parse(r.Body, maxResponseDepth, jsontext.AllowInvalidUTF8(true))
		}),
		page: sync.OnceValues(func() (*html.Node, error) { return parseHTML(r) }),
	}
	if r.Unread != "" {
		b.problem = "the site's answer was not read: " + r.Unread
	}
	return b
}

func (b *body) json() (root *jsontree.Node, problem string) {
	if b.problem != "" {
		return nil, b.problem
	}
	root, err := b.tree()
	if err != nil {
		return nil, "the site's answer " + err.Error()
	}
	return root, ""
}

var opensHTML, closesHTML = regexp.MustCompile(`(?i)<html[\s>]`), regexp.MustCompile(`(?i)</html\s*>`)

// A page puts such a fragment into a table. Outside one, the parser would drop its tags.
var tablePart = regexp.MustCompile(`(?i)^(\s|<!--[^>]*-->)*<(t[rdh]|thead|tbody|tfoot)[\s>]`)

func parseHTML(r Response) (*html.Node, error) {
	// Any text parses as HTML, such as JSON that repeats markup from the agent.
	if media, _, _ := mime.ParseMediaType(r.ContentType); media != "text/html" && media != "application/xhtml+xml" {
		return nil, fmt.Errorf("is not HTML: its type is %.100q", media)
	} else if r.Unmeasured && opensHTML.Match(r.Body) && !closesHTML.Match(r.Body) {
		return nil, errors.New("may not be whole: it has no </html>, and no length that can be checked")
	}
	encoding, _, certain := charset.DetermineEncoding(r.Body, r.ContentType)
	// It looks only at the first 1,024 bytes, and browsers look further.
	if !certain && utf8.Valid(r.Body) {
		encoding = unicode.UTF8
	}
	decoded, _, err := transform.Bytes(unicode.BOMOverride(encoding.NewDecoder()), r.Body)
	var page *html.Node
	if err == nil {
		if tablePart.Match(decoded[:min(len(decoded), 1024)]) {
			decoded = append([]byte("<table>"), decoded...)
		}
		page, err = html.Parse(bytes.NewReader(decoded))
	}
	if err != nil {
		return nil, fmt.Errorf("is not HTML: %w", err)
	}
	return page, nil
}

// selected reads a field from the HTML as served, as the guard would from a page.
func (b *body) selected(f *field) Reading {
	if b.problem != "" {
		return Reading{Problem: b.problem}
	}
	page, err := b.page()
	if err != nil {
		return Reading{Problem: "the site's answer " + err.Error()}
	}
	var matches []*html.Node
	for _, n := range cascadia.QueryAll(page, f.served) {
		if !isInert(n) {
			matches = append(matches, n)
		}
	}
	switch {
	case f.query.Read == "count":
		return Reading{Value: strconv.Itoa(len(matches)), Found: true}
	case len(matches) == 0:
		return Reading{Problem: notInHTML}
	case f.query.Read != "list":
		matches = matches[:1]
	case len(matches) > maxItems:
		return Reading{Problem: fmt.Sprintf("it has more than %d items", maxItems)}
	}
	items := make([]string, len(matches))
	for i, n := range matches {
		if kind, _ := attribute(n, "type"); n.DataAtom == atom.Input && strings.EqualFold(kind, "password") {
			return Reading{Problem: "it is a password field, which is never read"}
		}
		if items[i], _ = attribute(n, f.query.Attribute); f.query.Attribute == "" {
			items[i] = servedValue(n)
		}
		items[i] = oneLine(items[i])
	}
	if f.query.Read == "length" {
		items[0] = strconv.Itoa(utf8.RuneCountInString(items[0]))
	}
	return Reading{Value: strings.Join(items, listSeparator), Found: true}
}

// isInert reports whether an element is in a template, where a page's selectors do not look.
func isInert(n *html.Node) bool {
	for outer := range n.Ancestors() {
		if outer.DataAtom == atom.Template {
			return true
		}
	}
	return false
}

func oneLine(s string) string { return strings.Join(strings.Fields(s), " ") }

func attribute(n *html.Node, name string) (string, bool) {
	for _, a := range n.Attr {
		if strings.EqualFold(a.Key, name) {
			return a.Val, true
		}
	}
	return "", false
}

var (
	chosenOption = cascadia.MustCompile("option[selected]")
	anyOption    = cascadia.MustCompile("option")
	// Text runs on through these, and through no other element.
	inline = cascadia.MustCompile("a, abbr, b, bdi, code, data, em, font, i, mark, small, span, strong, sub, sup, time, u")
	unseen = cascadia.MustCompile("script, style, template, noscript, [hidden]")
)

func servedValue(n *html.Node) string {
	if n.DataAtom == atom.Input {
		value, _ := attribute(n, "value")
		return value
	}
	if n.DataAtom == atom.Select {
		for _, option := range []cascadia.Selector{chosenOption, anyOption} {
			if chosen := cascadia.Query(n, option); chosen != nil {
				return servedValue(chosen)
			}
		}
	}
	var text strings.Builder
	for child := range n.ChildNodes() {
		switch {
		case child.Type == html.TextNode:
			text.WriteString(child.Data)
		case child.Type != html.ElementNode || child.DataAtom == atom.Input || unseen.Match(child):
		case inline.Match(child):
			text.WriteString(servedValue(child))
		default:
			text.WriteString(" " + servedValue(child) + " ")
		}
	}
	return text.String()
}
