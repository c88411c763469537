package page

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"image/draw"
	"image/jpeg"
	"maps"
	"math"
	"slices"
	"time"
	"unicode/utf16"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/evidence/scrub"
)

// Masks says what every picture must have blacked out.
type Masks struct {
	// Selectors returns those for a frame, by Frame.Addresses.
	Selectors func(urls []string) []string
	// Find returns the parts of a frame's text to mask.
	Find func(text string) []scrub.Span
	// Prepare, if set, is called with each frame before Find first gets its text for a picture.
	Prepare func(context.Context, *Frame)
	// Dropped is told why a picture was thrown away.
	Dropped func(error)
}

// Mask applies masks to every picture. Call it before Attach; without it, pictures show everything.
func (b *Browser) Mask(masks Masks) { b.masks = masks }

const (
	// maskPatience is how long an iframe gets to say what to mask, before all of it is.
	maskPatience = 250 * time.Millisecond
	// margin, in CSS pixels, covers glyphs that reach out of their box, and the ripples of JPEG.
	margin = 3
)

type area struct {
	X      float64 `json:"x"`
	Y      float64 `json:"y"`
	Width  float64 `json:"width"`
	Height float64 `json:"height"`
}

var everything = area{0, 0, 1e6, 1e6}

// A layout is what a tab showed, and the areas to mask, by frame, in the top page's coordinates.
type layout struct {
	view  area
	areas map[*Frame][]area
}

// capture takes a picture with its masks blacked out. Where they cannot be found, there is no picture.
func (tab *Tab) capture(p *picture, params cdp.Object) {
	defer close(p.done)
	ctx, cancel := context.WithTimeout(tab.browser.tasks.Context(), tab.browser.settings.CDPCommandTimeout)
	defer cancel()
	var shot struct {
		Data []byte `json:"data"`
	}
	// The page does not stand still for a screenshot, so it is measured on both sides of it.
	mark := tab.Mark()
	before, err := tab.layout(ctx, false)
	if err == nil {
		err = tab.target.Call(ctx, "Page.captureScreenshot", params, &shot)
	}
	var after layout
	if err == nil {
		after, err = tab.layout(ctx, true)
	}
	if err == nil && tab.Mark().Loads != mark.Loads && len(before.areas)+len(after.areas) > 0 {
		err = errors.New("the page was replaced while it was captured")
	}
	close(p.measured)
	if err == nil {
		p.jpeg, err = blackOut(shot.Data, before, after)
	}
	if err != nil && tab.Top() != nil && tab.browser.masks.Dropped != nil {
		tab.browser.masks.Dropped(err)
	}
}

func (tab *Tab) layout(ctx context.Context, again bool) (layout, error) {
	tab.measuring.Lock()
	defer tab.measuring.Unlock()
	frames := tab.browser.Frames(func(f *Frame) bool { return f.Tab == tab })
	found := make([][]area, len(frames))
	errs := tab.browser.tasks.Each(len(frames), func(i int) (err error) {
		found[i], err = frames[i].maskedInTop(ctx, again)
		return err
	})
	l := layout{areas: map[*Frame][]area{}}
	for i, areas := range found {
		if len(areas) > 0 {
			l.areas[frames[i]] = areas
		}
	}
	top := tab.Top()
	if err := errors.Join(errs...); err != nil || len(l.areas) == 0 {
		return l, err
	} else if top == nil {
		return l, ErrClosed
	}
	err := top.call(ctx, &l.view, "pictureArea")
	return l, err
}

