package learn

import (
	"hash/fnv"
	"net/url"
	"strings"

	"golang.org/x/net/html"

	"github.com/statelock/statelock/internal/policy/scope"
)

// A site is what the run's answers have shown so far, and what the run has sent that it did not get from them.
type site struct {
	// served holds the words of its pages and scripts, the options of its menus, and the ids in its JSON.
	served digests
	// typed holds what may have been typed. novel is the part of that which the site had not served before.
	typed, novel digests
	// declared holds all that was typed, if knowsAllTyped is set.
	declared      digests
	knowsAllTyped bool
	// controls holds what each name was in the latest form that had it.
	controls recent[control]
	// forms holds the fields that each address is sent, without their values.
	forms   recent[[]pair]
	amounts recent[[]sighting]
	// typedAmounts holds those that a write had before any answer did.
	typedAmounts digests
}

func newSite() site {
	return site{served: digests{}, typed: digests{}, novel: digests{}, declared: digests{}, typedAmounts: digests{}}
}

type control int

const (
	noControl control = iota
	hidden
	// lone is a button or a box that shares its name with no other.
	lone
	menu
	textInput
)

// digests is a set of texts in a fixed space. Once it is full, it takes no more.
type digests map[uint64]struct{}

const maxDigests = 1 << 20

func digest(s string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(s))
	return h.Sum64()
}

func (d digests) add(s string) {
	if s != "" && len(d) < maxDigests {
		d[digest(s)] = struct{}{}
	}
}

func (d digests) has(s string) bool {
	_, found := d[digest(s)]
	return found
}

// recent is a map that forgets its oldest keys.
type recent[V any] struct{ now, before map[string]V }

const maxRecent = 20_000

func (r *recent[V]) put(key string, value V) {
	if r.now == nil || len(r.now) == maxRecent {
		r.now, r.before = map[string]V{}, r.now
	}
	r.now[strings.Clone(key)] = value
}

func (r *recent[V]) get(key string) V {
	if value, found := r.now[key]; found {
		return value
	}
	return r.before[key]
}

const maxWord = 100

func (s *site) noteTyped(value string) {
	if len(value) > 10*maxWord {
		return
	}
	value = folded(value)
	if s.typed.add(value); !s.served.has(value) && (!s.knowsAllTyped || s.declared.has(value)) {
		s.novel.add(value)
	}
}

// noteCredentials keeps a session's id out of the output, should a URL repeat it.
func (s *site) noteCredentials(headers map[string]string) {
	const shortest = 8
	for name, value := range headers {
		if name = strings.ToLower(name); name == "cookie" || name == "authorization" || strings.Contains(name, "token") || strings.Contains(name, "key") {
			for part := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == ';' || r == ' ' }) {
				if _, secret, isPair := strings.Cut(part, "="); isPair && name == "cookie" {
					part = secret
				}
				if len(part) >= shortest {
					s.novel.add(folded(part))
				}
			}
		}
	}
}

// offers reports whether a value is the site's own word.
func (s *site) offers(value string) bool {
	value = folded(value)
	return (s.served.has(value) || s.knowsAllTyped) && !s.brought(value)
}

// brought reports whether a folded text came from whoever did the run, and not from the site.
func (s *site) brought(text string) bool {
	return s.novel.has(text) || s.declared.has(text) && !s.served.has(text)
}

const maxParsed = 2 << 20

// noteAnswer reads an answer. from is nil unless a field could be read from it.
func (s *site) noteAnswer(e *Exchange, from *source) {
	media := strings.ToLower(e.ContentType)
	isHTML, isJSON := strings.Contains(media, "html"), strings.Contains(media, "json")
	if !isHTML && !isJSON && !strings.Contains(media, "script") {
		return
	}
	s.noteWords(e.Content)
	if e.Status != 200 {
		from = nil
	}
	if len(e.Content) > maxParsed {
		return
	} else if isJSON {
		s.noteJSON(e.Content, from)
	} else if isHTML {
		if page, err := html.Parse(strings.NewReader(e.Content)); err == nil {
			s.noteControls(page)
			s.noteUploadForms(page, e.URL)
			s.noteShownAmounts(page, from)
		}
	}
}

// noteWords does what folded does, without a copy of each word, since it reads all that the site serves.
func (s *site) noteWords(text string) {
	word := make([]byte, 0, maxWord+1)
	for i := 0; i <= len(text); i++ {
		var c byte
		if i < len(text) {
			c = text[i]
		}
		switch letter := c | 0x20; {
		case c == '_' || c == '-' || c == '.':
		case 'a' <= letter && letter <= 'z' || '0' <= c && c <= '9':
			word = append(word[:min(len(word), maxWord)], letter)
		case len(word) > 0:
			if len(word) <= maxWord {
				s.served.add(string(word))
			}
			word = word[:0]
		}
	}
}

func attribute(n *html.Node, name string) string {
	for _, a := range n.Attr {
		if a.Key == name {
			return a.Val
		}
	}
	return ""
}

func textOf(n *html.Node) string {
	var text strings.Builder
	for child := range n.Descendants() {
		if child.Type == html.TextNode {
			text.WriteString(child.Data)
		}
	}
	return strings.Join(strings.Fields(text.String()), " ")
}

func option(name, value string) string { return "\x00" + withoutRows(name) + "\x00" + value }

func (s *site) noteControls(page *html.Node) {
	kinds := map[string]control{}
	for n := range page.Descendants() {
		name, kind := attribute(n, "name"), textInput
		if n.Type != html.ElementNode || name == "" || len(name) > 2*maxWord {
			continue
		}
		switch input := strings.ToLower(attribute(n, "type")); {
		case n.Data == "select":
			kind = menu
			for o := range n.Descendants() {
				if o.Type == html.ElementNode && o.Data == "option" {
					s.served.add(option(name, attribute(o, "value")))
					s.served.add(option(name, textOf(o)))
				}
			}
		case n.Data == "button", n.Data == "input" && (input == "radio" || input == "checkbox" || input == "submit"):
			if kind = lone; kinds[withoutRows(name)] >= lone && name == withoutRows(name) {
				kind = menu
			}
			s.served.add(option(name, attribute(n, "value")))
		case n.Data == "input" && input == "hidden":
			kind = hidden
		case n.Data != "input" && n.Data != "textarea":
			continue
		}
		kinds[withoutRows(name)] = max(kinds[withoutRows(name)], kind)
	}
	for name, kind := range kinds {
		s.controls.put(name, kind)
	}
}

func (s *site) noteUploadForms(page *html.Node, address string) {
	base, err := url.Parse(address)
	for form := range page.Descendants() {
		if err != nil || form.Type != html.ElementNode || form.Data != "form" {
			continue
		}
		var fields []pair
		hasFile, hasButton := false, false
		for n := range form.Descendants() {
			name, input := attribute(n, "name"), strings.ToLower(attribute(n, "type"))
			isButton := n.Data == "button" || input == "submit"
			// The first button is the form's own, and a box may be the one that deletes.
			if name != "" && len(fields) < maxValues && input != "checkbox" && (!isButton || !hasButton) && (isButton || n.Data == "input" || n.Data == "select" || n.Data == "textarea") {
				fields = append(fields, pair{name, unknown})
			}
			hasFile, hasButton = hasFile || input == "file", hasButton || isButton && input != "button"
		}
		if target, err := base.Parse(attribute(form, "action")); err == nil && hasFile {
			s.forms.put(scope.ParseURL(target.String()).Address(), fields)
		}
	}
}
