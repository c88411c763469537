package cli

import (
	"context"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/statelock/statelock/internal/server"
)

// catchHangups keeps SIGHUP from ending the process, also while it starts.
func catchHangups() <-chan os.Signal {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	return hangups
}

func reloadOn(ctx context.Context, hangups <-chan os.Signal, srv *server.Server, opts server.Options) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-hangups:
			reload(srv, opts)
		}
	}
}

// reload takes each kind of file by itself, so that a slip in a policy cannot keep a stolen key alive.
func reload(srv *server.Server, opts server.Options) {
	next, kept := srv.Files(), []string{}
	usable := func(what string, err error) bool {
		if err != nil {
			kept = append(kept, what)
			for fault := range strings.SplitSeq(err.Error(), "\n") {
				opts.Logger.Error("cannot reload the "+what+"; the old ones stay in force", "error", fault)
			}
		}
		return err == nil
	}
	if policies, err := loadPolicies(opts.Settings); usable("policies", err) {
		next.Policies = policies
	}
	if keys, err := loadKeys(opts.Settings); usable("keys", err) {
		next.Keys = keys
	}
	if secrets, err := loadSecrets(opts.Settings); usable("secrets", err) {
		next.Secrets = secrets
	}
	if err := recordConfig(opts.Evidence, "reload", next.Policies, next.Keys); err != nil {
		// Nothing unrecorded may be granted, but a full disk must not keep a stolen key alive either.
		old := srv.Files()
		if old.Keys != nil {
			old.Keys = old.Keys.Within(next.Keys)
		}
		opts.Logger.Error("cannot record the reload in the evidence, so it only revoked keys", "error", err, "sessions_ended", srv.Reload(old))
		return
	}
	ended := count(srv.Reload(next), "session")
	// Scripts wait for this line, so no log level hides it.
	if len(kept) == 0 {
		say("reloaded; ended %s with a revoked key", ended)
	} else {
		say("reloaded, but kept the old %s; ended %s with a revoked key", strings.Join(kept, " and "), ended)
	}
}
