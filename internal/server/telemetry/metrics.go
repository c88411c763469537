// Package telemetry keeps a server's Prometheus metrics and OpenTelemetry traces. It is
// told names, rules and times, never anything of a page. Its methods do nothing on nil.
package telemetry

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"
)

// Telemetry is safe for concurrent use, once Trace has been called or never will be.
type Telemetry struct {
	registry *prometheus.Registry
	tracer   trace.Tracer

	running                   prometheus.Gauge
	ended, refused, decisions *prometheus.CounterVec
	starts                    prometheus.Histogram
	actions                   *prometheus.HistogramVec
}

// New returns metrics that are all zero, and no tracing.
func New(version string) *Telemetry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(registry)
	with.NewGauge(prometheus.GaugeOpts{
		Name: "statelock_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": version},
	}).Set(1)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	seconds := prometheus.ExponentialBucketsRange(0.001, 32.768, 16)
	return &Telemetry{
		registry:  registry,
		tracer:    noop.Tracer{},
		running:   with.NewGauge(prometheus.GaugeOpts{Name: "statelock_sessions", Help: "Sessions that are running."}),
		ended:     counter("statelock_sessions_ended_total", "Sessions that have ended.", "outcome"),
		refused:   counter("statelock_sessions_refused_total", "Sessions and session URLs that a limit refused.", "limit"),
		decisions: counter("statelock_decisions_total", "Verdicts that were recorded.", "phase", "decision", "rule"),
		starts: with.NewHistogram(prometheus.HistogramOpts{
			Name: "statelock_session_start_seconds", Help: "Time from admission until the browser takes commands.", Buckets: seconds,
		}),
		actions: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "statelock_action_seconds", Help: "Time that an input takes through the gate, with the page's own and any review.", Buckets: seconds,
		}, []string{"kind"}),
	}
}

// Gauge adds a metric that is read at each scrape.
func (t *Telemetry) Gauge(name, help string, read func() int) {
	t.registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(read()) }))
}

// Refused counts a refusal by a limit.
func (t *Telemetry) Refused(limit string) {
	if t != nil {
		t.refused.WithLabelValues(limit).Inc()
	}
}

// Handler serves GET /metrics.
func (t *Telemetry) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(t.registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4}))
	return mux
}
