package page

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/policy"
)

// A Point is a place in a frame's viewport, in CSS pixels.
type Point struct {
	X float64 `json:"x"`
	Y float64 `json:"y"`
}

// An Aim says where an input goes. Without a Point it goes to the focus.
type Aim struct {
	Point     *Point `json:"point,omitempty"`
	Key       string `json:"key,omitempty"`
	AccessKey string `json:"accessKey,omitempty"`
	// Asked aims at the event about which the frame is asking a Question.
	Asked bool `json:"asked,omitzero"`
	// Chosen aims at the input that Target.ChooseFileInput last found.
	Chosen bool `json:"chosen,omitzero"`
}

// A Plan says what to observe.
type Plan struct {
	// Reads says what to read from a document, by its URL.
	Reads func(url string) policy.Reads
	// Aim is nil when no target is wanted.
	Aim *Aim
	// Lock has the guard hold the next real input to what is observed now.
	Lock bool
}

// A Sight is an observation, with what the guard knows of how it came about.
type Sight struct {
	policy.Observation
	// Honest is the observation without the agent's edits. It is nil when there are none.
	Honest *policy.Observation
	// Frames holds the frame of each document.
	Frames []*Frame
	// Restyled says of each document whether the agent changed its styles beyond taking back.
	Restyled []bool
	// Forged says what the agent did that makes the whole sight worthless, if anything.
	Forged string
	// Rewired is set when the agent's edits changed what operating the target does.
	Rewired bool

	// Activates is set when the input would operate the target, rather than type into it.
	Activates bool
	// Typing and Password describe the element that receives the input.
	Typing, Password bool
	// Scripted is set when the target is the element that agent code last clicked.
	Scripted bool
	// Look identifies the page's appearance, for Tab.Picture.
	Look string
	// Viewport is that of the top page.
	Viewport Size

	batch int
}

// Frame returns the frame that holds the target.
func (s *Sight) Frame() *Frame { return s.Frames[len(s.Frames)-1] }

// A view is one reading of one document.
type view struct {
	Values policy.Document `json:"values"`
	Target *policy.Target  `json:"target"`
	Wiring string          `json:"wiring"`
}

// A report is the guard's answer to an observation.
type report struct {
	view
	Honest    *view  `json:"honest"`
	Restyled  bool   `json:"restyled"`
	Activates bool   `json:"activates"`
	Typing    bool   `json:"typing"`
	Password  bool   `json:"password"`
	Opaque    bool   `json:"opaque"`
	Inside    *Point `json:"inside"`
	Scripted  bool   `json:"scripted"`
	Hidden    bool   `json:"hidden"`
	Look      string `json:"look"`
	Batch     int    `json:"batch"`
	Viewport  Size   `json:"viewport"`

	guard  *world
	forged string
}

func (r *report) honest() view {
	if r.Honest != nil {
		return *r.Honest
	}
	return r.view
}

// Observe reads the frame and those around it, and follows the plan's aim into the frames within.
func (f *Frame) Observe(ctx context.Context, plan Plan) (*Sight, error) {
	frames := f.Chain()
	if !frames[0].IsTop() {
		return nil, errors.New("the frame's page is not known")
	}
	var reports []*report
	for _, outer := range frames[:len(frames)-1] {
		r, err := outer.read(ctx, Plan{Reads: plan.Reads}, false)
		if err != nil {
			return nil, err
		}
		reports = append(reports, r)
	}
	for {
		r, inner, err := f.find(ctx, plan)
		if err != nil {
			return nil, err
		}
		reports = append(reports, r)
		if inner == nil {
			break
		}
		aim := *plan.Aim
		aim.Point = r.Inside
		f, plan.Aim, frames = inner, &aim, append(frames, inner)
	}
	for i, r := range reports {
		if r.Values.Text != nil {
			frames[i].addFramedText(ctx, r)
		}
	}
	return newSight(frames, reports), nil
}

func newSight(frames []*Frame, reports []*report) *Sight {
	last := reports[len(reports)-1]
	s := &Sight{
		Frames: frames, Rewired: last.Wiring != last.honest().Wiring, Look: reports[0].Look, batch: last.Batch,
		Activates: last.Activates, Typing: last.Typing, Password: last.Password, Scripted: last.Scripted,
	}
	s.Target, s.Viewport = last.Target, reports[0].Viewport
	honest := policy.Observation{Target: last.honest().Target}
	for _, r := range reports {
		s.Documents = append(s.Documents, r.Values)
		honest.Documents = append(honest.Documents, r.honest().Values)
		s.Restyled = append(s.Restyled, r.Restyled)
		if r.Honest != nil {
			s.Honest = &honest
		}
		if r.forged != "" {
			s.Forged = r.forged
		}
	}
	return s
}

