package input

import (
	"flag"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func init() { _ = flag.Set("rapid.seed", "1") }

// event reads a word such as "press", "a-down" or "Enter-up". With "@2" it goes to another tab.
func event(word string) Event {
	word, tab, _ := strings.Cut(word, "@")
	key, part, isKey := strings.Cut(word, "-")
	var e Event
	switch {
	case isKey:
		p := Params{Key: key, Type: map[string]string{"down": "keyDown", "raw": "rawKeyDown", "char": "char", "up": "keyUp"}[part]}
		p.Text = map[string]string{"a": "a", "Enter": "\r"}[key]
		e = Parse(KeyMethod, p)
	case word == "insert":
		e = Parse(TextMethod, Params{Text: "text"})
	case strings.HasPrefix(word, "touch"):
		e = Parse("Input.dispatchTouchEvent", Params{Type: word})
	default:
		e = Parse(MouseMethod, Params{Type: map[string]string{"move": "mouseMoved", "press": "mousePressed", "release": "mouseReleased"}[word]})
	}
	e.Tab = tab
	return e
}

// gestures gives each event its gesture's letter, or x or X if it is turned away. "(" and ")" begin and end a review.
func gestures(script string) (letters string) {
	var tracker Tracker[byte]
	next := byte('a')
	for word := range strings.FieldsSeq(script) {
		switch word {
		case "(":
			tracker.BeginReview()
		case ")":
			tracker.EndReview()
		default:
			g, arrival := tracker.Take(new(event(word)))
			if arrival != Taken {
				letters += map[Arrival]string{Retry: "x", RetryOfClick: "X"}[arrival]
				continue
			}
			if g.Value == 0 {
				g.Value, next = next, next+1
			}
			letters += string(g.Value)
		}
	}
	return letters
}

func TestWhichEventsMakeOneGesture(t *testing.T) {
	for name, c := range map[string][2]string{
		"a click":                          {"move press release", "abb"},
		"a double click":                   {"press release press release", "aabb"},
		"a drag":                           {"press move release", "aba"},
		"a second release":                 {"press release release", "aab"},
		"a second press":                   {"press press release", "abb"},
		"a release in another tab":         {"press release@2", "ab"},
		"typing in the midst of a click":   {"press insert release", "abc"},
		"Shift let go in a click":          {"press Shift-up release", "aba"},
		"a tap":                            {"touchStart touchEnd", "aa"},
		"a finger does not end a press":    {"press touchEnd", "ab"},
		"Enter":                            {"Enter-down Enter-up", "aa"},
		"Enter with its own character":     {"Enter-raw Enter-char Enter-up", "aaa"},
		"a second character is a new key":  {"Enter-raw Enter-char Enter-char", "aab"},
		"so is one after a key that typed": {"Enter-down Enter-char", "ab"},
		"a key that repeats":               {"Enter-down Enter-down Enter-up", "abb"},
		"keys that overlap":                {"a-down Enter-down a-up Enter-up", "abcb"},
		"the rest of a click in review":    {"press ( release ) press", "aab"},
		"retries in review":                {"press release ( move press release Enter-down ) press", "aaxxxxb"},
		"a retry with the button down":     {"press ( move press release", "axXa"},
		"a key let go in review":           {"Enter-down ( Shift-up Enter-up", "aba"},
		"two reviews at once":              {"( ( ) press ) press", "xa"},
	} {
		if got := gestures(c[0]); got != c[1] {
			t.Errorf("%s: %s gave %s, want %s", name, c[0], got, c[1])
		}
	}
}

// states gives each event its state's letter. An event with "!" is refused, and "." confirms an Enter.
func states(script string) (letters string) {
	var tracker Tracker[struct{}]
	for word := range strings.FieldsSeq(script) {
		if word == "." {
			tracker.EndEnter()
			continue
		}
		word, refused := strings.CutSuffix(word, "!")
		e := event(word)
		g, _ := tracker.Take(&e)
		state, _ := tracker.State(g, &e)
		letters += map[State]string{Ordinary: "o", RestOfRefused: "r", RestOfEnter: "e", KeyRelease: "k"}[state]
		if !refused && state != RestOfRefused {
			tracker.Delivered(g, &e)
		} else if refused && tracker.Refused(g, &e) != nil {
			letters += "(still down)"
		}
	}
	return letters
}

func TestWhatEarlierInputMeans(t *testing.T) {
	for name, c := range map[string][2]string{
		"a refused press":              {"press! release press release", "oroo"},
		"a refused release":            {"press release! release!", "oo(still down)o"},
		"a refused Enter":              {"Enter-raw! Enter-char Enter-up", "orr"},
		"a refused letter":             {"a-down! a-up", "oo"},
		"Enter":                        {"Enter-raw Enter-char Enter-up", "oee"},
		"an Enter that is held":        {"Enter-down . Enter-up", "ok"},
		"a letter":                     {"a-down a-up", "ok"},
		"a release in another tab":     {"a-down a-up@2", "oo"},
		"a release after a click":      {"a-down press release a-up", "oooo"},
		"a release that nothing began": {"a-up", "o"},
	} {
		if got := states(c[0]); got != c[1] {
			t.Errorf("%s: %s gave %s, want %s", name, c[0], got, c[1])
		}
	}
}

func TestAKeyActivatesByAnyOfItsNames(t *testing.T) {
	for want, all := range map[string][]Params{
		"Enter": {{Key: "Enter"}, {Code: "Enter"}, {Code: "NumpadEnter"}, {KeyCode: 13}, {Key: "a", Text: "\r"}, {Text: "x\n"}},
		" ":     {{Key: " "}, {Code: "Space"}, {KeyCode: 32}, {Key: "a", Text: " "}},
	} {
		for _, p := range all {
			if e := Parse(KeyMethod, p); !e.Activation || e.Key != want {
				t.Errorf("%+v is %q with activation %v", p, e.Key, e.Activation)
			}
		}
	}
	if e := Parse(TextMethod, Params{Text: "\n"}); !e.Activation || !e.Commit {
		t.Error("an inserted line break does not activate")
	}
	if e := Parse(KeyMethod, Params{Key: "a", Text: "a"}); e.Activation {
		t.Error("a letter activates")
	}
}

func TestTheEndOfATouchIsWhereTheFingerWas(t *testing.T) {
	var tracker Tracker[struct{}]
	var e Event
	for _, p := range []Params{{Type: "touchStart", Touches: []Point{{1, 2}}}, {Type: "touchMove", Touches: []Point{{3, 4}}}, {Type: "touchEnd"}} {
		e = Parse("Input.dispatchTouchEvent", p)
		tracker.Take(&e)
	}
	if *e.Aim.Point != (Point{3, 4}) {
		t.Errorf("it is at %v", *e.Aim.Point)
	}
}

// A gesture is granted things once, so no order of events may get two effects out of one.
func TestNoInputStretchesAGesture(t *testing.T) {
	words := strings.Fields("( ) move press release press@2 release@2 touchStart touchEnd insert a-down a-up Enter-down Enter-raw Enter-char Enter-up Enter-up@2")
	rapid.Check(t, func(t *rapid.T) {
		var tracker Tracker[[]Event]
		reviews := 0
		for _, word := range rapid.SliceOfN(rapid.SampledFrom(words), 0, 60).Draw(t, "input") {
			if word == "(" {
				tracker.BeginReview()
				reviews++
				continue
			} else if word == ")" {
				if reviews > 0 {
					tracker.EndReview()
					reviews--
				}
				continue
			}
			e := event(word)
			g, arrival := tracker.Take(&e)
			if arrival != Taken {
				if reviews == 0 {
					t.Fatalf("%s is turned away with no review", word)
				}
				continue
			}
			if reviews > 0 && g.Value == nil && (e.Activation || !e.KeyUp) {
				t.Fatalf("%s begins a gesture during a review", word)
			}
			if slices.ContainsFunc(g.Value, func(old Event) bool {
				return old.Part == Up || e.Part == Down || old.Text != "" && e.Text != "" || old.Tab != e.Tab || old.Kind != e.Kind || old.Key != e.Key
			}) {
				t.Fatalf("%s joins %+v", word, g.Value)
			}
			g.Value = append(g.Value, e)
		}
	})
}
