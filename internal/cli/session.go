package cli

import (
	"context"
	"log/slog"

	"github.com/coder/websocket"

	"github.com/statelock/statelock/internal/chromium"
	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/server"
	"github.com/statelock/statelock/internal/session"
)

// sessionRunner joins the server, which admits a connection, to the session that governs it.
func sessionRunner(settings *config.Settings, logger *slog.Logger) func(context.Context, *websocket.Conn, server.Session) {
	return func(ctx context.Context, conn *websocket.Conn, s server.Session) {
		session.Run(ctx, conn, session.Params{
			ID:          s.ID,
			AgentID:     s.AgentID,
			TenantID:    s.TenantID,
			Policy:      s.Policy,
			Secrets:     s.Secrets,
			Login:       s.Login,
			Evidence:    s.Evidence,
			Store:       s.Store,
			Reviews:     s.Reviews,
			Settings:    settings,
			Logger:      logger,
			Launch:      chromium.Launch,
			OnViolation: func(v session.Violation) { s.OnViolation(v.Rule, v) },
			Server:      s.Server,
		})
	}
}
