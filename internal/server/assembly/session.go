package assembly

import (
	"context"
	"sync/atomic"

	"github.com/coder/websocket"

	"github.com/statelock/statelock/internal/callout/events"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/server"
	"github.com/statelock/statelock/internal/session"
)

// sessionRunner joins the server, which admits a connection, to the session that governs it.
func sessionRunner(opts server.Options, x *extensions) func(context.Context, *websocket.Conn, server.Session) {
	return func(ctx context.Context, conn *websocket.Conn, s server.Session) {
		who, ending := evidence.Identity{SessionID: s.ID, AgentID: s.AgentID, TenantID: s.TenantID}, new(atomic.Pointer[string])
		violated := func(v session.Violation) {
			v.Reason = s.Evidence.Redact(v.Reason)
			s.OnViolation(v.Rule, v)
			ending.Store(&v.Rule)
			// The review has events of its own.
			v.Review = nil
			x.events.Publish(events.Violation, who, v)
		}
		defer func() { x.events.Publish(events.SessionClosed, who, map[string]any{"violated_rule": ending.Load()}) }()
		session.Run(ctx, conn, session.Params{
			ID:          s.ID,
			AgentID:     s.AgentID,
			TenantID:    s.TenantID,
			Policy:      s.Policy,
			Task:        s.Task,
			Dispatcher:  s.Dispatcher,
			Secrets:     s.Secrets,
			Login:       s.Login,
			Evidence:    s.Evidence,
			Store:       s.Store,
			Reviews:     s.Reviews,
			Settings:    opts.Settings,
			Logger:      opts.Logger,
			Browsers:    opts.Browsers,
			Telemetry:   opts.Telemetry.Begin(s.ID, s.AgentID, s.TenantID, s.TraceParent),
			OnViolation: violated,
			Perception:  x.perception,
			Server:      s.Server,

			KeepAlive:     s.KeepAlive,
			Reconnections: s.Reconnections,
			OnStarted:     s.OnStarted,
			SignIn:        s.SignIn,
		})
	}
}
