package page

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/gate"
	"github.com/statelock/statelock/internal/input"
	"github.com/statelock/statelock/internal/policy"
)

// A view is one reading of one document.
type view struct {
	Values policy.Document `json:"values"`
	Target *policy.Target  `json:"target"`
	Wiring string          `json:"wiring"`
}

// A report is the guard's answer to an observation.
type report struct {
	view
	Unedited  *view        `json:"unedited"`
	Restyled  bool         `json:"restyled"`
	Activates bool         `json:"activates"`
	Password  bool         `json:"password"`
	Entered   []string     `json:"entered"`
	Opaque    bool         `json:"opaque"`
	Inside    *input.Point `json:"inside"`
	Scripted  bool         `json:"scripted"`
	Hidden    bool         `json:"hidden"`
	Look      string       `json:"look"`
	Pictured  bool         `json:"pictured"`
	Batch     int          `json:"batch"`
	Width     float64      `json:"width"`
	Height    float64      `json:"height"`

	guard  *world
	forged string
}

func (r *report) unedited() view {
	if r.Unedited != nil {
		return *r.Unedited
	}
	return r.view
}

// Observe reads the frame and those around it, and follows the plan's aim into the frames within.
func (f *Frame) Observe(ctx context.Context, plan gate.Plan) (*gate.Observation, error) {
	seen, _, err := f.observe(ctx, plan)
	return seen, err
}

// observe looks again if an iframe on the way goes away meanwhile. It also returns the last batch of changes that it saw.
func (f *Frame) observe(ctx context.Context, plan gate.Plan) (seen *gate.Observation, batch int, err error) {
	for {
		frames, reports, err := f.readAll(ctx, plan)
		if err == nil {
			return newObservation(frames[len(frames)-1], reports), reports[len(reports)-1].Batch, nil
		} else if !errors.Is(err, ErrClosed) || f.Gone() || ctx.Err() != nil {
			return nil, 0, err
		}
	}
}

func (f *Frame) readAll(ctx context.Context, plan gate.Plan) ([]*Frame, []*report, error) {
	frames := f.Chain()
	if !frames[0].IsTop() {
		return nil, nil, errors.New("the frame's page is not known")
	}
	var reports []*report
	for _, outer := range frames[:len(frames)-1] {
		r, err := outer.read(ctx, gate.Plan{Reads: plan.Reads}, false)
		if err != nil {
			return nil, nil, err
		}
		reports = append(reports, r)
	}
	for {
		r, inner, err := f.find(ctx, plan)
		if err != nil {
			return nil, nil, err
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
	return frames, reports, nil
}

func newObservation(target *Frame, reports []*report) *gate.Observation {
	top, last := reports[0], reports[len(reports)-1]
	seen := &gate.Observation{
		Page: target, Place: target.Place(), Look: top.Look, Width: top.Width, Height: top.Height, Pictured: top == last && top.Pictured,
		Activates: last.Activates, Password: last.Password, Scripted: last.Scripted, Rewired: last.Wiring != last.unedited().Wiring,
	}
	seen.Target, seen.Unguarded = last.Target, target.browser.unguarded
	unedited := policy.Observation{Target: last.unedited().Target}
	for _, r := range reports {
		seen.Documents = append(seen.Documents, r.Values)
		unedited.Documents = append(unedited.Documents, r.unedited().Values)
		seen.Restyled = append(seen.Restyled, r.Restyled)
		seen.Entered = append(seen.Entered, r.Entered...)
		seen.Forged = cmp.Or(r.forged, seen.Forged)
		if r.Unedited != nil {
			seen.WithoutAgentEdits = &unedited
		}
	}
	return seen
}

// find reads the frame, and returns the frame within if the aim leads into one.
func (f *Frame) find(ctx context.Context, plan gate.Plan) (*report, *Frame, error) {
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
func (f *Frame) read(ctx context.Context, plan gate.Plan, deep bool) (*report, error) {
	var r *report
	b := f.browser
	err := f.withGuard(ctx, func(w *world) error {
		reads := plan.Reads(f.URL())
		for {
			b.mu.Lock()
			// Without the debugger the guard cannot ask about the page around its frame.
			before, mayAsk := f.document, !w.target.scriptless
			b.mu.Unlock()
			r = &report{guard: w}
			err := w.call(ctx, r, "observe", cdp.Object{
				"reads": reads, "aim": plan.Aim, "settled": before.batch, "locks": plan.Lock, "press": plan.Press,
				"framed": mayAsk && !f.IsTop(), "deep": deep && plan.Lock,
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
	reports := make([]*report, len(inner))
	errs := f.browser.tasks.Each(len(inner), func(i int) (err error) {
		reports[i], err = inner[i].read(ctx, gate.Plan{Reads: func(string) policy.Reads { return policy.Reads{Text: true} }}, false)
		return err
	})
	unedited := r.unedited()
	uneditedText := *unedited.Values.Text
	unedited.Values.Text = &uneditedText
	for i, part := range reports {
		switch {
		case errors.Is(errs[i], ErrClosed):
		case errs[i] != nil:
			r.Values.Text.Unread, uneditedText.Unread = true, true
		case !part.Hidden:
			join(r.Values.Text, part.Values.Text)
			join(&uneditedText, part.unedited().Values.Text)
			r.Restyled = r.Restyled || part.Restyled
		}
	}
	if r.Unedited != nil || uneditedText != *r.Values.Text {
		r.Unedited = &unedited
	}
}

func join(text, more *policy.Text) {
	text.Value += "\n" + more.Value
	text.Truncated = text.Truncated || more.Truncated
}