// find reads the frame, and returns the frame within if the aim leads into one.
func (f *Frame) find(ctx context.Context, plan Plan) (*report, *Frame, error) {
	for {
		r, err := f.read(ctx, plan, true)
		if err != nil || !r.Opaque {
			return r, nil, err
		}
		frame, opened, err := r.guard.lookInside(ctx)
		var lost *cdp.Error
		switch {
		case opened, errors.As(err, &lost) && ctx.Err() == nil:
			continue
		case err != nil:
			return nil, nil, err
		case frame == "" || frame == f.ID:
			return r, nil, nil
		}
		inner := f.browser.Frame(frame)
		if inner == nil {
			r.Target.Unresolved = true
		}
		return r, inner, nil
	}
}

// lookInside asks the browser what script cannot see in the element that was
// last hit: which frame it shows, or its closed shadow root, which the guard then gets.
func (w *world) lookInside(ctx context.Context) (frame string, opened bool, err error) {
	const group = "statelock"
	t := w.target
	defer t.send("Runtime.releaseObjectGroup", cdp.Object{"objectGroup": group})
	params := w.guardCall("lastHit")
	params["returnByValue"], params["objectGroup"] = false, group
	var hit evaluation
	if err := t.Call(ctx, "Runtime.evaluate", params, &hit); err != nil {
		return "", false, err
	}
	var described struct {
		Node struct {
			Frame string `json:"frameId"`
			Roots []struct {
				ID   int    `json:"backendNodeId"`
				Type string `json:"shadowRootType"`
			} `json:"shadowRoots"`
		} `json:"node"`
	}
	if err := t.Call(ctx, "DOM.describeNode", cdp.Object{"objectId": hit.Result.Object, "depth": 0}, &described); err != nil {
		return "", false, err
	}
	node := described.Node
	if len(node.Roots) == 0 || node.Roots[0].Type != "closed" {
		return node.Frame, false, nil
	}
	err = w.callOnNode(ctx, node.Roots[0].ID, nil, "function () { statelock.adopt(this) }", nil)
	return "", err == nil, err
}

// read reads one document. It reads again if the address turns out to call for
// other values, or if the agent made a change that the guard did not yet know to be the agent's.
func (f *Frame) read(ctx context.Context, plan Plan, deep bool) (*report, error) {
	var r *report
	b := f.browser
	err := f.withGuard(ctx, func(w *world) error {
		reads := plan.Reads(f.URL())
		for {
			b.mu.Lock()
			before := f.document
			b.mu.Unlock()
			r = &report{guard: w}
			err := w.call(ctx, r, "observe", cdp.Object{
				"reads": reads, "aim": plan.Aim, "settled": before.batch, "locks": plan.Lock, "framed": !f.IsTop(), "deep": deep && plan.Lock,
			})
			if err != nil {
				return err
			}
			b.mu.Lock()
			edited := f.blamed != before.blamed
			r.forged = f.forged
			if f.scripted {
				r.forged = "put script into the page's markup"
			}
			b.mu.Unlock()
			due := plan.Reads(r.Values.URL)
			if !edited && reflect.DeepEqual(due, reads) {
				return nil
			}
			reads = due
		}
	})
	return r, err
}

// framePatience is how long the text of an iframe is waited for.
const framePatience = time.Second

// addFramedText adds the text of every visible frame within f to the report.
func (f *Frame) addFramedText(ctx context.Context, r *report) {
	inner := f.browser.Frames(func(other *Frame) bool { return other != f && other.Tab == f.Tab && slices.Contains(other.Chain(), f) })
	if len(inner) == 0 {
		return
	}
	slices.SortFunc(inner, func(a, b *Frame) int { return a.number - b.number })
	ctx, cancel := context.WithTimeout(ctx, framePatience)
	defer cancel()
	reports, errs := make([]*report, len(inner)), make([]error, len(inner))
	var all sync.WaitGroup
	for i, frame := range inner {
		all.Go(func() {
			reports[i], errs[i] = frame.read(ctx, Plan{Reads: func(string) policy.Reads { return policy.Reads{Text: true} }}, false)
		})
	}
	all.Wait()
	honest := r.honest()
	honestText := *honest.Values.Text
	honest.Values.Text = &honestText
	for i, part := range reports {
		switch {
		case errors.Is(errs[i], ErrClosed):
		case errs[i] != nil:
			r.Values.Text.Unread, honestText.Unread = true, true
		case !part.Hidden:
			join(r.Values.Text, part.Values.Text)
			join(&honestText, part.honest().Values.Text)
			r.Restyled = r.Restyled || part.Restyled
		}
	}
	if r.Honest != nil || honestText != *r.Values.Text {
		r.Honest = &honest
	}
}

func join(text, more *policy.Text) {
	text.Value += "\n" + more.Value
	text.Truncated = text.Truncated || more.Truncated
}

// AwaitChange returns once the sight's page may have changed.
func (s *Sight) AwaitChange(ctx context.Context) {
	// A failure means a new document, which is a change too.
	_ = s.Frame().call(ctx, nil, "changed", s.batch)
}
