package session

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/coder/websocket"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/evidence"
)

// keepAlive serves the agent's sockets, one after another. Between two, the browser runs on and is judged as before.
type keepAlive struct {
	*core
	connection *connection
	// limit is how long the session outlives a socket.
	limit         time.Duration
	reconnections <-chan *websocket.Conn
}

func (k *keepAlive) serve() {
	agent := k.connection.agent
	for {
		left, socket := make(chan error, 1), agent.socket.Load()
		agent.tasks.Go(func() { left <- agent.serve(k.ctx, socket, k.connection.dispatch) })
		var next *websocket.Conn
		select {
		case <-k.life.ended:
			return
		case err := <-left:
			if k.limit == 0 || errors.Is(err, errTooLarge) || k.life.Frozen() {
				k.life.agentLeft(err)
				return
			}
			agent.use(nil)
		case next = <-k.reconnections:
			// A connection can die without the server's hearing of it.
			agent.use(nil)
			<-left
		}
		k.forgetAgent()
		if next = k.await(next); next == nil {
			k.life.agentLeft(nil)
			return
		}
		k.record(evidence.MethodReconnect, "The agent connected again.")
		k.dismissDialogs()
		agent.use(next)
	}
}

// dismissDialogs frees the pages that show one. Chromium takes an answer only from a CDP session that saw it open.
func (k *keepAlive) dismissDialogs() {
	if k.gate.Control.Person() != "" {
		return // The person can answer, and must before handing back.
	}
	for _, f := range k.browser.Tabs() {
		d := f.Tab.Dialog()
		if d != nil && k.life.note(evidence.MethodDismiss, fmt.Sprintf("Dismissed the dialog %q, which the new connection could not have answered.", d.Message)) {
			f.Tab.Target().Send("Page.handleJavaScriptDialog", cdp.Object{"accept": false}, nil)
		}
	}
}

// forgetAgent leaves the browser as a new client expects to find it, and lets go whatever waited for the last one.
func (k *keepAlive) forgetAgent() {
	k.record(evidence.MethodDisconnect, "The agent's connection ended, and its session was kept alive.")
	ctx, cancel := context.WithTimeout(k.ctx, k.Settings.CDPCommandTimeout)
	defer cancel()
	k.connection.channel("").commands.Add(func() {
		defer cancel()
		k.connection.dismissAgent(ctx)
	})
	<-ctx.Done()
}

// await returns the next socket, or nil if none comes in time.
func (k *keepAlive) await(next *websocket.Conn) *websocket.Conn {
	if next == nil {
		select {
		case next = <-k.reconnections:
		case <-time.After(k.limit):
		case <-k.life.ended:
		}
	}
	return next
}

func (k *keepAlive) record(method, reason string) {
	if k.life.note(method, reason) {
		k.Logger.Info(reason)
	}
}