func (f *Frame) maskedInTop(ctx context.Context, again bool) ([]area, error) {
	if f.IsTop() {
		return f.masked(ctx, again)
	}
	soon, cancel := context.WithTimeout(ctx, maskPatience)
	defer cancel()
	areas, err := f.masked(soon, again)
	if err != nil {
		areas = []area{everything}
	}
	frames := f.Chain()
	for i := len(frames) - 1; i > 0 && len(areas) > 0; i-- {
		w, err := frames[i-1].awaitGuard(ctx)
		if err == nil {
			err = w.callOnOwner(ctx, frames[i], &areas, "areasOutside", areas)
		}
		if err != nil && f.Gone() {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		areas = slices.DeleteFunc(areas, area.empty)
	}
	return areas, nil
}

// masked returns the areas to mask in the frame's own viewport. With again, text that has not changed is not looked through anew.
func (f *Frame) masked(ctx context.Context, again bool) (areas []area, err error) {
	masks := f.browser.masks
	if masks.Find == nil {
		return nil, nil
	}
	again = again && f.searched
	defer func() { f.searched = err == nil }()
	if masks.Prepare != nil && !again {
		masks.Prepare(ctx, f)
	}
	err = f.withGuard(ctx, func(w *world) error {
		var known struct {
			Areas []area `json:"areas"`
			Text  string `json:"text"`
		}
		if err := w.call(ctx, &known, "maskedAreas", append([]string{}, masks.Selectors(f.Addresses())...), again); err != nil {
			return err
		}
		var more []area
		if spans := masks.Find(known.Text); len(spans) > 0 {
			if err := w.call(ctx, &more, "coverText", inUTF16(known.Text, spans)); err != nil {
				return err
			}
		}
		areas = append(known.Areas, more...)
		return nil
	})
	return slices.DeleteFunc(areas, area.empty), err
}

// inUTF16 returns spans in order, as a script counts.
func inUTF16(text string, spans []scrub.Span) (counted [][2]int) {
	units := func(s string) (n int) {
		for _, r := range s {
			n += utf16.RuneLen(r)
		}
		return n
	}
	slices.SortFunc(spans, func(a, b scrub.Span) int { return a.Start - b.Start })
	done, at := 0, 0
	for _, m := range spans {
		done, at = m.Start, at+units(text[done:m.Start])
		counted = append(counted, [2]int{at, at + units(text[m.Start:m.End])})
	}
	return counted
}

func (a area) empty() bool { return a.Width <= 0 || a.Height <= 0 }

// blackOut covers each area where it was before the screenshot, where it was after, and the way between.
func blackOut(shot []byte, before, after layout) ([]byte, error) {
	if len(before.areas)+len(after.areas) == 0 {
		return shot, nil
	}
	taken, err := jpeg.Decode(bytes.NewReader(shot))
	if err != nil {
		return nil, err
	}
	bounds := taken.Bounds()
	for _, l := range []layout{before, after} {
		if shape := l.view.Width / l.view.Height * float64(bounds.Dy()) / float64(bounds.Dx()); len(l.areas) > 0 && !(math.Abs(shape-1) < 0.02) {
			return nil, fmt.Errorf("a screenshot of %v is not of a view of %v by %v", bounds.Size(), l.view.Width, l.view.Height)
		}
	}
	var covers []image.Rectangle
	frames := maps.Clone(before.areas)
	maps.Copy(frames, after.areas)
	for f := range frames {
		from, to := before.pixels(f, bounds), after.pixels(f, bounds)
		for i := range from {
			if len(from) == len(to) {
				from[i] = from[i].Union(to[i])
			}
		}
		covers = slices.Concat(covers, from, to)
	}
	if covers = slices.DeleteFunc(covers, func(r image.Rectangle) bool { return !r.Overlaps(bounds) }); len(covers) == 0 {
		return shot, nil
	}
	canvas := image.NewRGBA(bounds)
	draw.Draw(canvas, bounds, taken, bounds.Min, draw.Src)
	for _, r := range covers {
		draw.Draw(canvas, r, image.Black, image.Point{}, draw.Src)
	}
	var out bytes.Buffer
	err = jpeg.Encode(&out, canvas, &jpeg.Options{Quality: pictureQuality})
	return out.Bytes(), err
}

func (l layout) pixels(f *Frame, bounds image.Rectangle) (rectangles []image.Rectangle) {
	at := func(value, start, size float64, pixels int) int {
		return int(max(-1e6, min(1e6, math.Round((value-start)/size*float64(pixels)))))
	}
	for _, a := range l.areas[f] {
		rectangles = append(rectangles, image.Rect(
			at(a.X-margin, l.view.X, l.view.Width, bounds.Dx()), at(a.Y-margin, l.view.Y, l.view.Height, bounds.Dy()),
			at(a.X+a.Width+margin, l.view.X, l.view.Width, bounds.Dx()), at(a.Y+a.Height+margin, l.view.Y, l.view.Height, bounds.Dy())))
	}
	return rectangles
}
