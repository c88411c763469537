package learn

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/cockroachdb/apd/v3"
	"golang.org/x/net/html"

	"github.com/statelock/statelock/internal/policy/amount"
	"github.com/statelock/statelock/internal/policy/params"
)

// A Trace says where the value of one of a write's parameters came from.
type Trace struct {
	// Field is the parameter, as an expression names it.
	Field string `json:"field"`
	// Member is set if it was typed, to a name for it in a task.
	Member string `json:"member,omitempty"`
	// Otherwise it was at a place in the answer to From.
	From  *Operation `json:"from,omitempty"`
	Place Place      `json:"place,omitzero"`
	// Key is the write's field that names the same record as By does of From's request, or KeyPath of its answer.
	Key     string `json:"key,omitempty"`
	By      string `json:"by,omitempty"`
	KeyPath string `json:"key_path,omitempty"`
}

// A Place is where an answer has an amount.
type Place struct {
	JSON      string `json:"json,omitempty"`
	Selector  string `json:"selector,omitempty"`
	Attribute string `json:"attribute,omitempty"`
	Locale    string `json:"locale,omitempty"`
}

// A source is a request whose answer a field could be read from.
type source struct {
	request *Operation
	// keys holds the names of its placeholders and ids, by their values.
	keys map[string]string
}

// A sighting is an amount in an answer.
type sighting struct {
	*source
	Place
	// key is the id that stands beside it, at keyPath.
	key, keyPath string
}

const (
	maxSightings        = 3
	maxAmountsPerAnswer = 1000
)

var (
	idName = regexp.MustCompile(`(?i)(^|[._\[-])(id|uuid|number|no|ref|key|slug)\]?$|[a-z]Id$`)
	// moneyForm has cents or a currency's sign.
	moneyForm   = regexp.MustCompile(`\d[.,]\d\d($|[^\d.,])|\p{Sc}`)
	longNumber  = regexp.MustCompile(`\d{5}`)
	european, _ = amount.ParseLocale("de-DE")
)

// amountOf returns a form that is the same for every way of writing an amount, or "" unless the text is one.
func amountOf(name, text string) (number, locale string) {
	if len(text) > 40 || !strings.ContainsAny(text, "123456789") {
		return "", ""
	}
	// This runs for every value that the site serves, so the patterns come last.
	if named := amountNames[lastWord(name)]; !named && (!strings.ContainsFunc(text, isMoneyMark) || !moneyForm.MatchString(text)) ||
		idName.MatchString(name[max(len(name)-len(".number]"), 0):]) {
		return "", ""
	}
	a, err := amount.Parse(text, amount.Plain)
	if amount.NeedsLocale(err) {
		a, err = amount.Parse(text, european)
		locale = "de-DE"
	}
	if err != nil {
		return "", ""
	}
	reduced, _ := new(apd.Decimal).Reduce(a.Number)
	return reduced.Text('f'), locale
}

func isMoneyMark(r rune) bool { return r == '.' || r == ',' || unicode.Is(unicode.Sc, r) }

func (s *site) noteAmount(number string, seen sighting) {
	earlier := s.amounts.get(number)
	// Of those in one answer the first is kept, and of answers the latest.
	if !slices.ContainsFunc(earlier, func(other sighting) bool { return other.source == seen.source && other.key == seen.key }) {
		s.amounts.put(number, append([]sighting{seen}, earlier[:min(len(earlier), maxSightings-1)]...))
	}
}

var listStep = regexp.MustCompile(`(^|\.)\d+(\.|$)`)

func (s *site) noteJSON(content string, from *source) {
	values, _ := params.New("", map[string]string{"Content-Type": "application/json"}, []byte(content), false).Names() // There are none if it is not JSON.
	ids := map[string]params.Named{}
	parent := func(p params.Named) string { return p.Path[:strings.LastIndexByte(p.Path, '.')+1] }
	for _, p := range values {
		if name := p.Path[len(parent(p)):]; p.Plain && len(p.Value) <= maxWord && (name == "id" || name == "slug" || name == "number") {
			s.served.add(recordID(p.Value))
			ids[parent(p)] = cmp.Or(ids[parent(p)], p)
		}
	}
	room := maxAmountsPerAnswer
	for _, p := range values {
		number, locale := amountOf(p.Path, p.Value)
		if from == nil || number == "" || room == 0 || !p.Plain || strings.ContainsAny(p.Path, "@[]*") {
			continue
		}
		room--
		seen := sighting{source: from, Place: Place{JSON: p.Path, Locale: locale}}
		if id, found := ids[parent(p)]; found {
			seen.key, seen.keyPath = strings.Clone(id.Value), id.Path
		}
		s.noteAmount(number, seen)
	}
}

func (s *site) noteShownAmounts(page *html.Node, from *source) {
	if from == nil {
		return
	}
	classes := map[string]int{}
	for n := range page.Descendants() {
		for class := range strings.FieldsSeq(attribute(n, "class")) {
			classes[class]++
		}
	}
	room := maxAmountsPerAnswer
	for n := range page.Descendants() {
		var place Place
		text := ""
		switch {
		case n.Type != html.ElementNode || room == 0 || n.Data == "script" || n.Data == "style" || n.Data == "title":
			continue
		case n.Data == "input":
			text, place.Attribute = attribute(n, "value"), "value"
		case n.FirstChild != nil && n.FirstChild == n.LastChild && n.FirstChild.Type == html.TextNode:
			text = textOf(n)
		}
		var number string
		if number, place.Locale = amountOf(cmp.Or(attribute(n, "name"), attribute(n, "id"), attribute(n, "class")), text); number != "" {
			place.Selector, room = selectorOf(n, classes), room-1
			s.noteAmount(number, sighting{source: from, Place: place})
		}
	}
}

