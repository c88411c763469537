package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/statelock/statelock/internal/server/assembly"
)

// interruptible returns a context that the first SIGINT or SIGTERM cancels. A second
// one ends the process at once.
func interruptible() (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// catchStops must come before anything that takes time, as these signals would end the process.
func catchStops() chan os.Signal {
	stops := make(chan os.Signal, 2)
	signal.Notify(stops, os.Interrupt, syscall.SIGTERM)
	return stops
}

// awaitStop returns when the sessions are to be ended: at SIGINT, or once SIGTERM has drained
// the server. A signal cuts the draining short, and one after that ends the process.
func awaitStop(stops chan os.Signal, srv *assembly.Server, patience time.Duration) {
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

// catchHangups keeps SIGHUP from ending the process, also while it starts.
func catchHangups() <-chan os.Signal {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	return hangups
}

func reloadOn(ctx context.Context, hangups <-chan os.Signal, srv *assembly.Server) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-hangups:
			if done, recorded := srv.Reload(); recorded {
				sayReloaded(done)
			}
		}
	}
}
