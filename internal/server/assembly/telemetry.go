package assembly

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/server"
)

// startTelemetry starts traces and the metrics listener, as far as they are asked for.
func startTelemetry(opts server.Options) (stop func(), err error) {
	settings, t, browsers := opts.Settings, opts.Telemetry, opts.Browsers
	stopTracing, err := t.Trace(context.Background(), Version(), opts.Logger)
	if err != nil || settings.MetricsAddress == "" {
		return stopTracing, err
	}
	listener, err := net.Listen("tcp", settings.MetricsAddress)
	if err != nil {
		stopTracing()
		return nil, fmt.Errorf("STATELOCK_METRICS_ADDRESS must be a free HOST:PORT, such as 127.0.0.1:9464: %w", err)
	}
	t.Gauge("statelock_sessions_limit", "STATELOCK_MAX_SESSIONS.", func() int { return settings.MaxSessions })
	t.Gauge("statelock_evidence_losses", "Evidence logs that are missing or were rolled back, and that no operator has acknowledged.", opts.Custody.Unacknowledged)
	t.Gauge("statelock_spare_browsers", "Started browsers that wait for a session.", browsers.Spares)
	t.Gauge("statelock_sandbox_off", "1 if Chromium runs without its sandbox.", func() int {
		if state, _ := browsers.Sandbox(); state == config.SandboxOff {
			return 1
		}
		return 0
	})
	metrics := &http.Server{Handler: t.Handler(), ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute}
	go func() { _ = metrics.Serve(listener) }()
	opts.Logger.Info("serving metrics", "url", "http://"+listener.Addr().String()+"/metrics")
	return func() {
		_ = metrics.Close()
		stopTracing()
	}, nil
}