var cssName = regexp.MustCompile(`^[A-Za-z_][A-Za-z_-]*$`)

// selectorOf returns one that is likely to pick the same element on another record's page.
func selectorOf(n *html.Node, classes map[string]int) string {
	if id := attribute(n, "id"); cssName.MatchString(id) {
		return "#" + id
	}
	for _, name := range []string{"data-statelock-key", "data-testid", "name"} {
		if value := attribute(n, name); cssName.MatchString(value) {
			return n.Data + "[" + name + "=" + value + "]"
		}
	}
	for class := range strings.FieldsSeq(attribute(n, "class")) {
		if classes[class] == 1 && cssName.MatchString(class) {
			return "." + class
		}
	}
	if n.Data == "body" || n.Parent == nil || n.Parent.Type != html.ElementNode {
		return n.Data
	}
	position := 1
	for before := n.PrevSibling; before != nil; before = before.PrevSibling {
		if before.Type == html.ElementNode && before.Data == n.Data {
			position++
		}
	}
	return fmt.Sprintf("%s > %s:nth-of-type(%d)", selectorOf(n.Parent, classes), n.Data, position)
}

// asSource returns nil if no field could name the call.
func (c *call) asSource(op *Operation) *source {
	if op.GraphQL || op.AnyBody || op.Off || len(op.Methods) > 1 || c.Content == "" {
		return nil
	}
	// A copy, since the operation will gather other calls.
	request := &Operation{Methods: op.Methods, URL: op.URL, When: slices.Clone(op.When), Query: slices.Clone(op.Query), Parameters: slices.Clone(op.Parameters)}
	from := &source{request: request, keys: map[string]string{}}
	for _, p := range c.all {
		if p.role == free && p.Source == params.Query && p.listed == p.Name && len(p.Value) <= maxWord && (idName.MatchString(p.Name) || looksLikeID(p.Value)) {
			from.keys[strings.Clone(p.Value)] = p.listed
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.address.values)) {
		from.keys[c.address.values[name]] = name
	}
	return from
}

var dottedName = regexp.MustCompile(`^[A-Za-z_]\w*(\.[A-Za-z_]\w*)*$`)

// isSpelledOut reports whether the policy has the parameter's whole name, so that a rule may have it too.
func (p parameter) isSpelledOut() bool { return p.listed != "" && !strings.Contains(p.listed, "*") }

// inExpression returns the parameter as a rule reads it.
func (p parameter) inExpression() string {
	if dottedName.MatchString(p.Name) && !slices.ContainsFunc(strings.Split(p.Name, "."), func(step string) bool { return reserved[step] }) {
		return p.field()
	}
	return "request." + string(p.Source) + "[" + strconv.Quote(p.Name) + "]"
}

// records returns the fields that may say which record a write is about, each with its value.
func (c *call) records() (all []pair) {
	for _, name := range slices.Sorted(maps.Keys(c.address.values)) {
		all = append(all, pair{"request.path." + name, c.address.values[name]})
	}
	for _, p := range c.all {
		// The id of a remote procedure's call is no record's.
		if p.role == free && p.isSpelledOut() && (p.Source != params.JSON || p.Name != "id" || !c.isProcedure()) &&
			(idName.MatchString(p.Name) || looksLikeID(p.Value) && !moneyForm.MatchString(p.Value) && lastWord(p.Name) != "quantity") {
			all = append(all, pair{p.inExpression(), p.Value})
		}
	}
	return all
}

func (c *call) isProcedure() bool {
	return slices.ContainsFunc(c.all, func(p parameter) bool { return p.role == selector && p.Name == "method" })
}

// trace notes on a write's operation where its amounts came from, and whose account it signs in to.
func (c *call) trace(op *Operation) {
	if !c.write || c.looksUp || c.Beacon {
		return
	} else if c.signsIn {
		if user := c.user(); user != nil && user.isSpelledOut() {
			op.Traces = []Trace{{Field: user.inExpression(), Member: "user"}}
		}
		return
	}
	for _, p := range c.all {
		number, locale := amountOf(p.Name, p.Value)
		if number == "" || locale != "" || p.role != free || !p.isSpelledOut() || params.IsCredential(p.Name) || textNames[lastWord(p.Name)] {
			continue
		}
		t := Trace{Field: p.inExpression()}
		if !c.site.typedAmounts.has(number) {
			c.findSource(&t, c.site.amounts.get(number))
		}
		if t.From == nil {
			c.site.typedAmounts.add(number)
			t.Member = cmp.Or(lastWord(p.Name), "amount")
		} else if place := t.Place.JSON + " " + t.KeyPath; longNumber.MatchString(place) || hasToken(place) {
			continue // It is under a key such as an account's number, which no other record has.
		}
		op.Traces = append(op.Traces, t)
	}
}

// findSource prefers an answer that is about the write's own record.
func (c *call) findSource(t *Trace, sightings []sighting) {
	records := slices.DeleteFunc(c.records(), func(record pair) bool { return record.name == t.Field })
	for _, seen := range sightings {
		for _, record := range records {
			inList := listStep.MatchString(seen.JSON)
			switch by := seen.keys[record.value]; {
			case by != "" && (!inList || seen.key != record.value):
				t.By = by
			case seen.key == record.value && seen.key != "":
				t.KeyPath, seen.JSON = withoutRows(seen.keyPath), withoutRows(seen.JSON)
			default:
				continue
			}
			t.From, t.Place, t.Key = seen.request, seen.Place, record.name
			return
		}
	}
	// The same amount on another record is chance.
	if i := slices.IndexFunc(sightings, func(seen sighting) bool { return len(records) == 0 || seen.key == "" && len(seen.keys) == 0 }); i >= 0 {
		t.From, t.Place = sightings[i].request, sightings[i].Place
	}
}
