package policy

// An Action is one thing that the agent does to a page.
type Action struct {
	// Activation is set when the action operates its target: a mouse press or
	// release, a touch, a tap, a drop, Enter, Space or an access key.
	Activation bool
	// Commit is set when the action completes an activation, so that
	// post-conditions follow it.
	Commit bool
	// Key is the DOM name of the key that goes down or up ("Enter", "a", " ").
	Key string
	// OtherNames holds the names that the event also gives the key, as a page may heed any of them.
	OtherNames [3]string
	// KeyUp is set when Key is being released.
	KeyUp bool
	// Upload is set when the action gives files to the page.
	Upload *Upload
	// Shortcut is set when Key goes down with Ctrl, Alt or Meta.
	Shortcut bool
}

// An Observation is what was read from a tab at one moment.
type Observation struct {
	// Documents runs from the tab's top page down to the frame that holds the
	// target. A policy is judged on the outermost one within its scope, so a
	// governed page stays governed when another page frames it.
	Documents []Document
	// Target is the element that the action operates. It is nil or Unresolved
	// when that is not known.
	Target *Target
}

// A Document is what was read from one page or frame.
type Document struct {
	URL   string `json:"url"`
	Title string `json:"title"`
	// Text is nil unless Reads asked for it.
	Text *Text `json:"text"`
	// Markup lists the data-statelock-key elements in document order.
	Markup []Marked `json:"markup"`
	// EnteredKeys lists those of them that hold what the agent entered.
	EnteredKeys []string `json:"enteredKeys"`
	// Readings holds the answer to each Query, by its ID.
	Readings map[int]Reading `json:"readings"`
	// Given holds the values of policy fields by name, where there is no page to
	// read them from, as in a test case or a record. A page cannot set it.
	Given map[string]string `json:"-"`
}

// Text is the visible text of a document, its frames and its shadow roots.
type Text struct {
	Value string `json:"value"`
	// Truncated is set when Value was cut at the size limit.
	Truncated bool `json:"truncated"`
	// Unread is set when a visible part of the page could not be read.
	Unread bool `json:"unread"`
}

// Marked is one element with a data-statelock-key attribute.
type Marked struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// A Reading is the raw answer to a Query, before the field's pattern applies.
// Counts and lengths are decimal text.
type Reading struct {
	Value string `json:"value"`
	Found bool   `json:"found"`
	// Problem says why the query could not run, such as an invalid selector.
	Problem string `json:"problem"`
	// Entered is set if the agent typed or chose the value.
	Entered bool `json:"entered"`
}

// A Target is the element that an action operates.
type Target struct {
	TagName    string  `json:"tag_name"`
	ID         string  `json:"id"`
	Text       string  `json:"text"`
	AriaLabel  string  `json:"aria_label"`
	Role       string  `json:"role"`
	Href       string  `json:"href"`
	InputType  string  `json:"input_type"`
	X          float64 `json:"x"`
	Y          float64 `json:"y"`
	Width      float64 `json:"width"`
	Height     float64 `json:"height"`
	Unresolved bool    `json:"unresolved"`
	// Names holds the other texts that the target goes by: its labels, title or
	// alt text, and the text of the label or field through which it was
	// activated. Click-text matching reads them as it reads Text.
	Names []string `json:"names,omitempty"`
	// Label is what a form calls the control. Only the record has use for it.
	Label string `json:"label,omitempty"`
	// Selectors holds the answer for each of Reads.Selectors.
	Selectors map[string]Match `json:"selectors,omitempty"`
}

// Reads says what must be read from a document before it can be judged.
// Markup is always read.
type Reads struct {
	Text    bool    `json:"text"`
	Queries []Query `json:"queries"`
	// Selectors are tried on the target, if the document holds it.
	Selectors []string `json:"selectors,omitempty"`
}

// A Query asks the page for the raw value of one selector field.
type Query struct {
	// ID is unique among one agent's fields.
	ID        int    `json:"id"`
	Selector  string `json:"selector"`
	Attribute string `json:"attribute"`
	Frame     string `json:"frame"`
	Visible   bool   `json:"visible"`
	// Read is "text", "count", "length" or "list", which gives one item a line.
	Read string `json:"read"`
	// Remembered asks whether the agent entered the value.
	Remembered bool `json:"remembered"`
}

// A Basis names the parts of one document that a verdict rests on.
type Basis struct {
	// Document is an index into Observation.Documents.
	Document int `json:"-"`
	// Queries and Keys name the selector fields and the markup that rules read.
	Queries []int    `json:"queries"`
	Keys    []string `json:"keys"`
	// Required and Prohibited hold the phrases that rules looked for in the text.
	Required   []string `json:"required"`
	Prohibited []string `json:"prohibited"`
	// URL is set when a rule read a from_url field.
	URL bool `json:"url"`
	// Target is set when a rule or a trigger looked at the target.
	Target bool `json:"target"`
}
