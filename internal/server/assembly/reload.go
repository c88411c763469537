package assembly

import (
	"errors"
	"strings"
)

// Reloaded is what came of a reload.
type Reloaded struct {
	// Kept names the kinds of file that could not be used, whose old contents stay in force.
	Kept []string
	// SessionsEnded counts the sessions whose key was revoked, or that could not take the change.
	SessionsEnded int
}

// Reload reads the policies, keys and secrets again. It takes each kind of file by itself, so that
// a slip in a policy cannot keep a stolen key alive. Unless it is recorded in the evidence, it only
// revokes keys. Its faults go to the log.
func (s *Server) Reload() (done Reloaded, recorded bool) {
	opts, next := s.opts, s.front.Files()
	usable := func(what string, err error) bool {
		if err != nil {
			done.Kept = append(done.Kept, what)
			for fault := range strings.SplitSeq(err.Error(), "\n") {
				opts.Logger.Error("cannot reload the "+what+"; the old ones stay in force", "error", fault)
			}
		}
		return err == nil
	}
	if policies, err := LoadPolicies(opts.Settings); usable("policies", err) && usable("policies", s.counts.reload(next.Policies, policies)) {
		next.Policies = policies
	}
	if keys, err := reloadKeys(opts.Settings); usable("keys", err) {
		if !usable("keys", s.counts.reloadTenants(next.Policies, next.Keys, keys)) {
			keys = next.Keys.Within(keys) // What they revoke is revoked all the same.
		}
		next.Keys = keys
	}
	if secrets, err := LoadSecrets(opts.Settings, next.Keys); usable("secrets", err) {
		next.Secrets = secrets
	}
	if err := recordConfig(opts.Evidence, "reload", next.Policies, next.Keys); err != nil {
		// Nothing unrecorded may be granted, but a full disk must not keep a stolen key alive either.
		old := s.front.Files()
		if next.Policies != old.Policies {
			err = errors.Join(err, s.counts.adopt(old.Policies))
		}
		if old.Keys != nil {
			old.Keys = old.Keys.Within(next.Keys)
		}
		opts.Logger.Error("cannot record the reload in the evidence, so it only revoked keys", "error", err, "sessions_ended", s.front.Reload(old))
		return Reloaded{}, false
	}
	done.SessionsEnded = s.front.Reload(next)
	return done, true
}
