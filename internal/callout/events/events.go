// Package events tells plugins and webhooks what has happened. Publishing never waits:
// each subscriber has a bounded queue and a goroutine of its own. Begin with NewBus.
package events

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"

	"github.com/statelock/statelock/internal/callout/review"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/plugin"
)

// The events that no other package names.
const (
	Violation     = "violation"
	SessionClosed = "session_closed"
)

var types = []string{
	Violation, evidence.EventAction, evidence.EventRequest, review.EventRequested, review.EventDecided, SessionClosed,
}

const (
	// The most that may wait for one subscriber.
	maxQueued      = 10_000
	maxQueuedBytes = 32 << 20
	// lastDelivery bounds the wait for subscribers when the server stops.
	lastDelivery = 3 * time.Second
)

// A Bus is safe for concurrent use, once all have subscribed.
type Bus struct {
	log         *slog.Logger
	subscribers []*subscriber
	// ctx ends when subscribers are given up on, a while after closing has.
	ctx     context.Context
	giveUp  func()
	closing chan struct{}
	working sync.WaitGroup
}

type subscriber struct {
	name   string
	types  []string
	handle func(context.Context, plugin.Event)
	queue  chan plugin.Event
	// bytes is the size of the queue's data, and lost what was dropped since it was last empty.
	bytes, lost atomic.Int64
}

// NewBus returns a bus with no subscriber.
func NewBus(log *slog.Logger) *Bus {
	b := &Bus{log: log, closing: make(chan struct{})}
	b.ctx, b.giveUp = context.WithCancel(context.Background())
	return b
}

// Subscribe adds a subscriber to the wanted types, or to all if there are none. The log calls it by name.
func (b *Bus) Subscribe(name string, handle func(context.Context, plugin.Event), wanted ...string) error {
	for _, t := range wanted {
		if !slices.Contains(types, t) {
			return fmt.Errorf("there is no event %q; the events are %s", t, strings.Join(types, ", "))
		}
	}
	if len(wanted) == 0 {
		wanted = types
	}
	s := &subscriber{name: name, types: wanted, handle: handle, queue: make(chan plugin.Event, maxQueued)}
	b.subscribers = append(b.subscribers, s)
	b.working.Go(func() { b.serve(s) })
	return nil
}

// Publish queues an event whose data is the JSON of a value. With no subscriber it costs nothing.
func (b *Bus) Publish(eventType string, who evidence.Identity, data any) {
	var e plugin.Event
	for _, s := range b.subscribers {
		if !slices.Contains(s.types, eventType) {
			continue
		}
		if e.ID == "" {
			encoded, err := json.Marshal(data, jsontext.AllowInvalidUTF8(true))
			if err != nil {
				b.log.Error("cannot encode an event", "event", eventType, "error", err)
				return
			}
			e = plugin.Event{
				ID: "evt_" + strings.ReplaceAll(uuid.NewString(), "-", ""), Type: eventType, Timestamp: time.Now().UTC().Truncate(time.Microsecond),
				SessionID: who.SessionID, AgentID: who.AgentID, TenantID: who.TenantID, Data: encoded,
			}
		}
		if !s.offer(e) && s.lost.Add(1) == 1 {
			b.log.Warn("a subscriber is too far behind, and loses events until it has room", "subscriber", s.name)
		}
	}
}

// Review publishes a review's event.
func (b *Bus) Review(eventType string, r *review.Review) {
	b.Publish(eventType, evidence.Identity{SessionID: r.SessionID, AgentID: r.AgentID, TenantID: r.TenantID}, r)
}

func (s *subscriber) offer(e plugin.Event) bool {
	if s.bytes.Add(int64(len(e.Data))) <= maxQueuedBytes {
		select {
		case s.queue <- e:
			return true
		default:
		}
	}
	s.bytes.Add(-int64(len(e.Data)))
	return false
}

func (b *Bus) serve(s *subscriber) {
	for b.ctx.Err() == nil {
		select {
		case e := <-s.queue:
			s.bytes.Add(-int64(len(e.Data)))
			b.deliver(s, e)
			if len(s.queue) == 0 && s.lost.Load() > 0 {
				b.log.Warn("a subscriber has caught up", "subscriber", s.name, "events_lost", s.lost.Swap(0))
			}
		case <-b.closing:
			if len(s.queue) == 0 {
				return
			}
		}
	}
}

func (b *Bus) deliver(s *subscriber, e plugin.Event) {
	defer func() {
		if p := recover(); p != nil {
			b.log.Error("a subscriber panicked", "subscriber", s.name, "event", e.Type, "panic", p, "stack", string(debug.Stack()))
		}
	}()
	s.handle(b.ctx, e)
}

// Close gives the subscribers a short while to take what is queued.
func (b *Bus) Close() {
	defer b.giveUp()
	close(b.closing)
	done := make(chan struct{})
	go func() {
		b.working.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(lastDelivery):
		b.log.Warn("stopping with events that a subscriber has not taken")
	}
}
