package tasks

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestCloseWaitsForWhatTasksStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, done := NewGroup(t.Context(), nil), false
		g.Go(func() {
			<-g.Context().Done()
			g.Go(func() {
				time.Sleep(time.Second)
				done = true
			})
		})
		g.After(time.Minute, func() { t.Error("a timer ran after Close") })
		if g.Close(); !done {
			t.Error("Close did not wait")
		}
		g.Go(func() { t.Error("a task ran after Close") })
		time.Sleep(time.Hour)
	})
}

func TestAPanicIsReportedWhereverItComes(t *testing.T) {
	fault := func() { panic("broken") }
	for name, start := range map[string]func(*Group){
		"Go":    func(g *Group) { g.Go(fault) },
		"Run":   func(g *Group) { g.Run(fault) },
		"After": func(g *Group) { g.After(time.Second, fault) },
		"Queue": func(g *Group) { g.NewQueue().Add(fault) },
		"Each": func(g *Group) {
			if errs := g.Each(1, func(int) error { fault(); return nil }); errs[0] == nil {
				t.Error("a task that panicked has no error")
			}
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			var reports []error
			g := NewGroup(t.Context(), func(err error) {
				reports = append(reports, err)
				fault()
			})
			start(g)
			time.Sleep(time.Minute)
			if g.Close(); len(reports) != 1 || !strings.Contains(reports[0].Error(), "broken") {
				t.Errorf("%s: got %v", name, reports)
			}
		})
	}
}

func TestAQueueKeepsItsOrderPastAPanic(t *testing.T) {
	g := NewGroup(t.Context(), func(error) {})
	q := g.NewQueue()
	var order []int
	for i := range 1000 {
		q.Add(func() {
			if order = append(order, i); i%100 == 0 {
				panic("broken")
			}
		})
	}
	if g.Close(); len(order) != 1000 || !slices.IsSorted(order) {
		t.Errorf("got %v", order)
	}
}

func TestACountWaitsForWorkThatBeginsMeanwhile(t *testing.T) {
	var c Count
	calls, first := 0, c.Begin()
	c.AtZero(func() { calls++ })
	second := c.Begin()
	if first(); calls != 0 {
		t.Error("it did not wait for the second")
	}
	second()
	if c.Begin()(); calls != 1 {
		t.Errorf("it was called %d times", calls)
	}
}
