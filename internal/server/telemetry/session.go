package telemetry

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// A Session measures one session. Its span is the parent of those of its actions and blocks.
type Session struct {
	*Telemetry
	ctx   context.Context
	span  trace.Span
	begun time.Time
}

// Begin counts a session in. traceParent is the agent's header of that name, or empty.
func (t *Telemetry) Begin(id, agent, tenant, traceParent string) *Session {
	if t == nil {
		return nil
	}
	t.running.Inc()
	ctx := propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier{"traceparent": traceParent})
	ctx, span := t.tracer.Start(ctx, "session", trace.WithSpanKind(trace.SpanKindServer), trace.WithAttributes(
		attribute.String("statelock.session_id", id), attribute.String("statelock.agent_id", agent), attribute.String("statelock.tenant_id", tenant),
	))
	return &Session{t, ctx, span, time.Now()}
}

// Started notes that the browser takes commands.
func (s *Session) Started() {
	if s != nil {
		s.starts.Observe(time.Since(s.begun).Seconds())
		_, span := s.tracer.Start(s.ctx, "start", trace.WithTimestamp(s.begun))
		span.End()
	}
}

// Action times one input until done is called.
func (s *Session) Action(kind, method string) (done func()) {
	if s == nil {
		return func() {}
	}
	start := time.Now()
	_, span := s.tracer.Start(s.ctx, method)
	return func() {
		s.actions.WithLabelValues(kind).Observe(time.Since(start).Seconds())
		span.End()
	}
}

// Decided counts a verdict, whose phase is pre or post. A block also gets a span.
func (s *Session) Decided(phase string, allowed bool, rule string, sequence int) {
	switch {
	case s == nil:
	case allowed:
		s.decisions.WithLabelValues(phase, "allow", "").Inc()
	default:
		s.decisions.WithLabelValues(phase, "block", rule).Inc()
		_, span := s.tracer.Start(s.ctx, "block", trace.WithAttributes(
			attribute.String("statelock.phase", phase), attribute.String("statelock.rule", rule), attribute.Int("statelock.sequence", sequence),
		))
		span.End()
	}
}

// End counts the session out. Any outcome but closed and shutdown is an error in the trace.
func (s *Session) End(outcome string) {
	if s == nil {
		return
	}
	s.running.Dec()
	s.ended.WithLabelValues(outcome).Inc()
	s.span.SetAttributes(attribute.String("statelock.outcome", outcome))
	if outcome != "closed" && outcome != "shutdown" {
		s.span.SetStatus(codes.Error, outcome)
	}
	s.span.End()
}
