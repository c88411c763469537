package assembly

import (
	"log/slog"
	"os"

	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/server/auth"
)

func newLogger(settings *config.Settings) *slog.Logger {
	out, options := auth.Redact(os.Stderr), &slog.HandlerOptions{Level: settings.LogLevel}
	if settings.LogFormat == config.LogJSON {
		return slog.New(slog.NewJSONHandler(out, options))
	}
	return slog.New(slog.NewTextHandler(out, options))
}
