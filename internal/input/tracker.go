package input

import "github.com/statelock/statelock/internal/evidence"

// A Gesture is the events of one click, key stroke, tap or drop. Value is what the tracker's user keeps about it.
type Gesture[T any] struct {
	Value T

	first Event
	// typed is set once a key has had its character, so that another is a new stroke.
	typed, refused bool
}

// A Tracker follows one session's input. Clients send a whole click without waiting for
// answers, so it hears of each event twice: Take as it arrives, and the rest in its turn.
// The zero Tracker is ready. It is not safe for concurrent use.
type Tracker[T any] struct {
	// open is the gesture that the next event to arrive may go on with.
	open  *Gesture[T]
	touch *Point
	// reviews counts the waits for a reviewer, and retried is set once the client has tried again during them.
	reviews int
	retried bool

	// Of the gestures that the page got, pressed has a button, a finger or an activating key down,
	// keyDown was the last key to go down, and enter is an Enter that is yet to be confirmed.
	pressed, keyDown, enter *Gesture[T]
}

// An Arrival says whether an event gets a turn.
type Arrival int

// Clients give up on input long before a reviewer answers, and then try again. None of those tries may reach the page.
const (
	Taken Arrival = iota
	// Retry is turned away, since an earlier action is waiting for a reviewer.
	Retry
	// RetryOfClick is a Retry that shows that the client has given up a mouse press. An approval
	// would leave the button down, so the caller must supply the release.
	RetryOfClick
)

// Take returns the gesture of an event that has arrived, unless it is turned away.
// It gives the end of a touch the point at which the finger last was.
func (t *Tracker[T]) Take(e *Event) (*Gesture[T], Arrival) {
	g := t.open
	// Keys overlap in fast typing, and Shift may be let go in the midst of a click.
	strayKeyUp := e.KeyUp && !e.Activation
	switch {
	case g != nil && g.goesOnWith(e):
		g.typed = g.typed || e.Part == Char
		if e.Part == Up {
			t.open = nil
		}
	case t.reviews > 0 && !strayKeyUp:
		t.retried = true
		if e.Presses() && g != nil && g.first.Method == MouseMethod {
			return nil, RetryOfClick
		}
		return nil, Retry
	default:
		g = &Gesture[T]{first: *e, typed: e.Text != ""}
		if e.Part == Down || e.Part == Char {
			t.open = g
		} else if e.Part != Move && !strayKeyUp {
			t.open = nil
		}
	}
	if e.Kind == evidence.KindTouch {
		if e.Aim.Point == nil {
			e.Aim.Point = t.touch
		}
		t.touch = e.Aim.Point
	}
	return g, Taken
}

func (g *Gesture[T]) goesOnWith(e *Event) bool {
	same := e.Kind == g.first.Kind && e.Key == g.first.Key && e.Tab == g.first.Tab
	return same && (e.Part == Up || e.Part == Char && !g.typed)
}

// BeginReview has Take turn away all but the rest of the open gesture, until EndReview.
func (t *Tracker[T]) BeginReview() {
	t.retried = t.retried && t.reviews > 0
	t.reviews++
}

// EndReview undoes one BeginReview.
func (t *Tracker[T]) EndReview() { t.reviews-- }

// InReview reports whether anything is waiting for a reviewer.
func (t *Tracker[T]) InReview() bool { return t.reviews > 0 }

// NoteRetry says that the client has tried again by other means than input.
func (t *Tracker[T]) NoteRetry() { t.retried = true }

// Retried reports whether the client tried again during the present or the last review.
func (t *Tracker[T]) Retried() bool { return t.retried }

// A State says what earlier input means for an event whose turn has come.
type State int

// The states.
const (
	// Ordinary is judged, and is a violation if it may not happen.
	Ordinary State = iota
	// RestOfRefused follows a press that was refused, and is refused with it.
	RestOfRefused
	// RestOfEnter follows an Enter that the page got. That may already have led to a page on
	// which the event may not happen, and it is then left out.
	RestOfEnter
	// KeyRelease lets a key go. If that key has led to another page, as the last digit of a
	// one-time code does, and the event may not happen there, it is left out.
	KeyRelease
)

// State returns that of an event and, for a KeyRelease, the gesture of the key that last went down.
func (t *Tracker[T]) State(g *Gesture[T], e *Event) (State, *Gesture[T]) {
	switch {
	case g.refused:
		return RestOfRefused, nil
	case g == t.enter:
		return RestOfEnter, nil
	case e.KeyUp && t.keyDown != nil && t.keyDown.first.Tab == e.Tab:
		return KeyRelease, t.keyDown
	}
	return Ordinary, nil
}

// Delivered notes that the page got an event. It reports whether the gesture is now an Enter
// that is down. Some pages act only on its release, so its post-conditions wait for EndEnter.
func (t *Tracker[T]) Delivered(g *Gesture[T], e *Event) (enterDown bool) {
	if e.Activation && e.Part == Up {
		t.pressed = nil
	} else if e.Activation && !e.Commit && e.Part != Whole {
		t.pressed = g
	}
	if e.Kind != evidence.KindKeyboard {
		t.keyDown = nil
	} else if !e.KeyUp {
		t.keyDown = g
	}
	if enterDown = e.Key == "Enter" && !e.KeyUp; enterDown {
		t.enter = g
	}
	return enterDown
}

// EndEnter returns the Enter that is yet to be confirmed, or nil. Its later events are Ordinary.
func (t *Tracker[T]) EndEnter() *Gesture[T] {
	g := t.enter
	t.enter = nil
	return g
}

// Refused notes that the page did not get an event. If that leaves a button down, which
// would click at the next release, it returns the gesture that pressed it.
func (t *Tracker[T]) Refused(g *Gesture[T], e *Event) (stillDown *Gesture[T]) {
	if e.Activation && e.Part == Up {
		stillDown, t.pressed = t.pressed, nil
	} else if e.Activation {
		g.refused = e.Part != Whole && !e.Commit
	}
	return stillDown
}
