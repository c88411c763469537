package cli

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/server"
	"github.com/statelock/statelock/internal/server/auth"
)

func newLogger(settings *config.Settings) *slog.Logger {
	out, options := auth.Redact(os.Stderr), &slog.HandlerOptions{Level: settings.LogLevel}
	if settings.LogFormat == config.LogJSON {
		return slog.New(slog.NewJSONHandler(out, options))
	}
	return slog.New(slog.NewTextHandler(out, options))
}

// sayAsLogged makes say write JSON when the log does, so that a collector can read every line.
func sayAsLogged(settings *config.Settings) {
	if settings.LogFormat == config.LogJSON {
		always := slog.New(slog.NewJSONHandler(auth.Redact(os.Stderr), nil))
		say = func(format string, args ...any) { always.Info(fmt.Sprintf(format, args...)) }
	}
}

// secure puts TLS on the listeners if the settings ask for it, and returns their scheme.
func secure(listeners []net.Listener, opts server.Options) (scheme string, err error) {
	config, err := server.TLS(opts.Settings, opts.Logger)
	if config == nil {
		return "http", err
	}
	for i, l := range listeners {
		listeners[i] = tls.NewListener(l, config)
	}
	return "https", nil
}

// observe starts traces and the metrics listener, as far as they are asked for.
func observe(opts server.Options) (stop func(), err error) {
	settings, t, browsers := opts.Settings, opts.Telemetry, opts.Browsers
	stopTracing, err := t.Trace(context.Background(), version(), opts.Logger)
	if err != nil || settings.MetricsAddress == "" {
		return stopTracing, err
	}
	listener, err := net.Listen("tcp", settings.MetricsAddress)
	if err != nil {
		stopTracing()
		return nil, fmt.Errorf("STATELOCK_METRICS_ADDRESS must be a free HOST:PORT, such as 127.0.0.1:9464: %w", err)
	}
	t.Gauge("statelock_sessions_limit", "STATELOCK_MAX_SESSIONS.", func() int { return settings.MaxSessions })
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

// catchStops must come before anything that takes time, as these signals would end the process.
func catchStops() chan os.Signal {
	stops := make(chan os.Signal, 2)
	signal.Notify(stops, os.Interrupt, syscall.SIGTERM)
	return stops
}

// awaitStop returns when the sessions are to be ended: at SIGINT, or once SIGTERM has drained
// the server. A signal cuts the draining short, and one after that ends the process.
func awaitStop(stops chan os.Signal, srv *server.Server, patience time.Duration) {
	defer signal.Stop(stops)
	if <-stops != syscall.SIGTERM {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	go func() {
		defer cancel()
		srv.Drain(ctx)
	}()
	select {
	case <-stops:
	case <-ctx.Done():
	}
}
